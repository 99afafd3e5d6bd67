// Three schemes learn to reverse a row, each at its own best rate.

const RACE_FIELDS = {
  published: ["postnorm", "prenorm", "deepnorm"],
  tuned: ["postnorm-init", "prenorm-scaled", "deepnorm-adam"],
};
const ROW_LENGTH = LAB.race.flags["max-length"];
const digitsOf = (row) => [...row.normalize("NFKC").replace(/[\s,]/g, "")];
const isRow = (digits) => digits.length === ROW_LENGTH && digits.every((digit) => /\d/.test(digit));
const raceFlags = (scheme, layers) => ({ scheme, layers, lr: LAB.race.rates[scheme][layers], ...LAB.race.flags });

/** A tile for each token, marked right or wrong if there is a row that is `wanted`. */
function tiles(tokens, wanted) {
  const tile = (i) => {
    const mark = wanted && tokens.length ? (tokens[i] === wanted[i] ? "right" : "wrong") : undefined;
    return html("span", { class: mark }, tokens[i] ?? "·");
  };
  const all = Array.from({ length: ROW_LENGTH }, (_, i) => tile(i));
  return html("div", { class: "tiles" }, all, tokens.length > ROW_LENGTH && html("span", { class: "wrong" }, "…"));
}

class Lane {
  #output = [];
  #asked = { row: "", step: -Infinity };
  #isAsking = false;

  constructor(state, place) {
    Object.assign(this, { state, place, heading: element("h3"), rest: element("div") });
    const layers = () => ({ encoder: state.layers, count: 2 * state.layers });
    this.picture = new Picture((width) => smallStacks(width, width < 150 ? 170 : 200, layers(), this.run?.gradients));
    this.node = element("div", { class: "lane" }, this.heading, this.picture.node, this.rest);
  }

  get scheme() {
    return RACE_FIELDS[this.state.field][this.place];
  }

  start(options) {
    [this.#output, this.#asked, this.#isAsking] = [[], { row: "", step: -Infinity }, false];
    this.run = new Training(raceFlags(this.scheme, this.state.layers), options);
    return this.run.finished;
  }

  /** An answer costs about a quarter of an update, so it is asked for only every few. */
  async #askAgain(row) {
    const { run } = this;
    const step = run.result ? Infinity : run.step;
    if (this.#isAsking || (row === this.#asked.row && (step === this.#asked.step || step < this.#asked.step + 5)))
      return;
    [this.#isAsking, this.#asked] = [true, { row, step }];
    const lines = await run.engine.ask({ do: "translate", lines: [row] }).catch(() => undefined); // it may have been stopped
    if (run !== this.run || !lines) return;
    [this.#isAsking, this.#output] = [false, lines[0] ? lines[0].split(" ") : [""]];
    this.draw();
  }

  draw() {
    const { run, scheme } = this;
    const digits = digitsOf(this.state.row);
    if (run?.started && isRow(digits)) this.#askAgain(digits.join(" "));
    const isCurrent = this.#asked.row === digits.join(" ");
    const loss = run?.losses.at(-1)?.[1];
    const status = run?.result
      ? run.outcome
      : loss === undefined
        ? "ready"
        : `update ${run.step}, loss ${loss.toFixed(2)}`;
    const causes = (run?.result?.summary.diagnosis.causes ?? []).map((cause) => cause.replaceAll("_", " "));
    this.node.style.setProperty("--lane", styleOf(scheme).colour);
    fillWith(this.heading, SCHEME_NAMES[scheme], html("small", {}, LAB.schemes[scheme]));
    fillWith(
      this.rest,
      tiles(isCurrent ? this.#output : [], digits.toReversed()),
      html("p", {}, status, causes.length > 0 && html("small", {}, `The diagnosis: ${inWords(causes)}`)),
    );
    this.picture.redraw();
  }
}

SCREENS.race = {
  play: "▶ Play",
  replays: true,
  controls: {
    layers: slider("Depth", Object.keys(LAB.race.rates.postnorm).map(Number), 12, bothStacks),
    field: oneOf("Entrants", { published: "As published", tuned: "Tuned for depth" }),
    row: textBox("Your row", "314159", { inputmode: "numeric", class: "row", maxlength: 20 }),
  },
  commands: ({ field, layers }) => RACE_FIELDS[field].map((scheme) => ["train", raceFlags(scheme, layers)]),

  open({ state, onEvent, record }) {
    const lanes = [0, 1, 2].map((place) => new Lane(state, place));
    const task = element("div", { class: "task" });
    const losses = mountFigure({
      name: "race",
      howToRead: "Each scheme has the rate that did best for it at this depth.",
      draw: (view) => {
        const lines = lanes.map(({ scheme, run }) => ({ ...styleOf(scheme), label: SCHEME_NAMES[scheme], run }));
        return lossChart(view, { title: "The loss", lines, updates: LAB.race.flags["max-update"], height: 150 });
      },
    });
    const draw = () => {
      const digits = digitsOf(state.row);
      const wanted = ["Given", tiles(digits), "they should write", tiles(digits.toReversed())];
      fillWith(
        task,
        isRow(digits) ? wanted : html("span", { class: "error" }, `The models know rows of ${ROW_LENGTH} digits.`),
      );
      for (const lane of lanes) lane.draw();
      losses.picture.redraw();
    };
    const run = async (signal) => {
      const onChange = () => {
        onEvent({ done: extent(lanes.map(({ run }) => run.done))[0] });
        draw();
      };
      await Promise.all(lanes.map((lane) => lane.start({ signal, onChange, onEvent })));
      record(
        `At ${bothStacks(state.layers)}: ${lanes.map(({ scheme, run }) => `${scheme} ${run.outcome}`).join("; ")}.`,
      );
    };
    return {
      stage: [
        task,
        html(
          "div",
          { class: "lanes" },
          lanes.map(({ node }) => node),
        ),
        fireKey(),
        losses.node,
      ],
      draw,
      run,
    };
  },
};
