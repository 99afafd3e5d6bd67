// The tokens of one sentence, layer by layer, as `probe --show-tokens` gives them.

const tokenColour = (token, count) => `oklch(0.8 0.15 ${(330 * token) / count + 20})`;

/** The stack from left to right, with the layer that is shown. */
function layerStrip(box, count, shown) {
  const pitch = box.width / count;
  return Array.from({ length: count }, (_, layer) => {
    const grown = layer === shown ? 4 : 0;
    const fill = layer === shown ? NIGHT.ink : layer < shown ? NIGHT.wire : NIGHT.slab;
    return svg("rect", {
      x: box.left + layer * pitch,
      y: box.top - grown,
      width: pitch * 0.75,
      height: 12 + 2 * grown,
      rx: 1.5,
      fill,
    });
  });
}

/** Each token is a point, with a trail from the layers before. All layers have one scale. */
function pointsPicture(width, { layer, layers }, views) {
  const height = 340;
  const drawing = newPicture(width, height, `The tokens after layer ${layer}`);
  drawing.append(
    nightPanel(width, height),
    nightLabel(width / 2, 24, `The tokens after layer ${layer}`, {
      fill: NIGHT.ink,
      "font-size": 14,
      "font-weight": "bold",
    }),
    layerStrip({ left: 16, width: width - 32, top: height - 28 }, layers, layer),
  );
  if (!views) {
    drawing.append(nightLabel(width / 2, height / 2, "?", { "font-size": 40 }));
    return { picture: drawing };
  }
  const reach = peakOf(views.flatMap(({ points }) => points.flat().map(Math.abs)));
  const unit = (Math.min(width, height - 60) / 2 - 16) / reach;
  const at = (view, token) => [width / 2 + unit * view.points[token][0], height / 2 - unit * view.points[token][1]];
  const tokens = views[0].points.map((_, token) => ({ token, colour: tokenColour(token, views[0].points.length) }));
  const trail = views.slice(0, layer + 1);
  drawing.append(
    tokens.map(({ token, colour }) =>
      svg("polyline", {
        points: trail.map((view) => at(view, token)).join(" "),
        fill: "none",
        stroke: colour,
        opacity: 0.3,
        "stroke-width": 1.5,
        "stroke-linejoin": "round",
      }),
    ),
    tokens.map(({ token, colour }) => {
      const [cx, cy] = at(views[layer], token);
      return [
        svg("circle", { cx, cy, r: 10, fill: colour, stroke: NIGHT.panel }),
        nightLabel(cx, cy + 4, token + 1, { fill: NIGHT.panel, "font-weight": "bold" }),
      ];
    }),
  );
  return { picture: drawing };
}

/** A square of tokens against tokens, from blank at 0 to full at 1. */
function matrixPicture(width, title, note, rows, colour, shade) {
  const side = Math.min(width - 24, 250);
  const drawing = newPicture(width, side + 90, title);
  const [left, top, count] = [(width - side + 14) / 2, 44, rows?.length ?? 12];
  const cell = side / count;
  drawing.append(
    label(width / 2, 24, title, { ...CENTRED, "font-size": 14, "font-weight": "bold" }),
    svg("rect", { x: left, y: top, width: side, height: side, fill: "none", stroke: GRID }),
    wrap(note, width / 6.2).map((line, i) =>
      label(width / 2, top + side + 20 + 15 * i, line, { ...CENTRED, fill: MUTED, "font-size": 12 }),
    ),
    rows?.map((row, i) => [
      svg("circle", { cx: left - 7, cy: top + (i + 0.5) * cell, r: 3.5, fill: tokenColour(i, count) }),
      svg("circle", { cx: left + (i + 0.5) * cell, cy: top - 7, r: 3.5, fill: tokenColour(i, count) }),
      row.map((value, j) => {
        const square = { x: left + j * cell + 0.5, y: top + i * cell + 0.5, width: cell - 1, height: cell - 1, rx: 2 };
        return svg(
          "rect",
          { ...square, fill: colour, opacity: shade(value) },
          svg("title", {}, `tokens ${i + 1} and ${j + 1}: ${showNumber(value)}`),
        );
      }),
    ]),
  );
  return { picture: drawing };
}

SCREENS.collapse = {
  controls: {
    scheme: schemePicker("postnorm"),
    layers: slider("Layers", [10, 20, 50, 100], 20),
    layer: slider("After layer", ({ layers }) => stepsOf(0, layers - 1, 1), 0),
  },
  commands: ({ scheme, layers }) => [
    ["probe", { scheme, "encoder-layers": layers, "decoder-layers": 0, "show-tokens": true }],
  ],

  open({ state, set, onEvent, record }) {
    let [probe, timer] = [undefined, 0];
    const view = () => probe?.tokens[state.layer];
    const pictures = [
      new Picture((width) => pointsPicture(width, state, probe?.tokens)),
      new Picture((width) =>
        matrixPicture(
          width,
          "Their cosines",
          "Full is 1: the same direction",
          view()?.cosines,
          "var(--red)",
          (cosine) => clamp(cosine, 0, 1) ** 2,
        ),
      ),
      new Picture((width) =>
        matrixPicture(
          width,
          "Attention",
          "Where each row's token looks, in one head",
          view()?.attention,
          "var(--blue)",
          Math.sqrt,
        ),
      ),
    ];
    const chart = mountFigure({
      name: "similarity",
      howToRead: "The mean cosine between two tokens, over 8 sentences. The pictures show the first of them.",
      draw: (shown) => {
        const points = probe?.layers.map((row) => [row.layer, row.token_similarity]) ?? [];
        const now = probe && `After layer ${state.layer} the similarity is ${points[state.layer][1].toFixed(4)}`;
        const series = [
          {
            ...styleOf(state.scheme),
            marker: undefined,
            dash: "",
            label: SCHEME_NAMES[state.scheme],
            points,
            rings: probe && [[...points[state.layer], "circle"]],
          },
        ];
        const x = { name: "layer", whole: true, values: [0, state.layers - 1], show: (layer) => `layer ${layer}` };
        const y = { ...QUANTITIES.token_similarity, name: "similarity" };
        return lineChart({
          ...shown,
          title: now ?? "How alike the tokens are",
          height: 110,
          x,
          y,
          series,
          legend: [],
          empty: "Nothing has run yet",
        });
      },
    });
    const stop = () => clearInterval(timer);
    const play = button(
      "▶ Go through the layers",
      () => {
        stop();
        set({ layer: 0 });
        timer = setInterval(
          () => (state.layer < state.layers - 1 ? set({ layer: state.layer + 1 }) : stop()),
          6000 / state.layers,
        );
      },
      { class: "play" },
    );
    const draw = () => {
      if (state.layer >= state.layers) return set({ layer: state.layers - 1 });
      play.disabled = !probe;
      for (const picture of [...pictures, chart.picture]) picture.redraw();
    };
    const run = async (signal) => {
      stop();
      probe = undefined;
      probe = await runCommand(...this.commands(state)[0], { signal, onEvent });
      const first = probe.layers.findIndex((row) => row.token_similarity > 0.99);
      const end = `ends at ${probe.layers.at(-1).token_similarity.toFixed(4)}`;
      record(
        first < 0
          ? `The similarity stays below 0.99, and ${end}.`
          : `The similarity passes 0.99 after layer ${first}, and ${end}.`,
      );
    };
    const trio = html(
      "div",
      { class: "trio" },
      pictures.map(({ node }) => node),
    );
    return { stage: [trio, html("p", { class: "hint" }, play), chart.node], draw, run, close: stop };
  },
};
