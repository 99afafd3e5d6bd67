// What is measured of a layer, and the chart of one such figure along the stacks.

// The rows of kLayerColumns that are drawn, with the two that tell most first. Heat maps draw the `worse` end dark.
const QUANTITIES = { grad_norm: null, token_similarity: null };

function useMeasurements(rows) {
  const axes = { log: { log: true }, unit: { values: [0, 1] }, linear: { values: [0] } };
  for (const row of rows) QUANTITIES[row.key] = { ...row, ...axes[row.scale] };
}

const layerName = ({ encoder }, layer) =>
  layer < encoder ? `encoder layer ${layer}` : `decoder layer ${layer - encoder}`;

/** The axis of a model's layers: the encoder's, then the decoder's, each counted from 0. */
function layerAxis({ count, encoder }) {
  const both = encoder > 0 && encoder < count;
  const ticksOf = (first, size, most) =>
    linearTicks(0, Math.max(size - 1, 1e-9), most, true)
      .filter(([at]) => at <= size * (both && !first ? 1 - 0.55 / most : 1))
      .map(([at]) => [first + at, String(at)]);
  return {
    name: both ? "encoder layer, then decoder layer" : `${encoder ? "encoder" : "decoder"} layer`,
    count,
    divider: both ? encoder - 0.5 : undefined,
    ticks: (most) =>
      both
        ? [
            ...ticksOf(0, encoder, Math.max(2.5, most / 2)),
            ...ticksOf(encoder, count - encoder, Math.max(2.5, most / 2)),
          ]
        : ticksOf(0, count, most),
  };
}

/** lines: {a style, label, layers: {count, encoder}, values}, where a layer that has no value is undefined. */
function layerChart({ lines, ...chart }) {
  const first = lines[0]?.layers ?? { count: 1, encoder: 0 };
  const alike = lines.every(({ layers }) => layers.count === first.count && layers.encoder === first.encoder);
  const x = alike ? layerAxis(first) : { name: "place in the model, from first layer to last" };
  const series = lines.map((line) => {
    const unit = alike ? 1 : Math.max(1, line.layers.count - 1);
    return {
      ...line,
      dash: lines.length > 1 && line.dash,
      points: Array.from(line.values, (value, layer) => [layer / unit, value]).filter(
        ([, value]) => value !== undefined,
      ),
      breakAt: line.layers.encoder / unit,
      width: line.layers.count > 300 ? 1.3 : 2,
      show: (at) => layerName(line.layers, Math.round(at * unit)),
    };
  });
  return lineChart({ ...chart, x, series, divider: x.divider });
}

/** What such lines of a measurement plainly show, if anything. Each line has a `name`. */
function layerFinding(key, lines) {
  const stacksOf = ({ layers, values }) => [values.slice(0, layers.encoder), values.slice(layers.encoder)];
  if (key === "grad_norm") {
    // A stack whose every gradient is tiny has not lost it on the way down.
    const vanishes = (stack) => stack[0] < 1e-4 * stack.at(-1);
    const found = lines.flatMap((line) => {
      const stacks = ["encoder", "decoder"].filter((_, i) => vanishes(stacksOf(line)[i]));
      return stacks.length ? [`down the ${inWords(stacks)} of ${line.name}`] : [];
    });
    return found.length ? `The gradient vanishes ${inWords(found)}` : undefined;
  }
  const collapsed = lines.filter(
    (line) => key === "token_similarity" && stacksOf(line).some((stack) => stack.at(-1) > 0.99),
  );
  return collapsed.length ? `The tokens become one vector in ${inWords(collapsed.map(({ name }) => name))}` : undefined;
}
