// Line charts. What a log axis cannot hold is drawn in a strip of its own: underflow below, NaN above.

const STRIP = 22;

function drawStrip(frame, y, name) {
  frame.plot.append(svg("rect", { x: frame.left, y: y - 8, width: frame.right - frame.left, height: 16, fill: GRID }));
  frame.picture.append(
    label(frame.left - 5, y + 4, name, { "text-anchor": "end", "font-size": 12, "font-style": "italic" }),
  );
}

/** About five of a line's points, at other places than those of the `count` − 1 other lines. */
function staggered(places, place, count, { left, right }) {
  const marks = Math.max(2, Math.min(5, Math.floor((right - left) / count / 16)));
  const [first, last] = [Math.max(left, places[0][0]), Math.min(right, places.at(-1)[0])];
  return Array.from({ length: marks }, (_, i) => {
    const x = first + ((last - first) * (i + (place + 0.5) / count)) / marks;
    const after = Math.max(
      0,
      places.findIndex(([at]) => at >= x),
    );
    const [[x0, y0], [x1, y1, joined]] = [places[Math.max(0, after - 1)], places[after]];
    return joined ? [x, y0 + ((y1 - y0) * (x - x0)) / (x1 - x0 || 1)] : [x1, y1];
  });
}

function drawBand({ band, colour }, toX, { toY, top, bottom }) {
  const inside = (value) => Math.max(top, Math.min(bottom, toY(value)));
  const outline = [...band.map(([at, low]) => [at, low]), ...band.map(([at, , high]) => [at, high]).reverse()];
  return svg("polygon", {
    points: outline.map(([at, value]) => `${toX(at).toFixed(1)},${inside(value).toFixed(1)}`).join(" "),
    fill: colour,
    opacity: 0.16,
  });
}

/** Returns its line, its band if it has one, and the marks that go above all lines. It is the `place`-th of `count`. */
function drawSeries(frame, series, { log, dodge, place, count }) {
  const shift = (place - (count - 1) / 2) * Math.min(6, 24 / count);
  const toX = (x) => frame.toX(x) + (dodge ? shift : 0);
  const [places, offScale] = [[], []];
  let joined = false;
  for (const [x, y] of series.points) {
    if (isDrawable(y, log)) places.push([toX(x), frame.toY(y), joined && x !== series.breakAt]);
    else offScale.push([toX(x), (y === 0 ? frame.bottom - 10 : frame.top + 9) + shift / 2]);
    joined = isDrawable(y, log);
  }
  const stroke = { stroke: series.colour, fill: "none", "stroke-linejoin": "round" };
  const path = (d, more) => svg("path", { d: d.join(""), ...stroke, ...more });
  const at = ([x, y]) => `${x.toFixed(1)} ${y.toFixed(1)}`;
  const line = path(series.noLine ? [] : places.map((point) => (point[2] ? "L" : "M") + at(point)), {
    "stroke-width": series.width ?? 2,
    "stroke-dasharray": series.dash || "none",
  });
  const lone = places.filter((point, i) => series.specks || (!series.dots && !point[2] && !places[i + 1]?.[2]));
  const marks = [
    path(
      [...offScale, ...lone].map((point) => `M${at(point)}h0.1`),
      { "stroke-width": series.size ?? 4, "stroke-linecap": "round", opacity: series.specks && !series.size ? 0.3 : 1 },
    ),
  ];
  if (series.marker && !series.specks && places.length)
    marks.push(markerPath(series.marker, series.dots ? places : staggered(places, place, count, frame), series.colour));
  for (const [x, y, ring] of series.rings ?? []) {
    if (isDrawable(y, log)) marks.push(RINGS[ring](toX(x), frame.toY(y), series.colour));
  }
  return { line, band: series.band && drawBand(series, toX, frame), marks, isSolid: !series.dash };
}

/** The points nearest to a pixel, as lines of text. */
function readLines(series, { toX }, { x, y }, pixel) {
  const away = (point) => Math.abs(toX(point[0]) - pixel);
  const found = series
    .filter(({ points }) => points.length)
    .map((one) => [one, one.points.reduce((a, b) => (away(b) < away(a) ? b : a))]);
  const [least] = extent(found.map(([, point]) => away(point)));
  return found
    .filter(([, point]) => away(point) < least + 12)
    .map(([one, [at, value]]) => `${one.label}, ${(one.show ?? x.show)(at)}: ${(y.log ? showNorm : showNumber)(value)}`)
    .join("\n");
}

/**
 * Returns the frame, with read(x) for a pointer. `hidden` has the labels of the lines to leave out.
 * series: {label, a style, points: [[x, y]], dots (a marker at every point), specks (a dot there, faint unless it has a size), noLine,
 * quiet (no legend or hover), partOf (the label that hides it), band: [[x, low, high]], rings: [[x, y, a key of RINGS]],
 * place (shared by the parts of one line)}.
 * x.values and y.values widen the scales; x.show names an x on hover; divider is an x to draw a rule at.
 */
function lineChart(chart) {
  const { x, y, hidden, divider, empty = "nothing logged" } = chart;
  const series = chart.series.filter((one) => !hidden?.has(one.partOf ?? one.label));
  const all = series.flatMap(({ points }) => points);
  const yValues = (points) => points.map((point) => point[1]).concat(y.values ?? []);
  const hasNaN = yValues(all).some((value) => !Number.isFinite(value));
  const hasZero = y.log && yValues(all).includes(0);
  const isNamed = ({ quiet }) => !quiet;
  const frame = makeFrame({
    ...chart,
    legend: chart.legend ?? chart.series.filter(isNamed),
    above: hasNaN ? STRIP : 0,
    below: hasZero ? STRIP : 0,
    leftMargin: hasZero ? 92 : 68,
    x: { ...x, values: chart.series.flatMap(({ points }) => points.map((point) => point[0])).concat(x.values ?? []) },
    y: {
      ...y,
      leastSpan: y.log && !chart.zoom ? 0.3 : 0,
      valuesFor: (toX) => {
        // A zoomed chart fits what is in view, so that small differences show.
        const inView = chart.zoom ? all.filter(([at]) => toX.shows(at)) : [];
        return inView.length > 1 ? inView.map((point) => point[1]) : yValues(all);
      },
    },
  });
  const { plot, toX, left, right, top, bottom } = frame;
  if (hasNaN) drawStrip(frame, top + 9, "NaN");
  if (hasZero) drawStrip(frame, bottom - 10, "0/underflow");
  if (!all.length) plot.append(label((left + right) / 2, (top + bottom) / 2, empty, { ...CENTRED, fill: MUTED }));
  if (divider !== undefined)
    plot.append(svg("path", { d: `M${toX(divider)} ${top}V${bottom}`, stroke: MUTED, "stroke-dasharray": "3 3" }));

  // So that no line hides another: dashed ones go over solid ones, and the markers over all.
  const count = unique(chart.series.map(({ place }, i) => place ?? i)).length;
  const drawn = series.map((one) =>
    drawSeries(frame, one, { log: y.log, dodge: x.dodge, place: one.place ?? chart.series.indexOf(one), count }),
  );
  plot.append(
    drawn.map(({ band }) => band),
    [...drawn].sort((a, b) => b.isSolid - a.isSolid).map(({ line }) => line),
    drawn.map(({ marks }) => marks),
  );
  return { ...frame, canZoom: all.length > 2, read: (pixel) => readLines(series.filter(isNamed), frame, chart, pixel) };
}
