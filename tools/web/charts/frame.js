// The frame that every chart has: a title, its set-up, a legend and two labelled axes.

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

/** An entry of the legend. In a page, one that names a line is a button that hides it. */
function legendEntry(entry, lines, x, y, { hidden, onToggle }) {
  const isHidden = hidden?.has(entry.label);
  const toggle = () => onToggle(entry.label);
  const button = onToggle &&
    entry.points && {
      role: "button",
      tabindex: 0,
      "aria-pressed": String(!isHidden),
      "data-key": entry.label,
      onclick: toggle,
      onkeydown: (event) => {
        if (event.key !== "Enter" && event.key !== " ") return;
        event.preventDefault();
        toggle();
      },
    };
  return svg(
    "g",
    { class: "key", opacity: isHidden && 0.35, ...button },
    svg("rect", { x: x - 2, y: y - 16, width: 44 + 6.4 * lines[0].length, height: 4 + 15 * lines.length, fill: PAPER }),
    legendKey(entry, x, y - 6),
    lines.map((line, i) => label(x + 37, y - 2 + 15 * i, line)),
  );
}

/** Returns the title, the set-up and the legend, and the y below them. */
function drawHeading({ width, title, setup = "", legend = [], ...view }) {
  const parts = [];
  let y = 2;
  for (const line of wrap(title, (width - 8) / 8.2)) {
    y += 19;
    parts.push(label(4, y - 3, line, { "font-size": 15, "font-weight": "bold", class: "title" }));
  }
  for (const line of setup ? wrap(setup, (width - 8) / 6.4) : []) {
    y += 17;
    parts.push(label(4, y - 2, line, { fill: MUTED, class: "setup" }));
  }
  y += 4;
  let x = Infinity;
  for (const entry of legend) {
    const needed = 58 + 6.4 * entry.label.length;
    if (x + needed > width) [x, y] = [4, y + 20];
    const lines = wrap(entry.label, (width - 46) / 6.6);
    parts.push(legendEntry(entry, lines, x, y, view));
    [x, y] = [x + needed, y + 15 * (lines.length - 1)];
  }
  return [parts, y + 12];
}

/**
 * Returns the picture, its scales, the edges of its plot, and `plot`, which clips what is added to it. `above` and
 * `below` reserve strips off the y scale. y.valuesFor(toX), if there is one, gives the values that the zoom leaves.
 */
function makeFrame(chart) {
  const {
    width,
    title,
    x,
    y,
    zoom,
    above = 0,
    below = 0,
    rightMargin = 14,
    leftMargin = 68,
    height = 270,
    grid = true,
  } = chart;
  const [heading, top] = drawHeading(chart);
  const [left, right, bottom] = [leftMargin, width - rightMargin, top + height];
  const picture = newPicture(width, bottom + 48, title);
  picture.append(svg("rect", { width: "100%", height: "100%", fill: PAPER }), heading);
  const inset = x.dodge ? 12 : 0;
  const toX = makeScale(x, left + inset, right - inset, zoom);
  const toY = makeScale({ ...y, values: y.valuesFor?.(toX) ?? y.values }, bottom - below, top + above);
  const rule = (d, stroke) => svg("path", { d, stroke, fill: "none" });
  for (const [value, text] of toX.ticks)
    picture.append(
      rule(`M${toX(value)} ${bottom}v4`, MUTED),
      label(toX(value), bottom + 18, text, { ...CENTRED, fill: MUTED }),
    );
  for (const [value, text] of toY.ticks) {
    picture.append(
      rule(`M${left - 4} ${toY(value)}H${grid ? right : left}`, grid ? GRID : MUTED),
      label(left - 7, toY(value) + 4, text, { "text-anchor": "end", fill: MUTED }),
    );
  }
  const box = { x: left, y: top - 6, width: right - left, height: height + 12 };
  const plot = svg("svg", { ...box, viewBox: Object.values(box).join(" "), overflow: "hidden" });
  const axis = { ...CENTRED, class: "axis" };
  picture.append(
    rule(`M${left} ${bottom}H${right}`, MUTED),
    label(Math.min((left + right) / 2, width - 3.3 * x.name.length), bottom + 40, x.name, axis),
    label(0, 0, y.name, { ...axis, transform: `translate(13 ${(top + bottom) / 2}) rotate(-90)` }),
    plot,
  );
  return { picture, plot, toX, toY, left, right, top, bottom };
}
