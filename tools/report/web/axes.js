// Scales, and the frame that every picture has: a title, a legend and two labelled axes.

const raised = (n) => String(n).replace(/./g, (c) => "⁰¹²³⁴⁵⁶⁷⁸⁹⁻"["0123456789-".indexOf(c)]);
const isDrawable = (value, log) => Number.isFinite(value) && (!log || value > 0);

function roundStep(rough) {
  const power = 10 ** Math.floor(Math.log10(rough));
  return power * [1, 2, 5, 10].find((factor) => factor * power >= rough * 0.999);
}

function linearTicks(low, high, count, whole) {
  const step = Math.max(roundStep((high - low) / count), whole ? 1 : 0);
  const ticks = [];
  for (let i = Math.ceil(low / step); i * step <= high + step * 1e-9; i++) ticks.push([i * step, showNumber(Number((i * step).toPrecision(12)))]);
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
      if (value >= low && value <= high) ticks.push([value, plain ? String(value) : `${factor > 1 ? `${factor}·` : ""}10${raised(power)}`]);
    }
  }
  return ticks;
}

/** A log axis with its ticks at the values that were tried. */
const gridAxis = (name, values, show) => ({
  name, log: true, show, ticks: (most) => values.filter((_, i) => i % Math.ceil(values.length / (most + 2)) === 0).map((at) => [at, showNumber(at)]),
});
const depthAxis = (depths) => gridAxis("layers in a stack, L", depths, (at) => `L = ${at}`);

/** Maps an axis {values, log, whole, ticks, tight} to the pixels from..to. */
function makeScale(axis, from, to) {
  const warp = axis.log ? Math.log10 : (value) => value;
  const unwarp = axis.log ? (value) => 10 ** value : (value) => value;
  let [low, high] = extent(axis.values.filter((value) => isDrawable(value, axis.log)).map(warp));
  if (low > high) [low, high] = [0, 1];
  const padding = high > low ? (axis.tight ? 0 : 0.04 * (high - low)) : 0.5;
  [low, high] = [low - padding, high + padding];
  const scale = (value) => from + ((warp(value) - low) / (high - low)) * (to - from);
  scale.invert = (pixel) => unwarp(low + ((pixel - from) / (to - from)) * (high - low));
  const count = Math.max(2, Math.floor(Math.abs(to - from) / (to > from ? 52 : 36)));
  scale.ticks = axis.ticks?.(count) ?? (axis.log ? logTicks(unwarp(low), unwarp(high), count) : linearTicks(low, high, count, axis.whole));
  return scale;
}

/** Breaks text into lines of about `most` letters. */
function wrap(text, most) {
  const lines = [""];
  for (const word of text.split(" ")) {
    if (lines.at(-1) && lines.at(-1).length + word.length >= most) lines.push("");
    lines[lines.length - 1] += `${lines.at(-1) ? " " : ""}${word}`;
  }
  return lines;
}

/** Marks that go around a point. */
const RINGS = {
  circle: (cx, cy, stroke) => svg("circle", { cx, cy, r: 7, stroke, fill: "none", "stroke-width": 2 }),
  square: (x, y, stroke) => svg("rect", { x: x - 7, y: y - 7, width: 14, height: 14, stroke, fill: "none", "stroke-width": 2 }),
};

/** Draws the title and the legend, and returns the y below them. */
function drawHeading(picture, width, title, legend) {
  let y = 2;
  for (const line of wrap(title, (width - 8) / 8.8)) picture.append(label(4, (y += 19) - 3, line, { "font-size": 15, "font-weight": "bold" }));
  let x = Infinity;
  for (const { name, colour, dash, box, ring } of legend) {
    const needed = 40 + 7.2 * name.length;
    if (x + needed > width) [x, y] = [4, y + 19];
    const stroke = svg("path", { d: `M${x} ${y - 6}h22`, stroke: colour, "stroke-width": box ? 12 : 3, "stroke-dasharray": dash || "none" });
    picture.append(ring ? RINGS[ring](x + 13, y - 6, colour) : stroke, label(x + 27, y - 2, name));
    x += needed;
  }
  return y + 12;
}

/** Returns the picture, its scales, and the edges of its plot. `above` and `below` reserve strips off the y scale. */
function makeFrame({ width, title, legend = [], x, y, above = 0, below = 0, rightMargin = 14, leftMargin = 76, height = 270, grid = true }) {
  const picture = svg("svg", { xmlns: SVG, width, role: "img", "aria-label": title, "font-family": "Helvetica, Arial, sans-serif" });
  picture.append(svg("rect", { width: "100%", height: "100%", fill: "#fff" }));
  const top = drawHeading(picture, width, title, legend);
  const [left, right, bottom] = [leftMargin, width - rightMargin, top + height];
  fill(picture, { height: bottom + 48, viewBox: `0 0 ${width} ${bottom + 48}` }, []);
  const [toX, toY] = [makeScale(x, left, right), makeScale(y, bottom - below, top + above)];
  const rule = (d, stroke) => svg("path", { d, stroke, fill: "none" });
  for (const [value, text] of toX.ticks) {
    picture.append(rule(`M${toX(value)} ${grid ? top : bottom}V${bottom + 4}`, grid ? "#e6e6e6" : "#555"), label(toX(value), bottom + 18, text, { "text-anchor": "middle" }));
  }
  for (const [value, text] of toY.ticks) {
    picture.append(rule(`M${left - 4} ${toY(value)}H${grid ? right : left}`, grid ? "#e6e6e6" : "#555"), label(left - 7, toY(value) + 4, text, { "text-anchor": "end" }));
  }
  picture.append(
    rule(`M${left} ${top}V${bottom}H${right}`, "#555"),
    label((left + right) / 2, bottom + 40, x.name, { "text-anchor": "middle", class: "axis" }),
    label(0, 0, y.name, { "text-anchor": "middle", class: "axis", transform: `translate(13 ${(top + bottom) / 2}) rotate(-90)` }),
  );
  return { picture, toX, toY, left, right, top, bottom };
}
