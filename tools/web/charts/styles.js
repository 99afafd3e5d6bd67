// Which colour, dash and marker a line has. Each of the three tells it from the others, for any colour vision.

// The first six belong to the schemes below, on every page that shows them.
const COLOURS = ["red", "blue", "green", "pink", "amber", "sky", "ink"].map((name) => `var(--${name})`);
const SCHEMES_IN_COLOUR = ["postnorm", "prenorm", "deepnorm", "prenorm-scaled", "deepnorm-adam", "completep"];
const DASHES = ["", "9 4", "2.5 3", "12 4 2 4", "5 5", "14 7", "7 2 2 2 2 2"];
const MARKERS = [
  "m-4.5 0a4.5 4.5 0 1 0 9 0a4.5 4.5 0 1 0-9 0",
  "m-4-4h8v8h-8z",
  "m0-5.5l5 9h-10z",
  "m0-5.5l5.5 5.5l-5.5 5.5l-5.5-5.5z",
  "m0 5.5l5-9h-10z",
  "m-4-4l8 8m0-8l-8 8",
  "m-5 0h10m-5-5v10",
];
const slots = new Map();

/** Gives each of [name, scheme] a style for the whole page: the scheme's own, or else the next that is free. */
function assignStyles(pairs) {
  const isFree = (slot) => ![...slots.values()].includes(slot);
  const namesakesFirst = [...pairs.filter(([name, scheme]) => name === scheme), ...pairs];
  for (const [name, scheme] of namesakesFirst) {
    const slot = SCHEMES_IN_COLOUR.indexOf(scheme);
    if (slot >= 0 && !slots.has(name) && isFree(slot)) slots.set(name, slot);
  }
  let next = 0;
  const slotAt = (turn) => (turn < COLOURS.length ? COLOURS.length - 1 - turn : turn); // the common schemes' go last
  for (const [name] of pairs) {
    while (!slots.has(name)) {
      if (isFree(slotAt(next))) slots.set(name, slotAt(next));
      next++;
    }
  }
}

function styleOf(name) {
  const slot = slots.get(name);
  const [place, round] = [slot % COLOURS.length, Math.floor(slot / COLOURS.length)];
  return {
    colour: COLOURS[place],
    dash: DASHES[(place + 2 * round) % DASHES.length],
    marker: MARKERS[(place + round) % MARKERS.length],
  };
}

/** The i-th of `count` lines of one scheme: its colour, from light to dark. */
function shadeOf(name, i, count) {
  const channels = [1, 3, 5].map((at) =>
    parseInt(inLight(styleOf(name).colour.replace(INK, MUTED)).slice(at, at + 2), 16),
  );
  const lightness = count > 1 ? 0.45 - (0.75 * i) / (count - 1) : 0;
  const colour = css(channels.map((channel) => channel + (lightness > 0 ? 255 - channel : channel) * lightness));
  return { colour, dash: DASHES[(count - 1 - i) % DASHES.length], marker: MARKERS[i % MARKERS.length] };
}

const css = (rgb) => `rgb(${rgb.map(Math.round)})`;

/** The colour at `share` of the way along evenly spaced `stops`. */
function blend(stops, share) {
  const at = clamp(share, 0, 1) * (stops.length - 1);
  const i = Math.min(Math.floor(at), stops.length - 2);
  return stops[i].map((channel, c) => channel + (stops[i + 1][c] - channel) * (at - i));
}

const markerPath = (marker, places, stroke) =>
  svg("path", {
    d: places.map(([x, y]) => `M${x.toFixed(1)} ${y.toFixed(1)}${marker}`).join(""),
    stroke,
    fill: "none",
    "stroke-width": 1.8,
  });
