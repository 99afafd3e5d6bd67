// The section about `verify`, and the page's start.

const LAW_FIGURES = {
  update_sgd: ["The model update under SGD", "DeepNet's Figure 5: its update stays level as the stack deepens, and Post-Norm's does not."],
  grad_last: ["The last layer's gradient", "Xiong et al.'s Figure 3: a slope of −½ is the 1/√L law, which they prove for Pre-Norm."],
  grad_first: ["The first decoder layer's gradient", "A curve that bends down on these axes is exponential decay, not a power law."],
  encoder_grad_first: ["The first encoder layer's gradient", "The encoder is fed through every cross-attention, so it can keep a gradient that the decoder has lost."],
  norm_input: ["The last norm's input, over α", "A stream with no norm on it grows like √L."],
  update_sgd_all: ["The update when gains and biases move too", "DeepNet's theorem leaves these parameters out, and their share grows with depth."],
  update_adam: ["The model update under Adam", "Adam's step does not shrink with the gradient, so the bound for SGD does not carry over."],
  update_adam_all: ["The update under Adam, with everything moving", "This is the update that training makes: one rate can serve every depth only where it is level."],
};
const signed = (value) => `${value < -0.005 ? "−" : "+"}${Math.abs(value).toFixed(2)}`;

/** A law's seeds, its means, its fit with the interval, and the predicted slope. */
function lawSeries(law, style) {
  const fitted = law.shape === "power" || law.shape === "irregular";
  const slope = fitted ? `${signed(law.slope)} ± ${((law.high - law.low) / 2).toFixed(2)}` : law.shape;
  const series = [
    { ...style, quiet: true, noLine: true, dots: 4, opacity: 0.3, points: law.points.flatMap(({ depth, values }) => values.map((value) => [depth, value])) },
    { ...style, name: `${law.scheme} ${slope}`, noLine: fitted, dots: 8, points: law.points.map(({ depth, mean }) => [depth, mean]) },
  ];
  if (!fitted) return series;
  const depths = law.points.map(({ depth }) => depth);
  const centre = Math.exp(depths.reduce((sum, depth) => sum + Math.log(depth), 0) / depths.length);
  const along = (power, depth) => Math.exp(law.intercept) * centre ** law.slope * (depth / centre) ** power;
  const ends = [depths[0], centre, depths.at(-1)];
  const line = (power) => ends.map((depth) => [depth, along(power, depth)]);
  series.push({ ...style, quiet: true, points: line(law.slope), band: ends.map((depth) => [depth, along(law.low, depth), along(law.high, depth)]) });
  if (law.expected !== null) series.push({ colour: "#333", dash: "5 4", width: 1.3, quiet: true, points: line(law.expected) });
  return series;
}

function addStudy(study) {
  const depth = chooser("Depth of the by-layer figure", study.depths, Math.min(1, study.depths.length - 1));
  const grid = addSection(`The depth laws at initialisation: ${study.architecture}, ${study.size}, ${study.seeds} seeds`, depth.node);
  const x = depthAxis(study.depths);

  depth.select.onchange = addFigure(grid, "law-by-layer", "Xiong et al.'s Figure 3: the gradient of fc2.weight in each layer of a fresh model, as a geometric mean over the seeds.", (width) => {
    const profiles = study.profiles.filter((profile) => profile.depth === study.depths[depth.select.selectedIndex]);
    const encoder = profiles[0].encoder_layers;
    const axis = { ...layerAxis({ count: profiles[0].fc2_gradients.length, encoder }), show: (at) => (at < encoder ? `encoder layer ${at}` : `decoder layer ${at - encoder}`) };
    const series = profiles.map((profile) => ({ ...styleOf(profile.scheme), name: profile.scheme, breakAt: encoder, dots: axis.count <= 24 ? 6 : 0, points: profile.fc2_gradients.map((value, layer) => [layer, value]) }));
    return lineChart({ width, title: `Gradient by layer at L = ${profiles[0].depth}`, x: axis, y: { name: "gradient norm of fc2.weight", log: true }, series, divider: axis.divider });
  });
  for (const [quantity, [title, lesson]] of Object.entries(LAW_FIGURES)) {
    const laws = study.laws.filter((law) => law.quantity === quantity);
    if (!laws.length) continue;
    addFigure(grid, `law-${quantity}`, `This is ${study.quantities[quantity].replace("the same", `the same as ${quantity.replace("_all", "")}`)}. ${lesson} Faint dots are seeds, and the band is the slope's interval.`, (width) => {
      const series = laws.flatMap((law) => lawSeries(law, styleOf(law.scheme)));
      const legend = series.filter(({ quiet }) => !quiet);
      if (series.some(({ dash }) => dash === "5 4")) legend.push({ name: "theory's slope", colour: "#333", dash: "5 4" });
      return lineChart({ width, title, x, y: { name: quantity, log: true }, series, legend });
    });
  }
  const judged = study.laws.filter((law) => law.holds !== null);
  grid.after(table(["quantity", "scheme", "expected", "measured", "verdict"], judged.map((law) =>
    [law.quantity, law.scheme, signed(law.expected), law.slope === null ? law.shape : `${signed(law.low)} to ${signed(law.high)}`, law.holds ? "holds" : "FAILS"])));
}

const data = JSON.parse(document.getElementById("data").textContent);
document.title = data.title;
document.querySelector("main").append(html("h1", {}, data.title), tooltip);
if (data.runs.length) addRuns(data.runs);
data.sweeps.forEach(addSweep);
data.studies.forEach(addStudy);
drawFigures();
let drawnWidth = innerWidth;
addEventListener("resize", () => {
  if (innerWidth !== drawnWidth) drawFigures();
  drawnWidth = innerWidth;
});
