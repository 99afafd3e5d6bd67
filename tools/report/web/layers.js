// What is measured of a layer, and the chart of one such figure along the stacks.

// `worse` is the end that heat maps draw dark.
const QUANTITIES = {
  grad_norm: {
    name: "gradient norm", log: true, worse: "low",
    howToRead: "A level line gives every layer a like share. A straight slope on this axis is an exponential decay.",
  },
  token_similarity: {
    name: "similarity of tokens", values: [0, 1], worse: "high",
    howToRead: "The mean cosine between two tokens of one sentence. At 1 the layer gives nearly one vector for the whole sentence.",
  },
  norm_input_rms: {
    name: "size of norm input / α", log: true, worse: "high",
    howToRead: "The RMS that enters a layer's last norm, over the skip path's weight α. A norm on the main path, as Post-Norm's is, divides the skip path's gradient by this. Pre-Norm's norms are beside that path.",
  },
  branch_ratio: {
    name: "size of branch / skip path", log: true, worse: "high",
    howToRead: "The two where they are added. Near 1 a layer overwrites the stream, and near 0 it barely acts.",
  },
  update_ratio: {
    name: "size of update / weights", log: true, worse: "low",
    howToRead: "The share of their own size by which a layer's parameters moved in one update.",
  },
  output_rms: {
    name: "size of output (RMS)", log: true, worse: "high",
    howToRead: "The size of the stream after each layer. A norm on the stream pins it near 1, and without one it grows.",
  },
};

const layerName = ({ encoder }, layer) => (layer < encoder ? `encoder layer ${layer}` : `decoder layer ${layer - encoder}`);

/** The axis of a model's layers: the encoder's, then the decoder's, each counted from 0. */
function layerAxis({ count, encoder }) {
  const both = encoder > 0 && encoder < count;
  const ticksOf = (first, size, most) =>
    linearTicks(0, Math.max(size - 1, 1e-9), most, true).filter(([at]) => at <= size * (both && !first ? 0.8 : 1)).map(([at]) => [first + at, String(at)]);
  return {
    name: both ? "encoder layer, then decoder layer" : `${encoder ? "encoder" : "decoder"} layer`, count, divider: both ? encoder - 0.5 : undefined,
    ticks: (most) => (both ? [...ticksOf(0, encoder, Math.max(2.5, most / 2)), ...ticksOf(encoder, count - encoder, Math.max(2.5, most / 2))] : ticksOf(0, count, most)),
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
      ...line, points: Array.from(line.values, (value, layer) => [layer / unit, value]).filter(([, value]) => value !== undefined),
      breakAt: line.layers.encoder / unit, width: line.layers.count > 300 ? 1.3 : 2, show: (at) => layerName(line.layers, Math.round(at * unit)),
    };
  });
  return lineChart({ ...chart, x, series, divider: x.divider });
}
