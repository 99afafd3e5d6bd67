// Heat maps, on the viridis scale, which is even in lightness and so readable with any colour vision.
// In every map, darker is worse.

const VIRIDIS = [
  [68, 1, 84],
  [71, 45, 123],
  [59, 82, 139],
  [44, 114, 142],
  [33, 145, 140],
  [40, 174, 128],
  [94, 201, 98],
  [173, 220, 48],
  [253, 231, 37],
];
const UNDERFLOW_COLOUR = [200, 200, 200];
const NAN_COLOUR = [0, 0, 0];

/** Its darkest tenth is left out, to keep it apart from black. */
const viridis = (brightness) => blend(VIRIDIS, 0.1 + 0.9 * clamp(brightness, 0, 1));

/** A colour scale over low..high, which is dark at its `worse` end. */
function colourScale(low, high, { log, worse }) {
  if (!(high > low)) [low, high] = low > 0 && low < Infinity ? [low / 2, low * 2] : [0.1, 10];
  const share = (value) => (log ? Math.log(value / low) / Math.log(high / low) : (value - low) / (high - low));
  const brightness = (part) => (worse === "low" ? part : 1 - part);
  const colour = (value) =>
    log && value === 0
      ? UNDERFLOW_COLOUR
      : Number.isFinite(value)
        ? viridis(Math.round(brightness(share(value)) * 64) / 64)
        : NAN_COLOUR;
  return { share, brightness, colour, ticks: log ? logTicks(low, high, 6) : linearTicks(low, high, 5) };
}

function drawColourBar({ picture, right, top, bottom }, scale) {
  const slices = 48;
  const height = (bottom - top) / slices;
  for (let i = 0; i < slices; i++) {
    picture.append(
      svg("rect", {
        x: right + 8,
        y: bottom - (i + 1) * height,
        width: 12,
        height: height + 0.6,
        fill: css(viridis(scale.brightness(i / (slices - 1)))),
      }),
    );
  }
  for (const [value, text] of scale.ticks)
    picture.append(
      label(right + 24, bottom - scale.share(value) * (bottom - top) + 4, text, { "font-size": 12, class: "colour" }),
    );
}

/** A path for each colour, and a row for each pixel at most, since a deep run has far too many cells for a shape each. */
function cellPaths({ toX, top, bottom }, x, y, valueAt, scale) {
  const rows = Math.min(y.count, bottom - top);
  const height = (bottom - top) / rows;
  const paths = new Map();
  for (let row = 0; row < rows; row++) {
    const cell = Math.floor(((row + 0.5) * y.count) / rows);
    const colourAt = (column) =>
      valueAt(column, cell) === undefined ? "none" : css(scale.colour(valueAt(column, cell)));
    for (let first = 0, end = 1; first < x.count; first = end++) {
      const colour = colourAt(first);
      while (end < x.count && (valueAt(end, cell) === valueAt(end - 1, cell) || colourAt(end) === colour)) end++;
      const [from, to] = [first, end].map((column) => toX(column - 0.5).toFixed(1));
      const [low, high] = [row, row + 1].map((at) => (bottom - at * height).toFixed(1));
      paths.set(colour, `${paths.get(colour) ?? ""}M${from} ${low}H${to}V${high}H${from}z`);
    }
  }
  return [...paths].map(([fill, d]) => svg("path", { d, fill, "shape-rendering": "crispEdges" }));
}

/** Ticks for an axis of named cells. */
const cellTicks = (names) => (count) =>
  names.map((name, i) => [i, String(name)]).filter(([i]) => i % Math.ceil(names.length / count) === 0);

/** x and y are {name, count, ticks}. cellText, if given, writes in each cell. An undefined value leaves its cell empty. */
function heatMap({ x, y, valueAt, scale, hover, cellText, divider, ...chart }) {
  const span = (axis) => ({ ...axis, values: [-0.5, axis.count - 0.5], tight: true });
  const frame = makeFrame({ ...chart, x: span(x), y: span(y), rightMargin: 62, grid: false });
  const { picture, toX, toY, left, right, top, bottom } = frame;
  const [cellWidth, cellHeight] = [(right - left) / x.count, (bottom - top) / y.count];
  if (!cellText) frame.plot.append(cellPaths(frame, x, y, valueAt, scale));
  for (let i = 0; cellText && i < x.count * y.count; i++) {
    const [column, row] = [i % x.count, Math.floor(i / x.count)];
    const value = valueAt(column, row);
    if (value === undefined) continue;
    const ink = Number.isFinite(value) && (value === 0 || scale.brightness(scale.share(value)) > 0.5) ? "#000" : "#fff";
    picture.append(
      svg("rect", {
        x: toX(column - 0.5) + 1,
        y: toY(row + 0.5) + 1,
        width: cellWidth - 2,
        height: cellHeight - 2,
        fill: css(scale.colour(value)),
      }),
    );
    for (const [line, text] of cellText(column, row).entries())
      picture.append(
        label(toX(column), toY(row) - 3 + 15 * line, text, {
          "text-anchor": "middle",
          fill: ink,
          "font-size": Math.min(13, cellWidth / 5.5),
        }),
      );
  }
  if (divider !== undefined)
    picture.append(svg("path", { d: `M${left} ${toY(divider)}H${right}`, stroke: "#fff", "stroke-width": 2 }));
  drawColourBar(frame, scale);
  const read = (px, py) => {
    const [column, row] = [Math.round(toX.invert(px)), Math.round(toY.invert(py))];
    return column >= 0 && column < x.count && row >= 0 && row < y.count ? hover(column, row) : "";
  };
  return { ...frame, canZoom: !cellText, read };
}
