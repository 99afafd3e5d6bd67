// Charts over the updates of a run.

/** A true axis for logged `steps`, which are not evenly spaced: each of its columns shows the nearest of them. */
function updateAxis(steps, log) {
  const count = 400;
  const warp = log ? Math.log : (step) => step;
  const [first, last] = [steps[0], steps.at(-1)];
  const columnOf = (step) =>
    (count - 1) * (last > first ? (warp(step) - warp(first)) / (warp(last) - warp(first)) : 0.5);
  const nearest = [];
  for (let s = 0; nearest.length < count; ) {
    if (s + 1 < steps.length && columnOf(steps[s]) + columnOf(steps[s + 1]) < 2 * nearest.length) s++;
    else nearest.push(s);
  }
  const ticksOf = (most) =>
    last === first
      ? [[first, String(first)]]
      : (log ? logTicks(first, last, most) : linearTicks(first, last, most, true)).filter(([step]) =>
          Number.isInteger(step),
        );
  return {
    name: log ? "update (log scale)" : "update",
    count,
    nearest,
    ticks: (most) => ticksOf(most).map(([step, text]) => [columnOf(step), text]),
  };
}

const LOSS_AXIS = { name: "loss (nats a token)", values: [0] };
const stepAxis = (log) => ({
  name: log ? "update (log scale)" : "update",
  log,
  whole: true,
  show: (step) => `update ${step}`,
});

/** A level line at the loss that needs no source. */
const baselineSeries = (loss, steps) => ({
  label: `baseline without the input: ${loss.toFixed(2)}`,
  colour: MUTED,
  width: 1,
  place: 0,
  quiet: true,
  points: steps.map((step) => [step, loss]),
});
