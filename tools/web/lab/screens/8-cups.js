// One looped layer trains on short games of cups, and then plays a long one.

const CUPS_MODELS = {
  postnorm: ["Post-Norm", { scheme: "postnorm" }],
  deepnorm: ["DeepNorm", { scheme: "deepnorm" }],
  prenorm: ["Pre-Norm", { scheme: "prenorm" }],
  normed: ["Pre-Norm, with a norm between loops", { scheme: "prenorm", "loop-norm": true }],
};
const CUPS_RUN = {
  task: "cups",
  "max-length": 8,
  "length-warmup": 600,
  "batch-size": 24,
  "encoder-layers": 1,
  "decoder-layers": 0,
  dim: 32,
  "ffn-dim": 64,
  activation: "swiglu",
  positions: "rotary",
  window: 2,
  "spare-loops": 10,
  optimizer: "muon",
  lr: 0.01,
  "lr-scheduler": "cosine",
  "weight-decay": 0.1,
  "clip-norm": 1,
  "max-update": 1200,
};
const LONG_GAME = { swaps: 60, loops: 72 };
const CUP_COLOURS = { right: "#5ec962", wrong: "#ff6b6b", ball: "#ffd866" };

/** The cups are five tracks, which cross at each swap. The dots are where the model says that the ball is. */
function gamePicture(width, reach, depth) {
  const [height, top, pitch] = [215, 62, 27];
  const title = `One game of ${LONG_GAME.swaps} swaps, after ${depth} layer${depth > 1 ? "s" : ""}`;
  const drawing = newPicture(width, height, title);
  const step = (width - 48) / LONG_GAME.swaps;
  const [toX, toY] = [(swap) => 32 + swap * step, (cup) => top + cup * pitch];
  const cups = [0, 1, 2, 3, 4];
  const trained = CUPS_RUN["max-length"];
  drawing.append(
    nightPanel(width, height),
    nightLabel(width / 2, 24, title, { fill: NIGHT.ink, "font-size": 14, "font-weight": "bold" }),
    svg("rect", { x: toX(-0.5), y: top - 14, width: (trained + 1) * step, height: 4 * pitch + 28, fill: NIGHT.slab }),
    nightLabel(toX(-0.5), height - 14, `trained on ${trained} swaps`, { "text-anchor": "start" }),
    cups.map((cup) => nightLabel(14, toY(cup) + 4, cup)),
  );
  if (!reach) {
    drawing.append(nightLabel(width / 2, toY(2) + 14, "?", { "font-size": 40 }));
    return { picture: drawing };
  }
  const { source, target } = reach.first_game;
  const [swaps, ball, answers] = [source, target, reach.layers[depth - 1].first_answers].map((text) => text.split(" "));
  const after = (swap, cup) => (swap.includes(cup) ? Number(swap[0]) + Number(swap[1]) - cup : cup);
  const move = (i, from, to) =>
    `M${toX(i - 1)} ${toY(from)}C${toX(i - 0.5)} ${toY(from)} ${toX(i - 0.5)} ${toY(to)} ${toX(i)} ${toY(to)}`;
  const tracks = swaps.flatMap((swap, i) => (i ? cups.map((cup) => move(i, cup, after(swap, cup))) : []));
  const path = ball.map((cup, i) => (i ? move(i, ball[i - 1], cup) : ""));
  const seen = toX(Math.min(depth, LONG_GAME.swaps) + 0.5);
  const answer = (cup, i) => {
    const [cx, cy, r] = [toX(i), toY(cup), Math.min(5, step / 2)];
    if (cup === ball[i]) return svg("circle", { cx, cy, r, fill: CUP_COLOURS.right, class: "right" });
    const cross = `M${cx - r} ${cy - r}l${2 * r} ${2 * r}m0 ${-2 * r}l${-2 * r} ${2 * r}`;
    return Number(cup) < cups.length ? svg("path", { d: cross, stroke: CUP_COLOURS.wrong, "stroke-width": 1.5 }) : [];
  };
  drawing.append(
    svg("path", { d: tracks.join(""), fill: "none", stroke: NIGHT.wire, opacity: 0.6 }),
    svg("path", { d: path.join(""), fill: "none", stroke: CUP_COLOURS.ball, "stroke-width": 2 }),
    svg("path", { d: `M${seen} ${top - 20}v${4 * pitch + 40}`, stroke: NIGHT.ink, "stroke-dasharray": "4 3" }),
    depth < LONG_GAME.swaps && nightLabel(clamp(seen, 80, width - 80), top - 22, "past this line, only luck"),
    answers.map(answer),
    nightLabel(width - 12, height - 14, "gold is the ball, ● right, × wrong", { "text-anchor": "end" }),
  );
  return { picture: drawing };
}

SCREENS.cups = {
  play: "▶ Train",
  replays: true,
  controls: {
    model: oneOf("Scheme", Object.fromEntries(Object.entries(CUPS_MODELS).map(([key, [name]]) => [key, name]))),
    depth: slider("Layers", stepsOf(1, LONG_GAME.loops, 1), 24),
  },
  commands: ({ model }) => [
    ["train", { ...CUPS_MODELS[model][1], "save-dir": "runs/short", overwrite: true, ...CUPS_RUN }],
    ["reach runs/short", LONG_GAME],
  ],

  open({ state, set, onEvent, record }) {
    let [training, reach, timer] = [undefined, undefined, 0];
    const game = new Picture((width) => gamePicture(width, reach, state.depth));
    const reading = element("p", { class: "reading" });
    const losses = (view) => {
      const [label, { scheme }] = CUPS_MODELS[state.model];
      const lines = [{ ...styleOf(scheme), label, run: training }];
      return lossChart(view, {
        title: "The loss, as the games grow",
        lines,
        updates: CUPS_RUN["max-update"],
        height: 190,
      });
    };
    const answers = (view) => {
      const chart = { ...view, title: "Right answers in 20 long games", height: 190 };
      if (reach) return reachMap({ ...chart, reach, depth: state.depth });
      const [x, y] = ["swap", "layers"].map((name) => ({ name, values: [0, 1], ticks: () => [] }));
      return lineChart({ ...chart, x, y, series: [], empty: "Nothing has run yet" });
    };
    const figures = [
      { name: "cups-loss", howToRead: "", draw: losses },
      { name: "answers", howToRead: "", draw: answers },
    ].map(mountFigure);
    const stop = () => clearInterval(timer);
    const deepen = () => {
      stop();
      set({ depth: 1 });
      timer = setInterval(() => (state.depth < LONG_GAME.loops ? set({ depth: state.depth + 1 }) : stop()), 90);
    };
    const play = button("▶ Go through the layers", deepen, { class: "play" });
    const follows = (depth) =>
      `With ${depth} layer${depth > 1 ? "s" : ""} it follows ${reach.layers[depth - 1].reach} of ${reach.swaps} swaps.`;
    const draw = () => {
      play.disabled = !reach;
      const size = reach && showNorm(reach.layers[state.depth - 1].stream_rms ?? NaN);
      reading.textContent = reach ? `${follows(state.depth)} The stream's size is ${size}.` : "";
      for (const picture of [game, ...figures.map(({ picture }) => picture)]) picture.redraw();
    };
    const run = async (signal) => {
      stop();
      reach = undefined;
      const onChange = ({ done }) => {
        onEvent({ done });
        draw();
      };
      const own = new Training({ ...CUPS_MODELS[state.model][1], ...CUPS_RUN }, { signal, onChange, onEvent });
      training = own;
      const played = own.finished.then(() => own.engine.ask({ do: "reach", flags: LONG_GAME }));
      reach = await played.finally(() => own.engine.end());
      record(`${CUPS_MODELS[state.model][0]}. ${follows(24)} ${follows(LONG_GAME.loops)}`);
    };
    const pair = html(
      "div",
      { class: "pair" },
      figures.map(({ node }) => node),
    );
    return { stage: [game.node, reading, html("p", { class: "hint" }, play), pair], draw, run, close: stop };
  },
};
