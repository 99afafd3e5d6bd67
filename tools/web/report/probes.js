// The sections about `probe` and `audit`.

const CROSS_ENTROPY = {
  name: "entropy of cross-attention",
  values: [0, 1],
  howToRead: "At 1 a target token attends evenly to the whole source, and at 0 it picks one source token.",
};

/** probe's CSV has no `model`. */
function prepareProbe(probe) {
  const { model, layers: rows, sublayers = [] } = probe;
  const layers = { count: rows.length, encoder: rows.filter(({ stack }) => stack === "encoder").length };
  const cross = sublayers.filter(({ sublayer }) => sublayer === "encoder_attn");
  const measured = (row, key) => {
    if (key === "cross_entropy")
      return (row.stack === "decoder" ? cross[row.layer]?.attention_entropy : null) ?? undefined;
    if (key === "norm_input_rms")
      return model && typeof row[key] === "number" ? row[key] / model.alpha[row.stack] : undefined;
    return row[key] ?? (key === "grad_norm" ? NaN : undefined);
  };
  return {
    name: probe.name,
    scheme: model?.scheme ?? probe.scheme ?? undefined,
    overrides: model?.overrides,
    skipped: probe.skipped ?? [],
    layers,
    facts: {
      stacks: showStacks(layers.encoder, layers.count - layers.encoder),
      width: model && `width ${model.dim}`,
      weights: probe.weights,
      data: probe.data,
    },
    column: (key) => rows.map((row) => measured(row, key)),
  };
}

function probeSection(prepared) {
  const [setup, probes] = compare(prepared);
  const [figures, findings] = [[], []];
  const draw = (key, title, y, lines) => {
    const measured = lines.filter(({ values }) => values.some((value) => value !== undefined));
    const inDecoder = measured.every(({ layers, values }) =>
      values.slice(0, layers.encoder).every((value) => value === undefined),
    );
    const decoderOf = ({ layers, values, ...line }) => ({
      ...line,
      values: values.slice(layers.encoder),
      layers: { count: layers.count - layers.encoder, encoder: 0 },
    });
    const shown = inDecoder ? measured.map(decoderOf) : measured;
    if (!shown.length) return;
    const finding = layerFinding(key, shown);
    if (finding) findings.push([finding, `probe-${key}`]);
    const chart = { title: finding ?? title, setup, y, lines: shown };
    figures.push({ name: `probe-${key}`, howToRead: y.howToRead, draw: (view) => layerChart({ ...view, ...chart }) });
  };
  for (const [key, quantity] of Object.entries({ ...QUANTITIES, cross_entropy: CROSS_ENTROPY })) {
    draw(
      key,
      `Each layer's ${quantity.name}`,
      quantity,
      probes.map((probe) => ({ ...probe, values: probe.column(key) })),
    );
  }
  const increases = ({ layers, skipped }) =>
    skipped.reduce((values, block) => {
      const start = block.stack === "decoder" ? layers.encoder : 0;
      return values.fill(block.loss_increase ?? NaN, start + block.first_layer, start + block.last_layer + 1);
    }, new Array(layers.count).fill(undefined));
  const y = {
    name: "rise in the loss (nats)",
    values: [0],
    howToRead: "Each step of the line is a block of layers, left out together. The model has no use for a block at 0.",
  };
  draw(
    "skipped",
    "The loss without a block of layers",
    y,
    probes.map((probe) => ({ ...probe, values: increases(probe) })),
  );
  const [least, most] = extent(probes.flatMap((probe) => probe.column("grad_norm")));
  const range = Number.isNaN(least)
    ? "Some gradients are not finite"
    : `The layers' gradients lie between ${showNumber(least)} and ${showNumber(most)}`;
  const [finding, lead] = findings[0] ?? [range, "probe-grad_norm"];
  return { title: "One forward and backward pass", figures, finding, lead };
}

function auditSection({ name, model, kinds, findings }) {
  const drawn = kinds.filter((kind) => kind.expected_std > 0);
  const series = [
    {
      ...styleOf(name),
      label: "measured / expected",
      dots: true,
      noLine: true,
      show: (at) => `${drawn[at - 1].kind}, over its layers`,
      points: drawn.map((kind, i) => [i + 1, (kind.measured_std ?? NaN) / kind.expected_std]),
    },
  ];
  const setup = listed([
    withOverrides(model.scheme, model.overrides),
    showStacks(model.encoder_layers, model.decoder_layers),
    `width ${model.dim}`,
  ]);
  const figure = {
    name: `audit-${name}`,
    howToRead: "A weight that is drawn as its scheme says lies at 1. The audit's table names each kind of tensor.",
    draw: (view) =>
      lineChart({
        ...view,
        title: "Initial weights against their scheme",
        setup,
        series,
        x: { name: "kind of tensor", whole: true },
        y: { name: "standard deviation / expected", values: [0, 1.1] },
      }),
  };
  const rows = drawn.map((kind, i) => [i + 1, kind.kind, kind.ok ? "ok" : "WRONG"]);
  return {
    title: `Audit “${name}”`,
    figures: [figure],
    after: [table(["", "kind of tensor", ""], rows), findings.map((finding) => html("p", {}, `${finding}.`))],
    finding: `${kinds.filter(({ ok }) => ok).length} of ${kinds.length} kinds of tensor are as ${model.scheme} says`,
    lead: figure.name,
  };
}
