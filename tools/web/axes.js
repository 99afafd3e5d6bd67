// Scales, and the frame that every picture has: a title, its set-up, a legend and two labelled axes.

const raised = (n) => String(n).replace(/./g, (c) => "⁰¹²³⁴⁵⁶⁷⁸⁹⁻"["0123456789-".indexOf(c)]);
const isDrawable = (value, log) => Number.isFinite(value) && (!log || value > 0);

function roundStep(rough) {
  const power = 10 ** Math.floor(Math.log10(rough));
  return power * [1, 2, 5, 10].find((factor) => factor * power >= rough * 0.999);
}

function linearTicks(low, high, count, whole) {
  const step = Math.max(roundStep((high - low) / count), whole ? 1 : 0);
  const ticks = [];
  for (let i = Math.ceil(low / step); i * step <= high + step * 1e-9; i++)
    ticks.push([i * step, showNumber(Number((i * step).toPrecision(12)))]);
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
  scale.ticks =
    axis.ticks?.(count) ??
    (axis.log ? logTicks(unwarp(low), unwarp(high), count) : linearTicks(low, high, count, axis.whole));
  return scale;
}

/** Breaks text into lines of about `most` letters. */
function wrap(text, most) {
  const lines = [""];
  for (const word of text
    .split(" ")
    .flatMap((whole) => whole.match(new RegExp(`.{1,${Math.max(1, Math.floor(most))}}`, "gu")) ?? [])) {
    if (lines.at(-1) && lines.at(-1).length + word.length >= most) lines.push("");
    lines[lines.length - 1] += `${lines.at(-1) ? " " : ""}${word}`;
  }
  return lines;
}

/** Marks that go around a point. */
const RINGS = {
  circle: (cx, cy, stroke) => svg("circle", { cx, cy, r: 9, stroke, fill: "none", "stroke-width": 2 }),
  square: (x, y, stroke) =>
    svg("rect", { x: x - 8, y: y - 8, width: 16, height: 16, stroke, fill: "none", "stroke-width": 2 }),
};

/** What stands before a name in the legend. */
function legendKey({ colour, dash, marker, box, ring, specks, width }, x, y) {
  if (ring) return [RINGS[ring](x + 20, y, colour)];
  if (specks)
    return [svg("path", { d: `M${x + 24} ${y}h0.1`, stroke: colour, "stroke-width": 9, "stroke-linecap": "round" })];
  const line = svg("path", {
    d: `M${x} ${y}h32`,
    stroke: colour,
    "stroke-width": box ? 12 : (width ?? 2),
    "stroke-dasharray": dash || "none",
  });
  return [line, ...(marker ? [markerPath(marker, [[x + 16, y]], colour)] : [])];
}

/** Draws the title, the set-up and the legend, and returns the y below them. */
function drawHeading(picture, width, title, setup, legend) {
  let y = 2;
  for (const line of wrap(title, (width - 8) / 8.2)) {
    y += 19;
    picture.append(label(4, y - 3, line, { "font-size": 15, "font-weight": "bold" }));
  }
  for (const line of wrap(setup, (width - 8) / 6.4)) {
    y += 17;
    picture.append(label(4, y - 2, line, { fill: "#555", class: "setup" }));
  }
  y += 3;
  let x = Infinity;
  for (const entry of legend) {
    const needed = 50 + 6.6 * entry.label.length;
    if (x + needed > width) [x, y] = [4, y + 19];
    picture.append(...legendKey(entry, x, y - 6));
    for (const [i, line] of wrap(entry.label, (width - 46) / 6.6).entries()) {
      if (i > 0) y += 15;
      picture.append(label(x + 37, y - 2, line));
    }
    x += needed;
  }
  return y + 12;
}

/** Returns the picture, its scales, and the edges of its plot. `above` and `below` reserve strips off the y scale. */
function makeFrame({
  width,
  title,
  setup,
  legend = [],
  x,
  y,
  above = 0,
  below = 0,
  rightMargin = 14,
  leftMargin = 76,
  height = 270,
  grid = true,
}) {
  const picture = svg("svg", {
    xmlns: SVG,
    width,
    role: "img",
    "aria-label": title,
    "font-family": "Helvetica, Arial, sans-serif",
  });
  picture.append(svg("rect", { width: "100%", height: "100%", fill: "#fff" }));
  const top = drawHeading(picture, width, title, setup, legend);
  const [left, right, bottom] = [leftMargin, width - rightMargin, top + height];
  fill(picture, { height: bottom + 48, viewBox: `0 0 ${width} ${bottom + 48}` }, []);
  const inset = x.dodge ? 12 : 0;
  const [toX, toY] = [makeScale(x, left + inset, right - inset), makeScale(y, bottom - below, top + above)];
  const rule = (d, stroke) => svg("path", { d, stroke, fill: "none" });
  for (const [value, text] of toX.ticks) {
    picture.append(
      rule(`M${toX(value)} ${grid ? top : bottom}V${bottom + 4}`, grid ? "#e6e6e6" : "#555"),
      label(toX(value), bottom + 18, text, { "text-anchor": "middle" }),
    );
  }
  for (const [value, text] of toY.ticks) {
    picture.append(
      rule(`M${left - 4} ${toY(value)}H${grid ? right : left}`, grid ? "#e6e6e6" : "#555"),
      label(left - 7, toY(value) + 4, text, { "text-anchor": "end" }),
    );
  }
  picture.append(
    rule(`M${left} ${top}V${bottom}H${right}`, "#555"),
    label(Math.min((left + right) / 2, width - 3.3 * x.name.length), bottom + 40, x.name, {
      "text-anchor": "middle",
      class: "axis",
    }),
    label(0, 0, y.name, {
      "text-anchor": "middle",
      class: "axis",
      transform: `translate(13 ${(top + bottom) / 2}) rotate(-90)`,
    }),
  );
  return { picture, toX, toY, left, right, top, bottom };
}
