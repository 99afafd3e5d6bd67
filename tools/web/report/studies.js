// The section about `verify`.

// A title, the y axis, and how to read it.
const LAW_FIGURES = {
  update_sgd: [
    "The model update under SGD",
    "change of the output / rate",
    "Compare DeepNet's Figure 5. A level line is an update that does not depend on depth. A dotted line is the paper's bound, which is derived for width 1: compare its slope, and not its height.",
  ],
  grad_last: [
    "The last layer's gradient",
    "gradient norm",
    "Compare Xiong et al.'s Figure 3. A slope of −½ is the 1/√L law, which they prove for Pre-Norm.",
  ],
  token_similarity: [
    "How alike the last layer's tokens are",
    "similarity of tokens",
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
  norm_input: ["The last norm's input", "size of norm input / α", "A slope of ½ is a stream that grows like √L."],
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

/** Along the layers at one depth, which the reader chooses.  */
function lawProfiles(study, prefix, setupAt, depth) {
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
    .map(([name, key, title, y, howToRead]) => ({
      name: prefix + name,
      howToRead,
      draw: (view) => {
        const lines = study.profiles
          .filter((profile) => profile.depth === depth())
          .map((profile) => ({
            ...styleOf(profile.scheme),
            label: profile.scheme,
            values: profile[key],
            layers: { count: profile[key].length, encoder: profile.encoder_layers },
          }));
        return layerChart({ ...view, title, setup: setupAt(depth()), y, lines });
      },
    }));
}

function lawFigure(study, quantity, prefix, setup) {
  const [title, axis, howToRead] = LAW_FIGURES[quantity];
  const y = quantity === "token_similarity" ? QUANTITIES.token_similarity : { name: axis, log: true };
  const meaning = study.quantities[quantity].replace("the same", `the same as ${quantity.replace("_all", "")}`);
  const series = study.laws
    .filter((law) => law.quantity === quantity)
    .flatMap((law, place) => [...lawSeries(law, place, y.log), ...boundSeries(law, place)]);
  const legend = [
    ...series.filter(({ quiet }) => !quiet),
    ...(series.some(({ label }) => label === THEORY.label) ? [THEORY] : []),
  ];
  return {
    name: `${prefix}law-${quantity}`,
    howToRead: `This is ${quantity}, ${meaning}. ${howToRead} Faint dots are seeds.`,
    draw: (view) => lineChart({ ...view, title, setup, x: depthAxis(study.depths), y, series, legend }),
  };
}

/** Such as "The model update under SGD grows like L in postnorm, and hardly depends on depth in deepnorm". */
function lawFinding(study, quantity) {
  const laws = study.laws.filter((law) => law.quantity === quantity);
  const readings = unique(laws.map(({ reading }) => reading)).map(
    (reading) => `${reading} in ${inWords(laws.filter((law) => law.reading === reading).map(({ scheme }) => scheme))}`,
  );
  return `${LAW_FIGURES[quantity][0]} ${readings.join("; it ")}`;
}

function studySection(study, isOneOfSeveral) {
  const prefix = isOneOfSeveral ? `${study.name}-` : ""; // of the saved figures' names
  const setupAt = (depth) =>
    listed([
      showStacks(study.architecture !== "decoder-only" && depth, study.architecture !== "encoder-only" && depth),
      `width ${study.size.split("-")[0]}`,
      study.overrides,
      "fresh weights",
      study.pytorch_model ? `${study.pytorch_model} in PyTorch` : "the reverse task",
      `${study.seeds} seed${study.seeds > 1 ? "s" : ""}`,
    ]);
  const index = Math.max(
    0,
    study.depths.findLastIndex((layers) => layers <= 50),
  );
  const depth = { label: "Depth of the by-layer figures", options: study.depths, index };
  const quantities = Object.keys(LAW_FIGURES).filter((name) => study.laws.some((law) => law.quantity === name));
  const lead = quantities.includes("grad_last") ? "grad_last" : quantities[0];
  const judge = ({ holds, shape }) => {
    if (holds === null) return `unclear: ${shape === "power" ? "only two models" : "no power law"}`;
    return holds ? "holds" : "FAILS";
  };
  const interval = ({ slope, shape, low, high }) => {
    if (slope === null) return shape;
    return low === null ? signed(slope) : `${signed(low)} to ${signed(high)}`;
  };
  const rows = study.laws
    .filter((law) => law.expected !== null)
    .map((law) => [law.quantity, law.scheme, signed(law.expected), interval(law), judge(law)]);
  return {
    title: `The depth laws${isOneOfSeveral ? ` of ${study.name}` : ""}`,
    controls: [depth],
    figures: [
      ...quantities.map((quantity) => lawFigure(study, quantity, prefix, setupAt("L"))),
      ...lawProfiles(study, prefix, setupAt, () => study.depths[depth.index]),
    ],
    after: html(
      "div",
      {},
      ...(rows.length ? [table(["quantity", "scheme", "expected", "measured", "verdict"], rows)] : []),
      ...(study.prediction
        ? [
            html(
              "p",
              {},
              `At ${study.prediction.depth} layers, if these laws go on: ${study.prediction.sentences.join(" ")}`,
            ),
          ]
        : []),
    ),
    finding: lawFinding(study, lead),
    lead: `${prefix}law-${lead}`,
  };
}
