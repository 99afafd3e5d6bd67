// The pictures of `reach`.

const showPercent = (share) => `${Math.round(100 * share)}%`;

/** Right answers by swap and layer. With `depth`, the layers above it are left out. */
function reachMap({ reach, depth = Infinity, ...chart }) {
  const { layers, swaps, swaps_a_column: aColumn } = reach;
  const stride = layers.length > 1 ? layers[1].depth - layers[0].depth : 1;
  const ticksOf = (first, last, cellOf) => (most) =>
    linearTicks(first, Math.max(last, first + 1e-9), most, true).map(([at]) => [cellOf(at), String(at)]);
  const swapsIn = (column) => unique([column * aColumn + 1, Math.min((column + 1) * aColumn, swaps)]).join(" to ");
  return heatMap({
    ...chart,
    x: { name: "swap", count: layers[0].right.length, ticks: ticksOf(1, swaps, (at) => (at - 0.5) / aColumn - 0.5) },
    y: {
      name: "layers",
      count: layers.length,
      ticks: ticksOf(layers[0].depth, layers.at(-1).depth, (at) => (at - layers[0].depth) / stride),
    },
    valueAt: (column, row) => (layers[row].depth > depth ? undefined : layers[row].right[column]),
    scale: colourScale(0, 1, { worse: "low" }),
    hover: (column, row) =>
      `after ${layers[row].depth} layers, swap ${swapsIn(column)}: ${showPercent(layers[row].right[column])} right`,
  });
}

/** One value of each layer, for reaches that have a style and a label. */
function reachChart({ reaches, key, ...chart }) {
  const series = reaches.map(({ layers, ...line }) => ({
    ...line,
    points: layers.map((layer) => [layer.depth, layer[key] ?? NaN]),
  }));
  return lineChart({ ...chart, x: { name: "layers", values: [0] }, series });
}
