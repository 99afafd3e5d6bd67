// A run that stalls, and a budget of updates in which to make it learn.

const RESCUE_RUN = {
  layers: 12,
  dim: 32,
  "ffn-dim": 64,
  symbols: 10,
  "max-length": 6,
  "lr-scheduler": "cosine",
  "max-update": 600,
};
const RESCUE_TRIES = 4;
const RESCUED = 0.8; // of the rows, right
const RESCUE_CONTROLS = {
  scheme: menu("Scheme", Object.keys(LAB.schemes), "postnorm"),
  lr: slider("Learning rate", [1.25e-4, 2.5e-4, 5e-4, 1e-3, 2e-3, 4e-3, 8e-3, 1.6e-2], 2e-3, showRate),
  warmup: slider("Warm-up", [0, 50, 100, 200, 400], 0, (updates) => `${updates} updates`),
  alpha: { ...textBox("α, a formula in L", "1"), onlyIf: ({ scheme }) => scheme === "custom" },
  beta: { ...textBox("β, a formula in L", "1"), onlyIf: ({ scheme }) => scheme === "custom" },
};
const choicesIn = (state) => Object.fromEntries(Object.keys(RESCUE_CONTROLS).map((key) => [key, state[key]]));
const STALLED_TRY = Object.fromEntries(Object.entries(RESCUE_CONTROLS).map(([key, { initial }]) => [key, initial]));
const isTry = (given) =>
  Object.entries(RESCUE_CONTROLS).every(
    ([key, { parse }]) => given?.[key] !== undefined && parse(String(given[key])) === given[key],
  );

function rescueFlags({ scheme, lr, warmup, alpha, beta }) {
  const formulas = scheme === "custom" && { "skip-scale": alpha, "init-gain": beta };
  return { scheme, ...formulas, lr, "warmup-updates": warmup, ...RESCUE_RUN };
}

function tryName({ scheme, lr, warmup, alpha, beta }) {
  return listed([
    scheme === "custom" ? `α = ${alpha}, β = ${beta}` : scheme,
    showRate(lr),
    warmup > 0 && `warm-up ${warmup}`,
  ]);
}

SCREENS.rescue = {
  play: "▶ Train",
  prepares: true,
  controls: {
    ...RESCUE_CONTROLS,
    tries: unseen([], (tries) => Array.isArray(tries) && tries.length <= RESCUE_TRIES && tries.every(isTry)),
  },
  commands: (state) => [["train", rescueFlags(state)]],

  open({ state, set, onEvent, record }) {
    const runs = new Map(); // by their flags
    const keyOf = (choices) => JSON.stringify(rescueFlags(choices));
    let [current, chosen] = [undefined, undefined];
    const tries = () =>
      [STALLED_TRY, ...state.tries, current]
        .filter(
          (choices, i, all) => choices && all.findIndex((other) => other && keyOf(other) === keyOf(choices)) === i,
        )
        .map((choices, i) => ({
          choices,
          run: runs.get(keyOf(choices)),
          label: `${i || "Given"}: ${tryName(choices)}`,
          colour: COLOURS[i],
          marker: MARKERS[i],
        }));
    const shown = () => tries().find(({ choices }) => keyOf(choices) === chosen) ?? tries()[0];
    const figures = [
      {
        name: "rescue",
        howToRead: "",
        draw: (view) =>
          lossChart(view, {
            title: "The loss of each try",
            lines: tries(),
            updates: RESCUE_RUN["max-update"],
            height: 190,
          }),
      },
      {
        name: "gradients",
        howToRead: "",
        draw: (view) => gradientMap({ ...view, setup: shown().label }, shown().run, 190),
      },
    ].map(mountFigure);
    const [list, card] = [element("div", { class: "tries" }), element("div")];
    const draw = () => {
      const choose = (choices) => () => {
        chosen = keyOf(choices);
        draw();
      };
      const tryButton = ({ choices, run, label, colour }) => {
        const outcome = run?.result
          ? `${run.exactMatch >= RESCUED ? "✓ rescued: " : ""}${run.outcome}`
          : run
            ? `update ${run.step}`
            : "not run yet";
        const attributes = {
          type: "button",
          style: `--lane:${colour}`,
          "aria-pressed": String(label === shown().label),
          "data-key": label,
        };
        return html("button", { ...attributes, onclick: choose(choices) }, html("b", {}, label), outcome);
      };
      const left = (RESCUE_TRIES - state.tries.length) * RESCUE_RUN["max-update"];
      const refill = html(
        "button",
        { type: "button", class: "plain", onclick: () => set({ tries: [] }) },
        "Start again",
      );
      fillWith(
        list,
        tries().map(tryButton),
        html("p", {}, `${left.toLocaleString("en")} updates left. `, left === 0 && refill),
      );
      const { run, label, colour } = shown();
      fillWith(card, run?.result && diagnosisCard(`The diagnosis (${label})`, run, colour));
      for (const { picture } of figures) picture.redraw();
    };
    const train = async (choices, signal) => {
      chosen = keyOf(choices);
      if (runs.get(chosen)?.result) return;
      const onChange = ({ done }) => {
        onEvent({ done });
        draw();
      };
      const run = new Training(rescueFlags(choices), { signal, onChange, onEvent });
      runs.set(chosen, run);
      await run.finished.finally(() => run.engine.end());
    };
    const run = async (signal, byPlay) => {
      const wanted = byPlay ? choicesIn(state) : (state.tries.at(-1) ?? STALLED_TRY);
      current = wanted;
      try {
        // A link holds the tries but not their results, and a run repeats exactly.
        for (const { choices } of tries()) await train(choices, signal);
        chosen = keyOf(wanted);
      } finally {
        if (current === wanted) current = undefined; // a try that was refused or stopped costs nothing
      }
      if (!tries().some(({ choices }) => keyOf(choices) === chosen)) set({ tries: [...state.tries, wanted] });
      if (state.tries.length)
        record(
          tries()
            .map(({ label, run }) => `${label}: ${run.outcome}.`)
            .join("\n"),
        );
    };
    const canPlay = () =>
      state.tries.length < RESCUE_TRIES || tries().some(({ choices }) => keyOf(choices) === keyOf(state));
    return {
      stage: [
        list,
        html(
          "div",
          { class: "pair" },
          figures.map(({ node }) => node),
        ),
        card,
      ],
      draw,
      run,
      canPlay,
    };
  },
};
