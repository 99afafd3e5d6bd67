// Scales and their ticks.

const raised = (n) => String(n).replace(/./g, (c) => "⁰¹²³⁴⁵⁶⁷⁸⁹⁻"["0123456789-".indexOf(c)]);
const isDrawable = (value, log) => Number.isFinite(value) && (!log || value > 0);

function roundStep(rough) {
  const power = 10 ** Math.floor(Math.log10(rough));
  return power * [1, 2, 5, 10].find((factor) => factor * power >= rough * 0.999);
}

/** With the digits that tell it from the next tick. */
function tickText(value, step) {
  const exact = Number(value.toPrecision(12));
  return Math.abs(exact) < 100 * step ? showNumber(exact) : String(exact);
}

function linearTicks(low, high, count, whole) {
  const step = Math.max(roundStep((high - low) / count), whole ? 1 : 0);
  const ticks = [];
  for (let i = Math.ceil(low / step); i * step <= high + step * 1e-9; i++)
    ticks.push([i * step, tickText(i * step, step)]);
  return ticks;
}

function logTicks(low, high, count) {
  const [from, to] = [Math.log10(low), Math.log10(high)];
  if (to - from < 0.7) return linearTicks(low, high, count - 1);
  const step = Math.max(1, roundStep((to - from) / count));
  const plain = from > -3.5 && to < 5;
  const ticks = [];
  for (let power = Math.floor(from / step) * step; power <= to; power += step) {
    for (const factor of (to - from) * 3 <= count + 1 ? [1, 2, 5] : [1]) {
      const value = Number(`${factor}e${power}`);
      if (value >= low && value <= high)
        ticks.push([value, plain ? String(value) : `${factor > 1 ? `${factor}·` : ""}10${raised(power)}`]);
    }
  }
  return ticks;
}

/** A log axis with its ticks at the values that were tried. Lines are set a little apart along it. */
const gridAxis = (name, values, tickText) => ({
  name,
  log: true,
  dodge: true,
  ticks: (most) =>
    values.filter((_, i) => i % Math.ceil(values.length / (most + 2)) === 0).map((at) => [at, tickText(at)]),
});
const depthAxis = (depths) => ({ ...gridAxis("layers in a stack, L", depths, String), show: (at) => `L = ${at}` });

/** Maps an axis {values, log, whole, ticks, tight, leastSpan} to the pixels from..to. `zoom` is the part shown, within 0..1. */
function makeScale(axis, from, to, zoom = [0, 1]) {
  const warp = axis.log ? Math.log10 : (value) => value;
  const unwarp = axis.log ? (value) => 10 ** value : (value) => value;
  let [least, most] = extent(axis.values.filter((value) => isDrawable(value, axis.log)).map(warp));
  if (least > most) [least, most] = [0, 1];
  // A line that is level but for rounding must look level.
  const toLeastSpan = ((axis.leastSpan ?? 0) - (most - least)) / 2;
  const padding = most > least ? Math.max(axis.tight ? 0 : 0.04 * (most - least), toLeastSpan) : 0.5;
  const [low, high] = zoom.map((share) => least - padding + share * (most - least + 2 * padding));
  const scale = (value) => from + ((warp(value) - low) / (high - low)) * (to - from);
  scale.invert = (pixel) => unwarp(low + ((pixel - from) / (to - from)) * (high - low));
  scale.shows = (value) => warp(value) >= low && warp(value) <= high;
  const count = Math.max(2, Math.floor(Math.abs(to - from) / (to > from ? 60 : 38)));
  scale.ticks =
    axis.ticks?.(count / (zoom[1] - zoom[0])).filter(([value]) => scale.shows(value)) ??
    (axis.log ? logTicks(unwarp(low), unwarp(high), count) : linearTicks(low, high, count, axis.whole));
  return scale;
}
