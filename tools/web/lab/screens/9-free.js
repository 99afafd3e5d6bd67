// Any of the three commands, with every setting that needs no file.

const FREE_PRESETS = {
  "1000 layers that learn": {
    command: "train",
    scheme: "deepnorm-adam",
    layers: 500,
    flags: { ...LAB.race.flags, lr: LAB.race.rates["deepnorm-adam"][500] },
  },
  "A gradient that underflows": { command: "probe", scheme: "postnorm", layers: 500, flags: {} },
  "Tokens that collapse": {
    command: "train",
    scheme: "postnorm",
    layers: 50,
    flags: { "encoder-layers": 0, "max-update": 100 },
  },
  "A rate that is too high": {
    command: "train",
    scheme: "prenorm",
    layers: 6,
    flags: { optimizer: "sgd", lr: 1000, "max-update": 100 },
  },
  "A level update under Adam": {
    command: "verify",
    scheme: "deepnorm-adam",
    layers: 50,
    flags: { dim: 32, "ffn-dim": 64, seeds: 4, quantity: "update_adam,update_adam_all" },
  },
};
// These have controls of their own, or only change what a terminal shows.
const NOT_LISTED = new Set([
  "scheme",
  "layers",
  "json",
  "csv",
  "all",
  "overwrite",
  "threads",
  "no-snapshots",
  "profile",
]);
const freeSettings = (command) => LAB.settings[command].filter(({ name }) => !NOT_LISTED.has(name));
const isFlags = (flags) =>
  flags?.constructor === Object && Object.values(flags).every((value) => typeof value !== "object");

/** A field for each of the command's settings. One that is left empty keeps its default. */
function settingsForm({ state, set }) {
  const change = (name, value) => {
    const { [name]: _, ...others } = state.flags;
    set({ flags: value ? { ...others, [name]: value } : others });
  };
  const input = ({ name, is_switch: isSwitch, choices, default: initial }) => {
    const value = state.flags[name];
    if (isSwitch)
      return html("input", {
        type: "checkbox",
        name,
        checked: value === true,
        onchange: ({ target }) => change(name, target.checked),
      });
    const oninput = ({ target }) => change(name, target.value.trim());
    if (!choices.length)
      return html("input", {
        type: "text",
        name,
        value,
        placeholder: /-layers$|^depths$/.test(name) ? "by the slider" : initial,
        spellcheck: "false",
        autocapitalize: "off",
        oninput,
      });
    const options = choices
      .filter((choice) => choice !== initial)
      .map((choice) => html("option", { selected: choice === value }, choice));
    return html("select", { name, onchange: oninput }, html("option", { value: "" }, initial || "(default)"), options);
  };
  const settings = freeSettings(state.command);
  return unique(settings.map(({ group }) => group)).map((title) => {
    const fields = settings
      .filter(({ group }) => group === title)
      .map((setting) =>
        html("label", {}, html("code", {}, setting.name), input(setting), html("small", {}, setting.help)),
      );
    return html("details", {}, html("summary", {}, title || `For ${state.command}`), fields);
  });
}

/** Each shows its results in `place` as they come, and returns them in words. */
const FREE_RUNS = {
  async probe(flags, options, place) {
    const result = await runCommand("probe", flags, options);
    const probe = prepareProbe({ ...result, name: flags.scheme });
    const section = probeSection([probe]);
    const stacks = new Picture((width) => smallStacks(width, 300, probe.layers, probe.column("grad_norm")));
    fillWith(
      place,
      html("p", { class: "reading" }, `${section.finding}.`),
      stacks.node,
      fireKey(),
      mountSection(section),
    );
    return `${section.finding}.`;
  },

  async verify(flags, options, place) {
    const section = studySection(await runCommand("verify", flags, options), false);
    fillWith(place, html("p", { class: "reading" }, `${section.finding}.`), mountSection(section));
    return `${section.finding}.`;
  },

  async train(flags, { signal, onEvent }, place) {
    const [samples, card] = [element("div"), element("div")];
    const line = () => ({ ...styleOf(flags.scheme), label: flags.scheme, run });
    const figures = [
      {
        name: "loss",
        draw: (view) =>
          lossChart(view, { title: "The loss", lines: [line()], updates: run.started?.updates ?? 1, height: 190 }),
      },
      { name: "gradients", draw: (view) => gradientMap(view, run, 190) },
    ].map(mountFigure);
    const stacks = new Picture((width) =>
      smallStacks(width, 220, run.started ? run.layers : { encoder: 1, count: 2 }, run.gradients),
    );
    const onChange = ({ done }) => {
      onEvent({ done });
      if (!stacks.node.isConnected)
        fillWith(
          place,
          stacks.node,
          fireKey(),
          html(
            "div",
            { class: "pair" },
            figures.map(({ node }) => node),
          ),
          card,
          samples,
        );
      for (const picture of [stacks, ...figures.map(({ picture }) => picture)]) picture.redraw();
    };
    const run = new Training(flags, { signal, onChange, onEvent });
    await run.finished.finally(() => run.engine.end());
    const rows = (run.result.summary.samples ?? []).map(({ source, reference, output }) => [
      source,
      reference,
      output || "(nothing)",
    ]);
    fillWith(card, diagnosisCard(run.outcome, run, line().colour));
    fillWith(samples, rows.length > 0 && table(["source", "reference", "output"], rows));
    return `${run.outcome}.`;
  },
};

SCREENS.free = {
  title: "Free play",
  lead: "Every scheme and setting of the program, on its toy tasks. Start from an example, or from nothing.",
  play: "▶ Run",
  controls: {
    command: oneOf("Command", { probe: "probe", train: "train", verify: "verify" }),
    scheme: menu("Scheme", Object.keys(LAB.schemes), "deepnorm"),
    layers: slider("Layers in a stack", [1, 2, 3, 6, 12, 18, 25, 50, 100, 250, 500, 1000, 2500], 12),
    flags: unseen({}, isFlags),
  },
  commands: ({ command, scheme, layers, flags }) => {
    // What was set for another command waits for that one.
    const isForOther = (name) =>
      !LAB.settings[command].some((setting) => setting.name === name) &&
      Object.values(LAB.settings)
        .flat()
        .some((setting) => setting.name === name);
    const own = Object.entries(flags).filter(([name]) => name !== "scheme" && !isForOther(name));
    return [[command, { scheme, layers, ...Object.fromEntries(own) }]];
  },

  open(lab) {
    const { state } = lab;
    const idle = html("p", { class: "hint" }, "Press Run, and the results appear here.");
    const [form, results] = [element("div", { class: "settings" }), element("div", {}, idle)];
    let formFor;
    const draw = () => {
      if (formFor !== state.command) fillWith(form, settingsForm(lab));
      formFor = state.command;
    };
    const preset = ([name, changes]) =>
      button(name, () => {
        formFor = undefined;
        lab.set(changes);
        lab.play();
      });
    const run = async (signal) => {
      fillWith(results);
      const [[command, flags]] = this.commands(state);
      lab.record(await FREE_RUNS[command](flags, { signal, onEvent: lab.onEvent }, results));
    };
    return {
      stage: results,
      aside: [html("div", { class: "presets" }, Object.entries(FREE_PRESETS).map(preset)), form],
      draw,
      run,
    };
  },
};
