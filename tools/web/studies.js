// The section about `verify`.

// A title, the y axis, and how to read it.
const LAW_FIGURES = {
  update_sgd: [
    "The model update under SGD",
    "change of the output / rate",
    "Compare DeepNet's Figure 5. A level line is an update that does not depend on depth.",
  ],
  grad_last: [
    "The last layer's gradient",
    "gradient norm",
    "Compare Xiong et al.'s Figure 3. A slope of −½ is the 1/√L law, which they prove for Pre-Norm.",
  ],
  token_similarity: [
    "How alike the last layer's tokens are",
    QUANTITIES.token_similarity.name,
    "At 1 the stack gives nearly one vector for a whole sentence.",
  ],
  grad_first: [
    "The first decoder layer's gradient",
    "gradient norm",
    "A curve that bends down on these axes is exponential decay, not a power law.",
  ],
  encoder_grad_first: [
    "The first encoder layer's gradient",
    "gradient norm",
    "A decoder feeds the encoder through every cross-attention, so the encoder can keep a gradient that the decoder has lost.",
  ],
  norm_input: ["The last norm's input", QUANTITIES.norm_input_rms.name, "A slope of ½ is a stream that grows like √L."],
  update_sgd_all: [
    "The update under SGD, with gains and biases moving too",
    "change of the output / rate",
    "DeepNet's theorem leaves these parameters out.",
  ],
  update_adam: [
    "The model update under Adam",
    "change of the output / rate",
    "Adam's step does not shrink with the gradient, so the bound for SGD does not carry over.",
  ],
  update_adam_all: [
    "The update under Adam, with gains and biases moving too",
    "change of the output / rate",
    "This is the update that training makes. One rate can serve every depth only where it is level.",
  ],
};
const THEORY = { label: "theory's slope", colour: "#888", width: 1 };
const signed = (value) => `${value < -0.005 ? "−" : "+"}${Math.abs(value).toFixed(2)}`;

/** A law's seeds, its means and, if it is a power law, its fit with the interval and the predicted slope. */
function lawSeries(law, place, log) {
  const fitted = log && law.shape === "power";
  const reading = fitted
    ? `slope ${signed(law.slope)} ± ${((law.high - law.low) / 2).toFixed(2)}`
    : law.shape === "irregular"
      ? "no power law"
      : law.shape;
  const style = { ...styleOf(law.scheme), place };
  const means = {
    ...style,
    label: log ? `${law.scheme}, ${reading}` : law.scheme,
    dots: true,
    noLine: fitted,
    points: law.points.map(({ depth, mean }) => [depth, mean]),
  };
  const seeds = {
    ...style,
    quiet: true,
    noLine: true,
    specks: true,
    points: law.points.flatMap(({ depth, values }) => values.map((value) => [depth, value])),
  };
  if (!fitted) return [seeds, means];
  const depths = law.points.map(({ depth }) => depth);
  const centre = Math.exp(depths.reduce((sum, depth) => sum + Math.log(depth), 0) / depths.length);
  const along = (power, depth) => Math.exp(law.intercept) * centre ** law.slope * (depth / centre) ** power;
  const ends = [depths[0], centre, depths.at(-1)];
  const line = (power) => ({ place, quiet: true, points: ends.map((depth) => [depth, along(power, depth)]) });
  const fit = {
    ...style,
    ...line(law.slope),
    marker: undefined,
    band: ends.map((depth) => [depth, along(law.low, depth), along(law.high, depth)]),
  };
  return [seeds, ...(law.expected === null ? [] : [{ ...THEORY, ...line(law.expected) }]), fit, means];
}

/** Along the layers at one depth, which the reader chooses. Returns the functions that draw them again. */
function addLawProfiles(grid, study, prefix, setupAt, depth) {
  const figures = [
    [
      "law-by-layer",
      "fc2_gradients",
      "Each layer's gradient",
      { name: "gradient norm of the last matrix", log: true },
      "Compare Xiong et al.'s Figure 3. This is the gradient of each layer's fc2.weight, as a geometric mean over the seeds.",
    ],
    [
      "law-similarity-by-layer",
      "token_similarities",
      "How alike each layer's tokens are",
      QUANTITIES.token_similarity,
      QUANTITIES.token_similarity.howToRead,
    ],
  ];
  return figures
    .filter(([, key]) => study.profiles[0][key])
    .map(([name, key, title, y, howToRead]) =>
      addFigure(grid, prefix + name, howToRead, (width) => {
        const lines = study.profiles
          .filter((profile) => profile.depth === depth())
          .map((profile) => ({
            ...styleOf(profile.scheme),
            label: profile.scheme,
            values: profile[key],
            layers: { count: profile[key].length, encoder: profile.encoder_layers },
          }));
        return layerChart({ width, title, setup: setupAt(depth()), y, lines });
      }),
    );
}

function addStudy(study, isOneOfSeveral) {
  const prefix = isOneOfSeveral ? `${study.name}-` : ""; // of the saved figures' names
  const setupAt = (depth) =>
    listed([
      showStacks(study.architecture !== "decoder-only" && depth, study.architecture !== "encoder-only" && depth),
      `width ${study.size.split("-")[0]}`,
      study.overrides,
      "fresh weights",
      "the reverse task",
      `${study.seeds} seeds`,
    ]);
  const depth = chooser(
    "Depth of the by-layer figures",
    study.depths,
    Math.max(
      0,
      study.depths.findLastIndex((layers) => layers <= 50),
    ),
  );
  const grid = addSection(`The depth laws${isOneOfSeveral ? ` of ${study.name}` : ""}: ${setupAt("L")}`, depth.node);
  const redraws = addLawProfiles(grid, study, prefix, setupAt, () => study.depths[depth.select.selectedIndex]);
  depth.select.onchange = () => callAll(redraws);

  for (const [quantity, [title, axis, howToRead]] of Object.entries(LAW_FIGURES)) {
    const laws = study.laws.filter((law) => law.quantity === quantity);
    if (!laws.length) continue;
    const y = quantity === "token_similarity" ? QUANTITIES.token_similarity : { name: axis, log: true };
    const meaning = study.quantities[quantity].replace("the same", `the same as ${quantity.replace("_all", "")}`);
    addFigure(
      grid,
      `${prefix}law-${quantity}`,
      `This is ${quantity}, ${meaning}. ${howToRead} Faint dots are seeds.`,
      (width) => {
        const series = laws.flatMap((law, place) => lawSeries(law, place, y.log));
        const legend = [
          ...series.filter(({ quiet }) => !quiet),
          ...(series.some(({ label }) => label === THEORY.label) ? [THEORY] : []),
        ];
        return lineChart({ width, title, setup: setupAt("L"), x: depthAxis(study.depths), y, series, legend });
      },
    );
  }
  const judge = ({ holds }) => (holds === null ? "unclear: no power law" : holds ? "holds" : "FAILS");
  grid.after(
    table(
      ["quantity", "scheme", "expected", "measured", "verdict"],
      study.laws
        .filter((law) => law.expected !== null)
        .map((law) => [
          law.quantity,
          law.scheme,
          signed(law.expected),
          law.slope === null ? law.shape : `${signed(law.low)} to ${signed(law.high)}`,
          judge(law),
        ]),
    ),
  );
}
