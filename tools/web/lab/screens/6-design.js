// α = L^p and β = L^−q for one stack: DeepNet's bound beside the measured update.

const DESIGN_DEPTHS = [8, 16, 32, 64, 128];
const POWERS = stepsOf(0, 1, 0.125);
const designKey = ({ p, q, optimizer }) => `${p} ${q} ${optimizer}`;
const slopeColour = (slope) => (Math.abs(slope) <= 0.2 ? "var(--green)" : slope > 0 ? "var(--red)" : "var(--blue)");

/** The plane of p and q, with the slope of each design that has been measured. */
function designMap(width, picture, { state, set }, slopes) {
  const side = Math.min(width - 72, 270);
  const [left, top] = [54, 66];
  const drawing = newPicture(width, top + side + 58, "The designs that you have tried");
  const at = (p, q) => [left + p * side, top + (1 - q) * side];
  const snap = (value) => clamp(Math.round(value * 8) / 8, 0, 1) + 0;
  const onDrag = (x, y) => set({ p: snap((x - left) / side), q: snap(1 - (y - top) / side) });
  drawing.append(
    label(4, 18, "x ← LN(αx + f(x))", { "font-size": 15, "font-weight": "bold" }),
    label(4, 37, "The slope of each try. Green is near 0.", { fill: MUTED }),
    [0, 0.5, 1].map((value) => [
      label(at(value, 0)[0], top + side + 30, String(value), { ...CENTRED, fill: MUTED }),
      label(left - 16, at(0, value)[1] + 4, String(value), { "text-anchor": "end", fill: MUTED }),
    ]),
    label(left + side / 2, top + side + 50, "p: a larger skip path", CENTRED),
    label(0, 0, "q: smaller branches", { ...CENTRED, transform: `translate(10 ${top + side / 2}) rotate(-90)` }),
    POWERS.flatMap((p) =>
      POWERS.map((q) => {
        const [cx, cy] = at(p, q);
        const slope = slopes.get(designKey({ ...state, p, q }));
        if (slope === undefined) return svg("circle", { cx, cy, r: 2, fill: MUTED, opacity: 0.5 });
        const text = Math.abs(slope).toFixed(1);
        return [
          svg("circle", { cx, cy, r: 13, fill: slopeColour(slope) }),
          label(cx, cy + 4, `${text === "0.0" ? "" : signed(slope)[0]}${text}`, {
            ...CENTRED,
            fill: PAPER,
            "font-size": 11,
            "font-weight": "bold",
          }),
        ];
      }),
    ),
    svg("rect", {
      x: left - 14,
      y: top - 14,
      width: side + 28,
      height: side + 28,
      fill: "transparent",
      class: "chooser",
      onclick: (event) => onDrag(...picture.placeOf(event)),
    }),
  );
  const [cx, cy] = at(state.p, state.q);
  drawing.append(
    svg("circle", { cx, cy, r: 16, fill: "none", stroke: INK, "stroke-width": 2.5, "pointer-events": "none" }),
  );
  return { picture: drawing };
}

SCREENS.design = {
  controls: {
    p: slider("Skip path: α = L^p", POWERS, 0, (p) => `p = ${p}`),
    q: slider("Branch: β = 1/L^q", POWERS, 0, (q) => `q = ${q}`),
    optimizer: oneOf("One step of", { sgd: "SGD", adam: "Adam" }),
  },
  commands: ({ p, q, optimizer }) => {
    const scheme = { scheme: "custom", "skip-scale": `L^${p}`, "init-gain": `1/L^${q}`, architecture: "encoder-only" };
    const quantity = unique(["update_sgd", `update_${optimizer}`]).join(",");
    return [["verify", { ...scheme, quantity, depths: DESIGN_DEPTHS.join(","), seeds: 4, ...LAW_SIZE }]];
  },

  open(lab) {
    const { state } = lab;
    const slopes = new Map();
    let laws;
    const stepName = () => (state.optimizer === "sgd" ? "SGD" : "Adam");
    const figure = mountFigure({
      name: "update",
      howToRead:
        "The bound is derived for SGD at width 1, so compare its slope with the measured one, and not its height.",
      draw: (view) => {
        const [sgd, law] = [laws?.[0], laws?.at(-1)];
        const bound = sgd && {
          ...boundSeries(sgd, 0)[0],
          colour: MUTED,
          label: `the bound for SGD, slope ${signed(sgd.bound_slope)}`,
        };
        const asMeasured = (one) => ({
          ...one,
          colour: "var(--pink)",
          dash: "",
          marker: one.marker && MARKERS[0],
          label: one.label?.replace("custom", "measured"),
          partOf: one.partOf.replace("custom", "measured"),
        });
        const series = law ? [bound, ...lawSeries(law, 0, true).map(asMeasured)] : [];
        const title = law
          ? `Under ${stepName()}, the update ${law.reading}`
          : `The update under ${stepName()}, against depth`;
        const x = { ...depthAxis(DESIGN_DEPTHS), values: DESIGN_DEPTHS };
        const y = { name: "change of the output / rate", log: true, values: [0.1, 1000] };
        return lineChart({ ...view, title, height: 290, x, y, series, empty: "Nothing has run yet" });
      },
    });
    const map = new Picture((width) => designMap(width, map, lab, slopes));
    const draw = () => {
      figure.picture.redraw();
      map.redraw();
    };
    const run = async (signal) => {
      laws = undefined;
      await verifyInStages(this.commands(state)[0][1], { signal, onEvent: lab.onEvent }, (study) => {
        laws = study.laws;
        draw();
      });
      slopes.set(designKey(state), laws.at(-1).slope);
      lab.record(
        `p = ${state.p}, q = ${state.q}: the bound's slope is ${signed(laws[0].bound_slope)}, and the measured one under ${stepName()} ${signed(laws.at(-1).slope)}.`,
      );
    };
    return { stage: html("div", { class: "duo" }, figure.node, map.node), draw, run };
  },
};
