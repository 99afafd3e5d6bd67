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
function viridis(brightness) {
  const at = (0.1 + 0.9 * Math.max(0, Math.min(1, brightness))) * (VIRIDIS.length - 1);
  const i = Math.min(Math.floor(at), VIRIDIS.length - 2);
  return VIRIDIS[i].map((channel, c) => channel + (VIRIDIS[i + 1][c] - channel) * (at - i));
}

/** A colour scale over low..high, which is dark at its `worse` end. */
function colourScale(low, high, { log, worse }) {
  if (!(high > low)) [low, high] = low > 0 && low < Infinity ? [low / 2, low * 2] : [0.1, 10];
  const share = (value) => (log ? Math.log(value / low) / Math.log(high / low) : (value - low) / (high - low));
  const brightness = (part) => (worse === "low" ? part : 1 - part);
  const colour = (value) =>
    log && value === 0 ? UNDERFLOW_COLOUR : Number.isFinite(value) ? viridis(brightness(share(value))) : NAN_COLOUR;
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

/** The cells as one small image, a pixel each, since a deep run has far too many for a shape each. */
function cellImage(columns, allRows, valueAt, scale) {
  const rows = Math.min(allRows, 4096); // browsers limit a canvas's height, and no screen shows more
  const canvas = html("canvas", { width: columns, height: rows });
  const context = canvas.getContext("2d", { willReadFrequently: true });
  const image = context.createImageData(columns, rows);
  for (let row = 0, at = 0; row < rows; row++) {
    for (let column = 0; column < columns; column++, at += 4) {
      image.data.set(scale.colour(valueAt(column, Math.floor(((rows - 0.5 - row) * allRows) / rows))), at);
      image.data[at + 3] = 255;
    }
  }
  context.putImageData(image, 0, 0);
  return canvas.toDataURL();
}

/** Ticks for an axis of named cells. */
const cellTicks = (names) => (count) =>
  names.map((name, i) => [i, String(name)]).filter(([i]) => i % Math.ceil(names.length / count) === 0);

/** x and y are {name, count, ticks}. cellText, if given, writes in each cell; an undefined value leaves it empty. */
function heatMap({ width, title, setup, x, y, valueAt, scale, hover, cellText, divider, legend = [], height }) {
  const span = (axis) => ({ ...axis, values: [-0.5, axis.count - 0.5], tight: true });
  const frame = makeFrame({
    width,
    title,
    setup,
    legend,
    x: span(x),
    y: span(y),
    rightMargin: 72,
    grid: false,
    height,
  });
  const { picture, toX, toY, left, right, top, bottom } = frame;
  const [cellWidth, cellHeight] = [(right - left) / x.count, (bottom - top) / y.count];
  if (!cellText) {
    picture.append(
      svg("image", {
        href: cellImage(x.count, y.count, valueAt, scale),
        x: left,
        y: top,
        width: right - left,
        height: bottom - top,
        preserveAspectRatio: "none",
        style: "image-rendering:pixelated",
        "image-rendering": "optimizeSpeed",
      }),
    );
  }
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
  onHover(picture, (px, py) => {
    const [column, row] = [Math.round(toX.invert(px)), Math.round(toY.invert(py))];
    return column >= 0 && column < x.count && row >= 0 && row < y.count ? hover(column, row) : "";
  });
  return picture;
}
