// Line charts. What a log axis cannot hold is drawn in a strip of its own: underflow below, NaN above.

const STRIP = 22;

function drawStrip(frame, y, name) {
  frame.picture.append(
    svg("rect", { x: frame.left + 1, y: y - 8, width: frame.right - frame.left - 1, height: 16, fill: "#eee" }),
    label(frame.left - 5, y + 4, name, { "text-anchor": "end", "font-size": 12, "font-style": "italic" }),
  );
}

function drawSeries(frame, series, log, offScaleY) {
  const { picture, toX, toY } = frame;
  let [line, marks, joined] = ["", "", false];
  series.points.forEach(([x, y], i) => {
    const at = toX(x).toFixed(1);
    if (x === series.breakAt) joined = false;
    if (!isDrawable(y, log)) {
      marks += `M${at} ${offScaleY(y)}h0.1`;
    } else {
      const alone = !joined && !isDrawable(series.points[i + 1]?.[1], log);
      if (series.dots || alone) marks += `M${at} ${toY(y).toFixed(1)}h0.1`;
      line += `${joined ? "L" : "M"}${at} ${toY(y).toFixed(1)}`;
    }
    joined = isDrawable(y, log);
  });
  const stroke = { stroke: series.colour, fill: "none", opacity: series.opacity ?? 1, "stroke-linejoin": "round" };
  if (!series.noLine) picture.append(svg("path", { d: line, "stroke-width": series.width ?? 2, "stroke-dasharray": series.dash || "none", ...stroke }));
  picture.append(svg("path", { d: marks, "stroke-width": series.dots || 6, "stroke-linecap": "round", ...stroke }));
  for (const [x, y, ring] of series.rings ?? []) {
    if (isDrawable(y, log)) picture.append(RINGS[ring](toX(x), toY(y), series.colour));
  }
}

/**
 * series: {name, colour, dash, points: [[x, y]], dots, noLine, quiet (no legend or hover), band: [[x, low, high]],
 * rings: [[x, y, a key of RINGS]]}.
 * y.values widens the scale; x.show names an x on hover; divider is an x to draw a rule at.
 */
function lineChart({ width, title, x, y, series, legend, divider }) {
  const all = series.flatMap(({ points }) => points);
  const yValues = all.map((point) => point[1]).concat(y.values ?? []);
  const hasNaN = yValues.some((value) => !Number.isFinite(value));
  const hasZero = y.log && yValues.includes(0);
  const named = series.filter(({ quiet }) => !quiet);
  const frame = makeFrame({
    width, title, legend: legend ?? named, above: hasNaN ? STRIP : 0, below: hasZero ? STRIP : 0, leftMargin: hasZero ? 92 : 76,
    x: { ...x, values: all.map((point) => point[0]) }, y: { ...y, values: yValues },
  });
  const { picture, toX, toY, top, bottom } = frame;
  if (hasNaN) drawStrip(frame, top + 9, "NaN");
  if (hasZero) drawStrip(frame, bottom - 10, "0/underflow");
  if (!all.length) picture.append(label((frame.left + frame.right) / 2, top + 130, "nothing logged", { "text-anchor": "middle" }));
  if (divider !== undefined) picture.append(svg("path", { d: `M${toX(divider)} ${top}V${bottom}`, stroke: "#888", "stroke-dasharray": "3 3" }));

  const inside = (value) => Math.max(top, Math.min(bottom, toY(value)));
  for (const { band, colour } of series.filter(({ band }) => band)) {
    const outline = [...band.map(([at, low]) => [at, low]), ...band.map(([at, , high]) => [at, high]).reverse()];
    picture.append(svg("polygon", { points: outline.map(([at, value]) => `${toX(at)},${inside(value)}`).join(" "), fill: colour, opacity: 0.16 }));
  }
  series.forEach((one, i) => drawSeries(frame, one, y.log, (value) => (value === 0 ? bottom - 10 : top + 9) + ((i % 3) - 1) * 3));

  onHover(picture, (pixel) => {
    const nearest = (points) => points.reduce((a, b) => (Math.abs(toX(b[0]) - pixel) < Math.abs(toX(a[0]) - pixel) ? b : a));
    const found = named.filter(({ points }) => points.length).map((one) => [one, nearest(one.points)]);
    const near = found.filter(([, point]) => Math.abs(toX(point[0]) - toX(nearest(found.map((pair) => pair[1]))[0])) < 12);
    return near.map(([one, [at, value]]) => `${one.name}, ${(one.show ?? x.show)(at)}: ${y.log ? showNorm(value) : showNumber(value)}`).join("\n");
  });
  return picture;
}
