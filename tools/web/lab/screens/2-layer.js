// One Post-Norm layer in the plane, forward and then backward, step by step. `deepnet plane` gives every vector.

const BACKWARD_STEPS = [
  "forward",
  "a gradient arrives",
  "the norm projects it",
  "the norm divides it",
  "two paths take it",
  "x adds them up",
];
const [SKIP, BRANCH, GRADIENT] = ["blue", "green", "red"].map((name) => `var(--${name})`);

function arrow([x0, y0], [x1, y1], stroke, { width = 2.5, ...more } = {}) {
  const length = Math.hypot(x1 - x0, y1 - y0);
  const head = Math.min(length, 7 + 1.5 * width);
  const transform = `translate(${x0} ${y0}) rotate(${(Math.atan2(y1 - y0, x1 - x0) * 180) / Math.PI})`;
  return svg(
    "g",
    { transform, ...more },
    svg("path", { d: `M0 0H${length - head + 1}`, stroke, "stroke-width": width }),
    svg("path", { d: `M${length} 0l${-head} ${head / 2.3}v${-head / 1.15}z`, fill: stroke }),
  );
}
const tag = ([x, y], text, fill, more = {}) =>
  label(x, y, text, {
    ...CENTRED,
    fill,
    "font-size": 14,
    "font-weight": "bold",
    stroke: PAPER,
    "stroke-width": 4,
    "paint-order": "stroke",
    ...more,
  });

/** The gradient's arrows at a step, as {key, the arrow that it `follows`, whether it is only a reminder}. */
function gradientArrows(step, elsewhere) {
  const paths = [{ key: "by_skip" }, { key: "by_branch", follows: !elsewhere && "by_skip", isLost: elsewhere }];
  const reminder = (shown) => ({ ...shown, isReminder: true });
  return [
    [],
    [{ key: "gradient" }],
    [reminder({ key: "gradient" }), { key: "projected" }],
    [reminder({ key: "projected" }), { key: "divided" }],
    paths,
    [...paths.map(reminder), { key: "passed" }],
  ][step];
}

function planePicture(width, picture, { state, set }, steps) {
  const height = Math.min(350, Math.round(width * 0.78));
  const unit = Math.min(width / (Math.max(1, state.alpha) + 2.45), height / 2.6);
  const origin = [1.05 * unit, height / 2 + 0.15 * unit];
  const at = (...vectors) => vectors.reduce(([x, y], [right, up]) => [x + unit * right, y - unit * up], origin);
  const near = ([x, y], right, down) => [x + right, y + down];
  const drawing = newPicture(width, height, "The layer's vectors in the plane");
  const tip = at([state.alpha, 0], state.branch);
  const faint = { opacity: state.step > 0 ? 0.45 : 1 };
  drawing.append(
    svg("path", { d: `M0 ${origin[1]}H${width}M${origin[0]} 0V${height}`, stroke: GRID }),
    svg("circle", { cx: origin[0], cy: origin[1], r: unit, fill: "none", stroke: MUTED, "stroke-dasharray": "2 4" }),
    arrow(origin, at([state.alpha, 0]), SKIP, faint),
    arrow(at([state.alpha, 0]), tip, BRANCH, faint),
    tag(near(at([state.alpha / 2, 0]), 0, 19), state.alpha === 1 ? "x" : "αx", SKIP),
    tag(
      near(
        at(
          [state.alpha, 0],
          state.branch.map((part) => part / 2),
        ),
        22,
        5,
      ),
      "f(x)",
      BRANCH,
    ),
  );
  if (steps) {
    const vector = (key) => steps[key].vector;
    drawing.append(
      arrow(origin, at(vector("sum")), MUTED, { width: 1, ...faint }),
      arrow(origin, at(vector("output")), INK, faint),
      tag(near(tip, 18, -10), "z", MUTED),
      tag(near(at(vector("output").map((part) => part * 0.7)), 16, 22), "N(z)", INK),
    );
    if (state.step === 2) {
      const across = [-vector("output")[1], vector("output")[0]];
      const guide = (from, to) =>
        svg("path", { d: `M${at(from)}L${at(to)}`, stroke: MUTED, "stroke-dasharray": "4 3" });
      drawing.append(
        guide(...[-0.6, 1.3].map((far) => across.map((part) => far * part))),
        guide(vector("gradient"), vector("projected")),
      );
    }
    for (const { key, follows, isLost, isReminder } of gradientArrows(state.step, state.source === "elsewhere")) {
      const start = follows ? [vector(follows)] : [];
      const end = at(...start, vector(key));
      drawing.append(
        arrow(at(...start), end, isLost ? MUTED : GRADIENT, {
          width: isReminder ? 2 : 4,
          opacity: isReminder ? 0.35 : 1,
        }),
        !isReminder &&
          tag(
            near(end, end[0] < origin[0] - 20 ? -20 : 0, -8),
            `${steps[key].length.toFixed(2)}${isLost ? ", lost" : ""}`,
            isLost ? MUTED : GRADIENT,
          ),
      );
    }
  }
  const moveTo = (branch) => set({ branch: branch.map((part) => clamp(Math.round(part * 20) / 20, -1.25, 1.25) + 0) });
  const onDrag = (x, y) => moveTo([(x - origin[0]) / unit - state.alpha, (origin[1] - y) / unit]);
  const onStep = (...moves) => moveTo(state.branch.map((part, i) => part + moves[i] / 20));
  drawing.append(handle(picture, tip, { name: "The branch's tip", colour: BRANCH, onDrag, onStep }));
  return { picture: drawing };
}

/** The block, with the gradient on each edge that backward has reached. */
function blockPicture(width, { step, source }, steps) {
  const drawing = newPicture(width, 350, "The layer as a diagram");
  const [skip, branch] = [width / 2 - 38, width / 2 + 38];
  const isLost = source === "elsewhere";
  const edge = (d, key, from, place) => {
    const length = steps && step >= from ? steps[key].length : undefined;
    const lit = length !== undefined;
    const stroke = { stroke: lit ? GRADIENT : MUTED, "stroke-width": lit ? 1.5 + 7 * Math.min(length, 1.5) : 1.5 };
    return [
      svg("path", { d, fill: "none", "stroke-linejoin": "round", ...stroke, opacity: lit && step > from ? 0.55 : 1 }),
      lit && tag(place, length.toFixed(2), GRADIENT),
    ];
  };
  const box = (x, y, boxWidth, text, stroke, isNow) => [
    svg("rect", {
      x: x - boxWidth / 2,
      y: y - 14,
      width: boxWidth,
      height: 28,
      rx: 14,
      fill: PAPER,
      stroke: isNow ? GRADIENT : stroke,
      "stroke-width": isNow ? 3 : 1.5,
    }),
    label(x, y + 5, text, CENTRED),
  ];
  drawing.append(
    edge(`M${skip} 20V62`, "gradient", 1, [skip + 26, 34]),
    edge(`M${skip} 62V122`, "projected", 2, [skip + 26, 97]),
    edge(`M${skip} 122V180`, "divided", 3, [skip + 26, 161]),
    edge(`M${skip} 180V288`, "by_skip", 4, [skip - 26, 276]),
    edge(`M${skip} 180H${branch}V288${isLost ? "h22" : `H${skip}`}`, "by_branch", 4, [branch + 26, 276]),
    edge(`M${skip} 288V328`, "passed", 5, [skip + 26, 319]),
    box(skip, 62, 84, "project", INK, step === 2),
    box(skip, 122, 84, "divide", INK, step === 3),
    box(skip, 180, 28, "+", INK, step === 4),
    box(skip, 232, 44, "× α", SKIP),
    box(branch, 232, 44, "f", BRANCH),
    svg("rect", {
      x: skip - 52,
      y: 40,
      width: 104,
      height: 104,
      rx: 18,
      fill: "none",
      stroke: MUTED,
      "stroke-dasharray": "2 3",
    }),
    label(skip + 60, 97, "the norm", { fill: MUTED }),
    label(skip, 13, "N(z)", CENTRED),
    label(skip, 344, "x", CENTRED),
    isLost && label(branch + 18, 306, "elsewhere", { ...CENTRED, fill: MUTED }),
  );
  return { picture: drawing };
}

function repeatedPicture(width, gradients) {
  const height = width > 200 ? 200 : 350;
  const drawing = newPicture(width, height, "Fifty such layers");
  const box = { left: width / 2 - 32, width: 64, top: 34, bottom: height - 50 };
  drawing.append(
    nightPanel(width, height),
    nightLabel(width / 2, 22, "50 such layers"),
    towerOf(box, 50, gradients, Math.max(1, peakOf(gradients ?? []))),
    nightLabel(width / 2, height - 32, "pass on"),
    nightLabel(width / 2, height - 12, gradients ? showNumber(gradients[0]) : "?", {
      "font-size": 18,
      "font-weight": "bold",
      fill: NIGHT.ink,
    }),
  );
  return { picture: drawing };
}

SCREENS.layer = {
  controls: {
    step: slider("Step backward", [0, 1, 2, 3, 4, 5], 0, (step) => BACKWARD_STEPS[step]),
    alpha: slider("The skip path's weight", stepsOf(0.5, 4, 0.25), 1, (alpha) => `α = ${alpha}`),
    source: oneOf("The branch reads", { stream: "x", elsewhere: "something else" }),
    branch: unseen([0, 0.75], numbersWithin(2, -1.25, 1.25)),
  },
  commands: ({ alpha, branch, source }) => [
    ["plane", { branch: branch.join(","), alpha, ...(source === "elsewhere" && { elsewhere: true }) }],
  ],

  open(lab) {
    const { state } = lab;
    const engine = new Engine(); // one for all the moves of a drag, since each takes microseconds
    let [result, isCurrent] = [undefined, false];
    const plane = new Picture((width) => planePicture(width, plane, lab, result?.steps));
    const block = new Picture((width) => blockPicture(width, state, result?.steps));
    const repeated = new Picture((width) => repeatedPicture(width, state.step === 5 ? result?.gradients : undefined));
    const next = button("", () => lab.set({ step: (state.step + 1) % 6 }), { class: "play" });
    const draw = () => {
      for (const picture of [plane, block, repeated]) picture.redraw();
      next.textContent = state.step < 5 ? `Next: ${BACKWARD_STEPS[state.step + 1]}` : "Start again";
      next.disabled = !result;
      if (isCurrent && state.step === 5)
        lab.record(`50 layers pass on ${showNumber(result.gradients[0])} of the gradient.`);
    };
    const run = async (signal) => {
      isCurrent = false;
      const asked = engine.ask({ do: "plane", flags: this.commands(state)[0][1] });
      const answer = await asked.catch(() => undefined);
      signal.throwIfAborted();
      [result, isCurrent] = [answer, Boolean(answer)];
      await asked;
    };
    const hint = html("p", { class: "hint" }, next, "Drag the green ring to change the branch.");
    return {
      stage: [html("div", { class: "trio" }, plane.node, block.node, repeated.node), hint],
      draw,
      run,
      close: () => engine.end(),
    };
  },
};
