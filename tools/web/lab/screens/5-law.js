// The student gathers points on log axes and lays a line on them, before `verify` shows its fit.

const LAW_DEPTHS = [6, 12, 25, 50, 100, 200];
const LAW_SIZE = { dim: 32, "ffn-dim": 64 };
const LAW_LAYERS = { grad_last: "last", grad_first: "first" };

/** Runs `verify` with one seed and then with all of them, so that the first points come soon. */
async function verifyInStages(flags, options, show) {
  for (const seeds of unique([1, flags.seeds])) show(await runCommand("verify", { ...flags, seeds }, options));
}

function lawPicture(view, picture, { state, set }, law) {
  const ends = [LAW_DEPTHS[0], LAW_DEPTHS.at(-1)];
  const [anchor, through] = law ? [law.points[0].depth, law.points[0].mean] : [6, 0.2];
  const own = (depth) => through * (depth / anchor) ** state.slope;
  const unfitted = law && { ...law, shape: "irregular" };
  const measured = law ? lawSeries(state.fit === "shown" ? { ...law, expected: null } : unfitted, 0, true) : [];
  if (law && state.fit !== "shown")
    Object.assign(measured.at(-1), { label: "the mean of the seeds", partOf: undefined, noLine: true });
  const yours = {
    label: `your line, slope ${signed(state.slope)}`,
    colour: "var(--pink)",
    dash: "6 4",
    place: 0,
    points: ends.map((depth) => [depth, own(depth)]),
  };
  const where = `the decoder's ${LAW_LAYERS[state.quantity]} layer`;
  const frame = lineChart({
    ...view,
    title:
      law && state.fit === "shown"
        ? `In ${SCHEME_NAMES[state.scheme]}, the gradient of ${where} ${law.reading}`
        : `The gradient of ${where}, against depth`,
    height: 330,
    x: { ...depthAxis(LAW_DEPTHS), values: ends },
    y: { name: "gradient norm", log: true, values: [ends[1] ** -1 * anchor * through, 3 * through, ...ends.map(own)] },
    series: [yours, ...measured.map((one) => ({ ...one, dash: "", size: one.specks && 5 }))],
  });
  // The scale may follow the line, so a drag goes by the scale at its start.
  const slopeTo = (slope) => set({ slope: clamp(Math.round(slope * 20) / 20, -1.5, 0.5) + 0 });
  const grip = anchor < 100 ? 100 : 6;
  const onDrag = (_x, y) => slopeTo(Math.log(frame.toY.invert(y) / through) / Math.log(grip / anchor));
  const onStep = (_right, up) => slopeTo(state.slope + up / 20);
  frame.plot.append(
    handle(picture, [frame.toX(grip), frame.toY(own(grip))], {
      name: "Your line",
      colour: yours.colour,
      onDrag,
      onStep,
    }),
  );
  return frame;
}

SCREENS.law = {
  controls: {
    depths: someOf("Add depths", LAW_DEPTHS, ""),
    seeds: oneOf("Seeds", { 1: "1", 2: "2", 4: "4", 8: "8" }),
    scheme: schemePicker("prenorm"),
    quantity: oneOf("Layer", { grad_last: "Last", grad_first: "First" }),
    slope: unseen(0, (slope) => numbersWithin(1, -1.5, 0.5)([slope])),
    fit: { initial: "hidden", parse: amongst(["hidden", "shown"]) },
  },
  commands: ({ scheme, depths, seeds }) => {
    const flags = { scheme, quantity: Object.keys(LAW_LAYERS).join(","), depths, seeds: Number(seeds), ...LAW_SIZE };
    return depths.includes(",") ? [["verify", flags]] : [];
  },

  open(lab) {
    const { state } = lab;
    let [study, isCurrent] = [undefined, false];
    const law = () =>
      study?.laws.find(({ quantity, scheme }) => quantity === state.quantity && scheme === state.scheme);
    const figure = mountFigure({
      name: "law",
      howToRead: "On these axes a power of L is a straight line, and the power is its slope. Faint dots are seeds.",
      draw: (view) => lawPicture(view, figure.picture, lab, law()),
    });
    const reveal = button("", () => lab.set({ fit: state.fit === "shown" ? "hidden" : "shown" }), { class: "play" });
    const hint = element("span");
    const draw = () => {
      figure.picture.redraw();
      reveal.textContent = state.fit === "shown" ? "Hide the fit" : "Show the fit";
      reveal.disabled = !law();
      hint.textContent = law() ? "Drag the ring until your line lies on the points." : "Add two depths or more.";
      if (!isCurrent || state.fit !== "shown") return;
      const readings = study.laws.map(
        ({ quantity, reading }) => `the ${LAW_LAYERS[quantity]} layer's gradient ${reading}`,
      );
      lab.record(`My slope: ${signed(state.slope)}. Measured: ${readings.join("; ")}.`);
    };
    const run = async (signal) => {
      isCurrent = false;
      const show = (result) => {
        study = result;
        figure.picture.redraw();
      };
      const [command] = this.commands(state);
      if (!command) return show(undefined);
      await verifyInStages(command[1], { signal, onEvent: lab.onEvent }, show);
      isCurrent = true;
    };
    return { stage: [figure.node, html("p", { class: "hint" }, reveal, hint)], draw, run };
  },
};
