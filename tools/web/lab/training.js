// A run as it trains, and the pictures of one.

class Training {
  losses = [];
  /** For each logged update: {step, grad_norm, token_similarity}. */
  logs = [];
  /** `started` and `result` are the engine's answers to start and finish, once it has given them. */
  started;
  result;

  /** onChange is called about ten times a second, which leaves the cores to the workers. */
  constructor(flags, { signal, onChange, onEvent }) {
    let shownAt = 0;
    const take = ({ started, row, ...other }) => {
      this.started ??= started;
      if (row) this.losses.push([row.step, row.loss ?? NaN]);
      if (row?.layers) this.logs.push({ step: row.step, ...row.layers });
      if (other.warning) onEvent(other);
      if (row && performance.now() - shownAt < 100) return;
      shownAt = performance.now();
      onChange(this);
    };
    this.engine = new Engine({ signal, onEvent: take });
    this.finished = this.engine
      .ask({ do: "train", flags: { "no-snapshots": !flags["average-last"], ...flags } })
      .then((result) => {
        this.result = result;
        onChange(this);
      });
  }

  get step() {
    return this.losses.at(-1)?.[0] ?? 0;
  }
  get done() {
    return this.result ? 1 : this.step / (this.started?.updates || 1);
  }
  get layers() {
    const { encoder_layers: encoder, decoder_layers: decoder, loops } = this.started.model;
    return { encoder: encoder * loops, count: (encoder + decoder) * loops };
  }
  get gradients() {
    return this.logs.at(-1)?.grad_norm;
  }
  get exactMatch() {
    return this.result?.summary.valid?.exact_match ?? 0;
  }
  get outcome() {
    return `${this.result.verdict}, ${Math.round(100 * this.exactMatch)}% of rows right`;
  }
}

/** lines: {label, a style, run}, where `run` may be missing. */
function lossChart(view, { title, lines, updates, height }) {
  const series = lines.map(({ run, ...line }) => ({ ...line, dash: "", width: 1.5, points: run?.losses ?? [] }));
  const blind = lines.map(({ run }) => run?.result?.summary.diagnosis.blind_loss).find(Boolean);
  const baseline = blind ? [{ ...baselineSeries(blind, [0, updates]), place: undefined }] : [];
  const [x, y] = [
    { ...stepAxis(false), values: [0, updates] },
    { ...LOSS_AXIS, values: [0, 3] },
  ];
  const all = [...series, ...baseline];
  return lineChart({ ...view, title, height, x, y, series: all, legend: all, empty: "Nothing has run yet" });
}

/** Each layer's gradient over the updates so far. */
function gradientMap(view, run, height) {
  if (!run?.logs.length) {
    const y = { name: "layer", values: [0, 1], ticks: () => [] };
    return lineChart({
      ...view,
      title: "Each layer's gradient",
      height,
      x: { name: "update", ticks: () => [] },
      y,
      series: [],
      empty: "Nothing has run yet",
    });
  }
  const { logs, layers } = run;
  const [x, y] = [
    updateAxis(
      logs.map(({ step }) => step),
      true,
    ),
    layerAxis(layers),
  ];
  const valueAt = (column, layer) => {
    const norm = logs[x.nearest[column]].grad_norm[layer];
    return norm === null ? NaN : norm; // undefined past the loops of that update
  };
  const [low, high] = extent(logs.flatMap(({ grad_norm }) => grad_norm).filter((value) => value > 0));
  return heatMap({
    ...view,
    title: "Each layer's gradient",
    height,
    x,
    y: { ...y, name: layers.encoder && layers.encoder < layers.count ? "encoder, then decoder" : y.name },
    valueAt,
    divider: y.divider,
    scale: colourScale(Math.min(low, high * 1e-6), high, QUANTITIES.grad_norm),
    hover: (column, layer) =>
      `${layerName(layers, layer)}, update ${logs[x.nearest[column]].step}: ${showNorm(valueAt(column, layer) ?? NaN)}`,
  });
}

function diagnosisCard(title, { result }, colour) {
  const evidence = result.summary.diagnosis.evidence.map((line) => html("li", {}, withCode(line)));
  return html(
    "div",
    { class: "card", style: `border-color:${colour}` },
    html("h3", {}, title),
    html("ul", {}, evidence),
  );
}
