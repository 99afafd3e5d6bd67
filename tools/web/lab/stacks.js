// The transformer as a picture: a tower of layers for each stack, each lit by its gradient.

const NIGHT = { panel: "#11131f", slab: "#252a3f", wire: "#566088", ink: "#e8eaf5", muted: "#9aa2c0" };
const FIRE = [
  [60, 30, 90],
  [150, 40, 110],
  [230, 90, 70],
  [255, 170, 60],
  [255, 240, 170],
];
const LIT_DECADES = 6;

/** From 1 for the largest gradient to 0 for a millionth of it. */
const brightnessOf = (value, peak) => (value > 0 ? clamp(1 + Math.log10(value / peak) / LIT_DECADES, 0, 1) : 0);
const fire = (brightness) => css(blend(FIRE, brightness));
const peakOf = (values) => extent(values.filter(Number.isFinite))[1];
const nightLabel = (x, y, text, more = {}) =>
  label(x, y, text, { ...CENTRED, "font-size": 12, fill: NIGHT.muted, ...more });
const nightPanel = (width, height) => svg("rect", { width, height, rx: 10, fill: NIGHT.panel });

/** A stack in a `box`, with layer 0 at the bottom. The top `reached` share of it is lit, if there are `values`. */
function towerOf({ left, width, top, bottom }, count, values, peak, reached = 1) {
  const bands = Math.min(count, Math.floor((bottom - top) / 2));
  const pitch = (bottom - top) / bands;
  const gap = pitch >= 4.5 ? Math.min(3, pitch / 4) : -0.4;
  return Array.from({ length: bands }, (_, band) => {
    const value = values?.[Math.floor(((band + 0.5) * count) / bands)];
    const brightness = 1 - (band + 0.5) / bands <= reached ? brightnessOf(value, peak) : 0;
    const slab = {
      y: bottom - (band + 1) * pitch + gap / 2,
      height: pitch - gap,
      rx: gap > 0 && Math.min(3, pitch / 4),
    };
    const lit = width * (0.08 + 0.92 * brightness);
    return [
      svg("rect", { ...slab, x: left, width, fill: NIGHT.slab }),
      brightness > 0 && svg("rect", { ...slab, x: left + (width - lit) / 2, width: lit, fill: fire(brightness) }),
    ];
  });
}

/** From the encoder's top to the cross-attention of some of the decoder's layers. */
function crossWires(encoder, decoder, count) {
  const [from, bus] = [encoder.left + encoder.width / 2, (encoder.left + encoder.width + decoder.left) / 2];
  const shown = Math.min(count, 12);
  const ys = Array.from(
    { length: shown },
    (_, i) => decoder.top + ((i + 0.5) * (decoder.bottom - decoder.top)) / shown,
  );
  const d = `M${from} ${encoder.top}v-4q0-5 5-5H${bus - 5}q5 0 5 5V${ys.at(-1)}${ys.map((y) => `M${bus} ${y}H${decoder.left}`).join("")}`;
  return svg("path", { d, stroke: NIGHT.wire, "stroke-width": 1.3, fill: "none" });
}

/**
 * The stacks of {encoder, count} layers within a box. `flow` goes from 0 to 1 as the gradient travels from the loss down
 * the decoder, and then down the encoder. Returns the shapes, and each stack's {name, first, count} with its box.
 */
function stacksOf(box, { encoder, count }, values, flow = 1) {
  const parts = [
    { name: "encoder", first: 0, count: encoder },
    { name: "decoder", first: encoder, count: count - encoder },
  ].filter((stack) => stack.count > 0);
  const width = box.width * (parts.length === 2 ? 0.4 : 0.5);
  const lefts = parts.length === 2 ? [box.left, box.left + box.width - width] : [box.left + width / 2];
  const stacks = parts.map((stack, i) => ({ ...stack, ...box, left: lefts[i], width }));
  const peak = peakOf(values ?? []);
  const last = stacks.at(-1).left + width / 2;
  const shapes = [
    stacks.length === 2 && crossWires(...stacks, count - encoder),
    stacks.map((stack, i) => [
      towerOf(stack, stack.count, values?.slice(stack.first), peak, flow * stacks.length - (stacks.length - 1 - i)),
      nightLabel(stack.left + width / 2, box.bottom + 16, box.width < 120 ? stack.name.slice(0, 3) : stack.name),
    ]),
    nightLabel(last, box.top - 15, "loss", { fill: NIGHT.ink }),
    svg("path", { d: `M${last - 5} ${box.top - 10}h10l-5 7z`, fill: values ? fire(1) : NIGHT.wire }),
  ];
  return { shapes, stacks };
}

/** The stacks alone on a panel. */
function smallStacks(width, height, layers, values) {
  const picture = newPicture(width, height, "The model's layers, lit by their gradients");
  const inner = Math.min(width - 20, Math.max(190, width * 0.4));
  const box = { left: (width - inner) / 2, width: inner, top: 34, bottom: height - 26 };
  picture.append(nightPanel(width, height), stacksOf(box, layers, values).shapes);
  return { picture };
}

const fireKey = () =>
  html(
    "p",
    { class: "fire-key" },
    html("span", {}, "A layer's gradient:"),
    html(
      "span",
      {},
      "a millionth",
      html("i", { style: `background:linear-gradient(to right,${FIRE.map(css)})` }),
      "the model's largest",
    ),
  );

/** Calls show(share) from 0 to 1, or just once for someone who wants no motion. Returns a function that stops it. */
function animate(seconds, show) {
  const start = performance.now();
  const isStill = matchMedia("(prefers-reduced-motion: reduce)").matches;
  let frame = 0;
  const next = () => {
    const share = isStill ? 1 : Math.min(1, (performance.now() - start) / 1000 / seconds);
    show(share);
    if (share < 1) frame = requestAnimationFrame(next);
  };
  next();
  return () => cancelAnimationFrame(frame);
}

/** A point to drag, or to move with the arrow keys. */
function handle(picture, [cx, cy], { name, colour, onDrag, onStep, r = 8 }) {
  const attributes = {
    class: "handle",
    tabindex: 0,
    role: "button",
    "aria-label": `${name}; the arrow keys move it`,
    "data-key": name,
  };
  return svg(
    "g",
    { ...attributes, onpointerdown: (down) => picture.drag(down, onDrag), onkeydown: onArrows(onStep) },
    svg("circle", { cx, cy, r: 20, fill: "transparent" }),
    svg("circle", { cx, cy, r, fill: colour, "fill-opacity": 0.3, stroke: colour, "stroke-width": 2 }),
  );
}
