// The sections about training runs.

const COLUMNS = {
  grad_norm: ["gradient norm", "A healthy stack is level; a slope on this axis is an exponential decay, and the layers at its foot do not learn."],
  norm_input_rms: ["norm input RMS", "A norm divides the gradient by the size of its input, so where it is on the main path, inputs far above α choke every layer below."],
  update_ratio: ["update / weight", "The share of its own size by which a layer's parameters moved in one update."],
  branch_ratio: ["branch / skip", "The size of f(x) against the skip path where they are added: near 1 each layer overwrites the stream, near 0 it barely acts."],
  output_rms: ["output RMS", "The size of the stream after each layer: a norm on the stream pins it near 1, and without one it grows."],
};

/** Undoes the three-letter code of page.cpp. */
function decodeColumn(text) {
  const digit = (at) => (text[at] === "0" ? 29 : text.charCodeAt(at) - 63);
  return Float64Array.from({ length: text.length / 3 }, (_, i) => {
    const code = digit(3 * i) * 4096 + digit(3 * i + 1) * 64 + digit(3 * i + 2);
    return code < 3 ? [NaN, 0, Infinity][code] : 10 ** ((code - 131072) / 2500);
  });
}

function prepareRun(run, _, runs) {
  const { count, encoder, columns } = run.layers;
  const decoded = {};
  const column = (name) => (decoded[name] ??= decodeColumn(columns[name] ?? ""));
  const title = runs.some((other) => other !== run && other.name === run.name) ? `${run.parent}/${run.name}` : run.name;
  return {
    ...run, ...styleOf(title), column, name: title,
    row: (name, s) => column(name).subarray(s * count, (s + 1) * count),
    has: (name) => column(name).some((value) => !Number.isNaN(value)) || name === "grad_norm", // ReZero has no norms
    layerName: (layer) => (layer < encoder ? `encoder layer ${layer}` : `decoder layer ${layer - encoder}`),
  };
}

/** The axis of a model's layers: the encoder's, then the decoder's, each counted from 0. */
function layerAxis({ count, encoder }, name = "layer") {
  const both = encoder > 0 && encoder < count;
  const ticksOf = (first, size, prefix, most) =>
    linearTicks(0, Math.max(size - 1, 1e-9), most, true).filter(([at]) => at <= size * (both && !first ? 0.8 : 1)).map(([at]) => [first + at, prefix + at]);
  return {
    name: both ? `${name} (e: encoder, d: decoder)` : name, count, divider: both ? encoder - 0.5 : undefined,
    ticks: (most) => (both ? [...ticksOf(0, encoder, "e", Math.max(1.5, most / 2)), ...ticksOf(encoder, count - encoder, "d", Math.max(1.5, most / 2))] : ticksOf(0, count, "", most)),
  };
}

function runCard(run) {
  const { model, diagnosis, valid, status } = run.summary ?? {};
  const verdict = diagnosis?.verdict === "ignores_source" ? "fluent, but ignoring its source" : status ?? "unfinished: still running, or killed";
  const card = html("div", { class: "card", style: `border-color:${run.colour}` }, html("h3", {}, `${run.name}: ${verdict}`));
  const facts = [`${run.curves.loss.at(-1)?.[0] ?? 0} updates`];
  if (model) facts.unshift(`${model.scheme}, ${model.encoder_layers}+${model.decoder_layers} layers, width ${model.dim}`);
  if (valid?.bleu !== undefined) facts.push(`exact match ${valid.exact_match.toFixed(2)}, BLEU ${valid.bleu.toFixed(1)}`);
  if (diagnosis?.first_bad_step) facts.push(`first bad update ${diagnosis.first_bad_step}`);
  if (diagnosis?.first_bad_layer) facts.push(`first bad layer ${diagnosis.first_bad_layer.stack} ${diagnosis.first_bad_layer.layer}`);
  const withCode = (line) => line.split("`").map((part, i) => (i % 2 ? html("code", {}, part) : part));
  const list = (lines = []) => html("ul", {}, ...lines.map((line) => html("li", {}, ...withCode(line))));
  card.append(html("p", {}, `${facts.join("; ")}.`), list(diagnosis?.evidence));
  if (diagnosis?.advice.length) card.append(html("p", {}, "What to try:"), list(diagnosis.advice));
  return card;
}

function addTraining(runs) {
  const range = chooser("Updates shown", ["all", "the first 30"]);
  const long = runs.some((run) => run.curves.loss.at(-1)?.[0] > 30);
  const grid = addSection("From the first update to the loss", ...(long ? [range.node] : []));
  const overLayers = (run, name, pick) => (run.has(name) ? run.layers.steps.map((step, s) => [step, extent(run.row(name, s))[pick]]) : []);
  const chart = (name, title, y, howToRead, pointsOf, more = () => []) =>
    addFigure(grid, name, howToRead, (width) => {
      const series = [...runs.map((run) => ({ ...run, points: pointsOf(run) })), ...runs.flatMap(more)];
      for (const one of series) one.points = one.points.filter(([step]) => range.select.selectedIndex === 0 || step <= 30);
      const legend = series.slice(0, runs.length);
      return lineChart({ width, title, x: { name: "update", whole: true, show: (step) => `update ${step}` }, y, series, legend });
    });
  const redraws = [
    chart("model-update", "1. The model update", { name: "RMS of F(x, θ) − F(x, θ₀)", log: true },
      "How far the output has moved on a fixed input. Outputs have an RMS near 1, so a curve that starts near 1 has lost its initialisation in one step: the first link in DeepNet's chain (its Figure 4).",
      (run) => run.curves.model_update),
    chart("norm-input", "2. The largest norm input", { name: "RMS, largest over layers", log: true },
      "The second link: large updates inflate what enters the norms. Look for growth, not height: DeepNorm's starts at α by design.",
      (run) => overLayers(run, "norm_input_rms", 1)),
    chart("smallest-gradient", "3. The smallest layer gradient", { name: "gradient norm, smallest over layers", log: true },
      "The third link: a norm on the main path with a large input passes little gradient back, and the layers below it stop learning.",
      (run) => overLayers(run, "grad_norm", 0)),
    chart("loss", "4. The loss", { name: "cross-entropy (nats)", values: [0] },
      "Lines are the training loss, and dots the validation loss. A line that goes flat near its start has stalled.",
      (run) => run.curves.loss, (run) => [{ name: `${run.name} validation`, colour: run.colour, points: run.curves.valid_loss, dots: 8, noLine: true }]),
  ];
  range.select.onchange = () => redraws.forEach((redraw) => redraw());
}

/** The ends of a column over all runs and steps, with 0 and NaN among them if they occur. */
function rangeOver(runs, name) {
  const marks = new Set();
  let [low, high] = [Infinity, 0];
  for (const run of runs.filter((one) => one.has(name))) {
    for (const value of run.column(name)) {
      if (!(value > 0 && value < Infinity)) marks.add(value === 0 ? 0 : NaN);
      else if (value < low) low = value;
      if (value > high && value < Infinity) high = value;
    }
  }
  return { low, high, marks: [...marks] };
}

function addProfiles(runs) {
  const steps = unique(runs.flatMap((run) => run.layers.steps)).sort((a, b) => a - b);
  const slider = html("input", { type: "range", min: 0, max: steps.length - 1, value: 0 });
  const shown = html("output", {}, String(steps[0]));
  const grid = addSection("Layer by layer", html("label", {}, "Update", slider, shown));
  const alike = runs.every(({ layers }) => layers.count === runs[0].layers.count && layers.encoder === runs[0].layers.encoder);
  const axis = alike ? layerAxis(runs[0].layers) : { name: "position in the model (0: first layer, 1: last)" };

  const redraws = ["grad_norm", "norm_input_rms", "branch_ratio", "update_ratio"].map((name) => {
    const { low, high, marks } = rangeOver(runs, name);
    return addFigure(grid, `layers-${name}`, COLUMNS[name][1], (width) => {
      const step = steps[slider.value];
      const series = runs.filter((run) => run.has(name)).map((run) => {
        const s = Math.max(0, run.layers.steps.findLastIndex((logged) => logged <= step));
        const unit = alike ? 1 : Math.max(1, run.layers.count - 1);
        return {
          ...run, name: run.layers.steps[s] === step ? run.name : `${run.name} (update ${run.layers.steps[s]})`,
          points: Array.from(run.row(name, s), (value, layer) => [layer / unit, value]), breakAt: run.layers.encoder / unit,
          dots: run.layers.count <= 24 ? 6 : 0, width: run.layers.count > 300 ? 1.3 : 2, show: (at) => run.layerName(Math.round(at * unit)),
        };
      });
      const y = { name: COLUMNS[name][0], log: true, values: high > 0 ? [low, high, ...marks] : marks };
      return lineChart({ width, title: `By layer at update ${step}: ${COLUMNS[name][0]}`, x: axis, y, series, divider: axis.divider });
    });
  });
  slider.oninput = () => {
    shown.textContent = steps[slider.value];
    redraws.forEach((redraw) => redraw());
  };
}

function addHeatMaps(runs) {
  const names = Object.keys(COLUMNS);
  const quantity = chooser("Colour shows", names.map((name) => COLUMNS[name][0]));
  const grid = addSection("Every layer over time", quantity.node);
  const ranges = {};
  const redraws = runs.map((run) => {
    const { steps, count, logged } = run.layers;
    const thinned = logged > steps.length ? ` It shows ${steps.length} of the ${logged} logged updates.` : "";
    return addFigure(grid, `heat-${run.name}`, `Each column is a logged update, densest at the start, and each row a layer. All runs share one colour scale, so a dark band is a starved layer.${thinned}`, (width) => {
      const name = names[quantity.select.selectedIndex];
      const { low, high, marks } = (ranges[name] ??= rangeOver(runs, name));
      const values = run.column(name);
      const valueAt = (s, layer) => values[s * count + layer];
      const layers = layerAxis(run.layers);
      const legend = (run.has(name) ? marks : [NaN]).map((mark) => ({ name: mark === 0 ? "0/underflow" : run.has(name) ? "NaN" : "not measured", colour: css(mark === 0 ? UNDERFLOW_COLOUR : NAN_COLOUR), box: true }));
      return heatMap({
        width, title: `${run.name}: ${COLUMNS[name][0]}`, legend, valueAt, scale: colourScale(low, high), divider: layers.divider,
        x: { name: "update", count: steps.length, ticks: cellTicks(steps) }, y: layers,
        hover: (s, layer) => `${run.layerName(layer)}, update ${steps[s]}: ${showNorm(valueAt(s, layer))}`,
      });
    });
  });
  quantity.select.onchange = () => redraws.forEach((redraw) => redraw());
}

function addSamples(runs) {
  const rows = runs.flatMap((run) => (run.summary?.samples ?? []).slice(0, 4).map(({ source, reference, output }) => [run.name, source, reference, output || "(nothing)"]));
  if (rows.length) addSection("Sample translations").replaceWith(table(["run", "source", "reference", "output"], rows));
}

function addRuns(rawRuns) {
  const runs = rawRuns.map(prepareRun);
  document.querySelector("main").append(html("div", { class: "grid cards" }, ...runs.map(runCard)));
  addTraining(runs);
  const logged = runs.filter((run) => run.layers.steps.length);
  if (logged.length) {
    addProfiles(logged);
    addHeatMaps(logged);
  }
  addSamples(runs);
}
