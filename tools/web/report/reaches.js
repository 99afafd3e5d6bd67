// The section about `reach`.

function reachSection(given) {
  const [setup, reaches] = compare(
    given.map((reach) => ({
      name: reach.name,
      scheme: reach.model.scheme,
      overrides: "",
      layers: reach.layers,
      reach,
      facts: {
        stacks: showStacks(reach.model.encoder_layers, 0, reach.model.loops),
        games: `${reach.games} games of ${reach.swaps} swaps`,
      },
    })),
  );
  const maps = reaches.map(({ name, label, reach }) => ({
    name: reaches.length > 1 ? `answers-${name}` : "answers",
    howToRead:
      "The share of games in which the model, stopped after so many layers, names the ball's cup. Chance is 0.2. Under a window of 2, the edge can move at most one swap a layer.",
    draw: (view) => reachMap({ ...view, title: `Right answers of ${label}`, setup, reach }),
  }));
  const lines = (name, key, title, y, howToRead) => ({
    name,
    howToRead,
    draw: (view) => reachChart({ ...view, title, setup, y, key, reaches }),
  });
  const follows = ({ name, reach }) => `${name} follows ${reach.reach} of ${reach.swaps} swaps`;
  return {
    title: "How far the ball is followed",
    figures: [
      ...maps,
      lines(
        "reach",
        "reach",
        "The swaps followed, by depth",
        { name: "swaps followed", values: [0] },
        "A swap is followed if its answer, and each one before it, is right in nine games of ten.",
      ),
      lines(
        "stream",
        "stream_rms",
        "The size of the stream, by depth",
        { name: "RMS of the layer's output", log: true },
        "A level line is a stream that each loop meets at the same size. A rising one, as under Pre-Norm, makes each later branch count for less.",
      ),
    ],
    finding: inWords(reaches.map(follows)),
    lead: reaches.length > 1 ? "reach" : "answers",
  };
}
