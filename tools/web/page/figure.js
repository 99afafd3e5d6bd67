// A chart in a page: its values under the pointer or the arrow keys, lines to hide, a zoom, and a button that saves it.

const tooltip = element("div", { id: "tooltip", role: "status", hidden: true });

function showTooltip(text, x, y) {
  document.body.append(tooltip);
  tooltip.hidden = !text;
  tooltip.textContent = text || "";
  tooltip.style.left = `${Math.max(4, Math.min(x + 14, innerWidth - tooltip.offsetWidth - 20))}px`;
  tooltip.style.top = `${Math.min(y + 14, innerHeight - tooltip.offsetHeight - 4)}px`;
}

/** A thin line over the plot, or a band while a zoom is dragged. */
function markPlot(picture, mark, from, to = from) {
  const { left, right, top, bottom } = picture.drawn;
  const [low, high] = extent([from, to].map((x) => clamp(x, left, right)));
  const box = { left: low, top, width: high - low + 1, height: bottom - top };
  for (const [side, units] of Object.entries(box)) mark.style[side] = `${units * picture.scale}px`;
  mark.hidden = false;
}

function addReading(picture, mark) {
  let cursor = [0.5, 0.5]; // as shares of the plot
  const readAt = (x, y) => {
    const box = picture.node.getBoundingClientRect();
    showTooltip(picture.drawn.read(x, y), box.left + x * picture.scale, box.top + y * picture.scale);
    markPlot(picture, mark, x);
  };
  const stop = () => {
    tooltip.hidden = mark.hidden = true;
  };
  const follow = (event) => {
    const [x, y] = picture.placeOf(event);
    if (y >= picture.drawn?.top) readAt(x, y);
    else stop();
  };
  const onkeydown = onArrows((...steps) => {
    const { left, right, top, bottom } = picture.drawn;
    cursor = cursor.map((share, i) => clamp(share + steps[i] / 40, 0, 1));
    readAt(left + cursor[0] * (right - left), bottom - cursor[1] * (bottom - top));
  });
  Object.assign(picture.node, {
    onpointermove: follow,
    onpointerdown: follow,
    onpointerleave: stop,
    onblur: stop,
    onkeydown,
  });
}

/** By dragging with a mouse, or by the buttons that this returns. */
function addZoom(picture, mark, view) {
  const zoomTo = (from, span) => {
    const shown = clamp(span, 1e-3, 1);
    const start = clamp(from, 0, 1 - shown);
    view.zoom = shown < 1 ? [start, start + shown] : undefined;
    picture.redraw();
  };
  // Both ends are shares of what is in view.
  const zoomWithin = (from, to) => {
    const [low, high] = view.zoom ?? [0, 1];
    zoomTo(low + from * (high - low), (to - from) * (high - low));
  };
  picture.node.addEventListener("pointerdown", (down) => {
    const [start, y] = picture.placeOf(down);
    const { canZoom, left, right, top } = picture.drawn ?? {};
    if (!canZoom || y < top || down.pointerType === "touch" || down.button !== 0 || down.defaultPrevented) return;
    let end = start;
    const move = (x) => {
      end = x;
      markPlot(picture, mark, start, end);
    };
    picture.drag(down, move, () => {
      mark.hidden = true;
      const shares = extent([start, end].map((x) => clamp((x - left) / (right - left), 0, 1)));
      if (shares[1] - shares[0] > 0.02) zoomWithin(...shares);
    });
  });
  const tool = (text, name, onclick, only) => button(text, onclick, { "aria-label": name, title: name, class: only });
  return [
    tool("+", "Zoom in", () => zoomWithin(0.25, 0.75), "zoomable"),
    tool("−", "Zoom out", () => zoomWithin(-0.5, 1.5), "zoomable"),
    tool("←", "Move left", () => zoomWithin(-0.5, 0.5), "zoomed"),
    tool("→", "Move right", () => zoomWithin(0.5, 1.5), "zoomed"),
    tool("All", "Show all", () => zoomTo(0, 1), "zoomed"),
  ];
}

/** Returns the figure's `node`, and its `picture` to draw again. */
function mountFigure({ name, howToRead, draw }) {
  const view = { hidden: new Set(), zoom: undefined };
  const onToggle = (line) => {
    if (!view.hidden.delete(line)) view.hidden.add(line);
    picture.redraw();
  };
  const picture = new Picture(
    (width) => {
      const drawn = draw({ ...view, width, onToggle });
      node.classList.toggle("can-zoom", drawn.canZoom);
      node.classList.toggle("is-zoomed", Boolean(view.zoom));
      return drawn;
    },
    { tabindex: 0, "aria-description": "The arrow keys read its values." },
  );
  const mark = element("div", { class: "mark", hidden: true });
  addReading(picture, mark);
  const save = () => {
    const drawn = draw({ ...view, width: SAVED_WIDTH });
    download(`${name.replace(/[^\w+.-]+/g, "-")}.svg`, "image/svg+xml", toXml(drawn.picture));
  };
  const tools = html(
    "span",
    { class: "tools" },
    addZoom(picture, mark, view),
    button("Save SVG", save, { title: name }),
  );
  const caption = html("figcaption", {}, tools, howToRead, html("code", { class: "name" }, name));
  const node = element("figure", { "data-name": name }, picture.node, mark, caption);
  return { node, picture };
}
