// Both stacks of a fresh model, lit by their gradients, beside the student's sketch and the inside of one layer.

const SKETCH_POINTS = 5;
const SKETCH_COLOUR = "#7fd8ff";

/** The gradients against the layers' heights, on a log axis, with the sketch. */
function profileOf(box, picture, { state, set }, stacks, values, flow) {
  const [least, most] = extent((values ?? []).filter((value) => value > 0));
  const toX = makeScale(
    { log: true, tight: true, values: [Math.min(1e-10, least), Math.max(100, most)] },
    box.left,
    box.left + box.width,
  );
  const heightOf = (share) => box.bottom - share * (box.bottom - box.top);
  const line = (points, more) =>
    svg("polyline", {
      points: points.map((point) => point.map((x) => x.toFixed(1))).join(" "),
      fill: "none",
      "stroke-width": 2,
      "stroke-linejoin": "round",
      ...more,
    });
  const measured = stacks.map(({ name, first, count }, i) => {
    const reached = flow * stacks.length - (stacks.length - 1 - i);
    const points = (values?.slice(first, first + count) ?? [])
      .map((value, layer) => [value, (layer + 0.5) / count])
      .filter(([value, share]) => value > 0 && 1 - share <= reached)
      .map(([value, share]) => [toX(value), heightOf(share)]);
    const stroke = name === "decoder" ? fire(0.8) : NIGHT.ink;
    const place = points[name === "decoder" ? 0 : Math.floor(points.length * 0.12)];
    const isRight = place?.[0] > box.left + box.width / 2;
    const caption =
      place &&
      nightLabel(place[0] + (isRight ? -12 : 14), place[1] - (name === "decoder" ? 0 : 12), name, {
        fill: stroke,
        "text-anchor": isRight ? "end" : "start",
      });
    return [line(points, { stroke }), reached >= 1 && caption];
  });
  const sketched = state.sketch.map((power, i) => [toX(10 ** power), heightOf(i / (SKETCH_POINTS - 1))]);
  const move = (i, power) => set({ sketch: state.sketch.with(i, clamp(Math.round(power * 4) / 4, -10, 2) + 0) });
  const handles = sketched.map((place, i) =>
    handle(picture, place, {
      name: `Point ${i + 1} of your sketch, from the bottom`,
      colour: SKETCH_COLOUR,
      r: 6,
      onDrag: (x) => move(i, Math.log10(toX.invert(x))),
      onStep: (right) => move(i, state.sketch[i] + right / 2),
    }),
  );
  return [
    toX.ticks.map(([value, text]) => [
      svg("path", { d: `M${toX(value)} ${box.top}V${box.bottom}`, stroke: NIGHT.slab }),
      nightLabel(toX(value), box.bottom + 20, text),
    ]),
    nightLabel(box.left + box.width / 2, box.bottom + 38, "gradient norm"),
    nightLabel(box.left + box.width / 2, box.top - 17, "your sketch of the decoder", { fill: SKETCH_COLOUR }),
    line(sketched, { stroke: SKETCH_COLOUR, "stroke-dasharray": "4 4" }),
    measured,
    handles,
  ];
}

/** Lets one choose a layer by the pointer or the keys, and marks it. */
function layerChooser(stacks, picture, { set }, chosen) {
  return stacks.map((stack, i) => {
    const pitch = (stack.bottom - stack.top) / stack.count;
    const choose = (name, layer) => set({ chosen: [Number(name === "decoder"), clamp(layer, 0, stack.count - 1)] });
    const other = (right) => stacks[clamp(i + right, 0, stacks.length - 1)].name;
    const height = Math.max(pitch, 5);
    const [x, width] = [stack.left - 3, stack.width + 6];
    return [
      chosen.stack === stack.name &&
        svg("rect", {
          x,
          width,
          y: stack.bottom - (chosen.layer + 0.5) * pitch - height / 2 - 1,
          height: height + 2,
          rx: 3,
          fill: "none",
          stroke: "#fff",
          "stroke-width": 2,
        }),
      svg("rect", {
        x,
        width,
        y: stack.top,
        height: stack.bottom - stack.top,
        fill: "transparent",
        class: "chooser",
        tabindex: 0,
        role: "button",
        "aria-label": `The ${stack.name}; the arrow keys choose a layer`,
        "data-key": stack.name,
        onclick: (event) => choose(stack.name, Math.floor((stack.bottom - picture.placeOf(event)[1]) / pitch)),
        onkeydown: onArrows((right, up) => choose(other(right), chosen.layer + up)),
      }),
    ];
  });
}

/** One layer's sublayers from the bottom up, each part with its gradient. */
function insidePicture(width, scheme, chosen, hasCross, probe) {
  const here = ({ stack, layer }) => stack === chosen.stack && layer === chosen.layer;
  const row = probe?.layers.find(here);
  const peak = peakOf(probe?.layers.map(({ grad_norm }) => grad_norm) ?? []);
  const cross = probe?.sublayers.find((part) => here(part) && part.sublayer === "encoder_attn");
  const sublayers = [
    ["feed-forward", { FFN: row?.ffn_grad_norm }],
    hasCross && ["cross-attention", { "Q, K, V and O": cross?.grad_norm }],
    ["self-attention", { Q: row?.query_grad_norm, K: row?.key_grad_norm, V: row?.value_grad_norm }],
  ].filter(Boolean);
  const height = 460;
  const drawing = newPicture(width, height, `Inside ${chosen.stack} layer ${chosen.layer}`);
  const [stream, left, right, pitch] = [30, 58, width - 12, (height - 64) / sublayers.length];
  const wire = (d) => svg("path", { d, stroke: NIGHT.wire, "stroke-width": 2, fill: "none" });
  const node = (x, y, text) => [
    svg("rect", {
      x: x - 4.5 * text.length - 6,
      y: y - 10,
      width: 9 * text.length + 12,
      height: 20,
      rx: 10,
      fill: NIGHT.slab,
      stroke: NIGHT.wire,
    }),
    nightLabel(x, y + 4, text, { fill: NIGHT.ink }),
  ];
  drawing.append(
    nightPanel(width, height),
    nightLabel(width / 2, 24, `Inside ${chosen.stack} layer ${chosen.layer}`, {
      fill: NIGHT.ink,
      "font-size": 14,
      "font-weight": "bold",
    }),
    wire(`M${stream} 40V${height - 12}`),
  );
  for (const [i, [name, parts]] of sublayers.entries()) {
    const y = 48 + (i + 0.5) * pitch + 8;
    const each = (right - left) / Object.keys(parts).length;
    const middle = (left + right) / 2;
    drawing.append(
      wire(`M${stream} ${y + 46}H${middle}V${y - 40}H${stream}`),
      node(stream, y - 40, "+"),
      scheme === "prenorm" ? node((stream + middle) / 2, y + 46, "LN") : node(stream, y - 63, "LN"),
      scheme === "deepnorm" && node(stream, y + 4, "×α"),
      nightLabel(middle, y - 46, name),
      Object.entries(parts).map(([part, value], at) => {
        const brightness = brightnessOf(value, peak);
        const [x, fill] = [left + (at + 0.5) * each, brightness > 0.6 ? NIGHT.panel : NIGHT.ink];
        return [
          svg("rect", {
            x: x - each / 2 + 1,
            y: y - 20,
            width: each - 2,
            height: 46,
            rx: 6,
            fill: brightness ? fire(brightness) : NIGHT.slab,
          }),
          nightLabel(x, y - 1, part, { fill, "font-size": 14, "font-weight": "bold" }),
          nightLabel(x, y + 17, value === undefined ? "?" : showNumber(Number(value?.toPrecision(2))), { fill }),
        ];
      }),
    );
  }
  return { picture: drawing };
}

SCREENS.tower = {
  play: "▶ Send it down",
  replays: true,
  controls: {
    scheme: schemePicker("postnorm"),
    layers: slider("Layers", [6, 12, 25, 50, 100, 250, 500], 50),
    cross: oneOf("Cross-attention", { on: "On", cut: "Cut" }),
    sketch: unseen([-4, -4, -4, -4, -4], numbersWithin(SKETCH_POINTS, -10, 2)),
    chosen: unseen([1, 499], (pair) => numbersWithin(2, 0, 499)(pair) && pair.every(Number.isInteger)),
  },
  commands: ({ scheme, layers, cross }) => [
    ["probe", { scheme, layers, ...(cross === "cut" && { "encoder-layers": 0 }) }],
  ],

  open(lab) {
    const { state } = lab;
    let [probe, flow, stopFlow] = [undefined, 1, () => {}];
    const isCut = () => state.cross === "cut";
    const chosen = () => ({
      stack: state.chosen[0] || isCut() ? "decoder" : "encoder",
      layer: Math.min(state.chosen[1], state.layers - 1),
    });
    const towers = new Picture((width) => {
      const values = probe?.layers.map(({ grad_norm }) => grad_norm);
      const encoder = isCut() ? 0 : state.layers;
      const box = { left: 16, width: width * 0.38, top: 40, bottom: 412 };
      const { shapes, stacks } = stacksOf(box, { encoder, count: encoder + state.layers }, values, flow);
      const plot = { ...box, left: box.width + 44, width: width - box.width - 66 };
      const picture = newPicture(width, 460, "The stacks, lit by their gradients");
      picture.append(
        nightPanel(width, 460),
        shapes,
        layerChooser(stacks, towers, lab, chosen()),
        profileOf(plot, towers, lab, stacks, values, flow),
      );
      return { picture };
    });
    const inside = new Picture((width) =>
      insidePicture(width, state.scheme, chosen(), chosen().stack === "decoder" && !isCut(), probe),
    );
    const sendDown = () => {
      stopFlow();
      stopFlow = animate(2, (share) => {
        flow = share;
        towers.redraw();
      });
    };
    const hint = element("p", { class: "hint" });
    const reading = element("p", { class: "reading" });
    const draw = () => {
      hint.textContent = probe
        ? "Click a layer to look inside it."
        : "Drag the blue points to sketch the decoder's gradient.";
      towers.redraw();
      inside.redraw();
    };
    const run = async (signal) => {
      probe = undefined;
      reading.textContent = "";
      probe = await runCommand(...this.commands(state)[0], { signal, onEvent: lab.onEvent });
      const ends = unique(probe.layers.map(({ stack }) => stack)).map((name) => {
        const stack = probe.layers.filter((row) => row.stack === name).map(({ grad_norm }) => showNorm(grad_norm));
        return `The ${name}'s gradient goes from ${stack.at(-1)} at the top to ${stack[0]} at the bottom.`;
      });
      reading.textContent = ends.reverse().join(" ");
      lab.record(
        `${reading.textContent} My sketch, from the top: ${state.sketch
          .toReversed()
          .map((power) => showNumber(10 ** power))
          .join(", ")}.`,
      );
      sendDown();
    };

    return {
      stage: [hint, html("div", { class: "duo" }, towers.node, inside.node), fireKey(), reading],
      draw,
      run,
      close: () => stopFlow(),
    };
  },
};
