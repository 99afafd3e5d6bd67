// Numbers and lists, as the pages write them.

function showNumber(value) {
  if (value === null || value === undefined || Number.isNaN(value)) return "NaN";
  if (!Number.isFinite(value)) return "∞";
  if (value === 0 || (Number.isInteger(value) && Math.abs(value) < 1e7)) return String(value);
  const size = Math.abs(value);
  return size >= 1e-3 && size < 1e5
    ? String(Number(value.toPrecision(3)))
    : value.toExponential(2).replace(/\.?0+e/, "e");
}
const showNorm = (value) => (value === 0 ? "0 (underflow, or exactly zero)" : showNumber(value));
const showRate = (rate) => (rate > 0 && rate < 0.1 ? rate.toExponential(2).replace(/\.?0+e/, "e") : showNumber(rate));
const signed = (value) => `${value < -0.005 ? "−" : "+"}${Math.abs(value).toFixed(2)}`;
const listed = (phrases) => phrases.filter(Boolean).join(", ");
const inWords = (phrases) => new Intl.ListFormat("en-GB").format(phrases);
const clamp = (value, low, high) => Math.max(low, Math.min(high, value));

/** The smallest and largest value; a loop, because spreading a long array overflows the stack. */
function extent(values) {
  let [low, high] = [Infinity, -Infinity];
  for (const value of values) [low, high] = [Math.min(low, value), Math.max(high, value)];
  return [low, high];
}
const unique = (values) => [...new Set(values)];
