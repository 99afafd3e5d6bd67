// The words under a figure's title, so that it can be read away from its page.

const showWarmup = (warmup) => (warmup ? `${warmup} updates of warm-up` : "no warm-up");
const withOverrides = (name, overrides) => (overrides ? `${name}: ${overrides}` : name);

function showStacks(encoder, decoder, loops = 1) {
  if (loops > 1) return `${loops} loops of ${showStacks(encoder, decoder)}`;
  if (encoder && decoder) return `${encoder}+${decoder} layers`;
  return `${encoder || decoder} ${encoder ? "encoder" : "decoder"} layer${(encoder || decoder) === 1 ? "" : "s"}`;
}

/** A run's set-up, a phrase for each part. One with no config has only what its log shows. */
function runFacts({ setup, layers }) {
  if (!setup || setup.watched)
    return {
      stacks: showStacks(layers.encoder, layers.count - layers.encoder),
      ...(setup && { model: `${setup.watched} in PyTorch` }),
    };
  return {
    stacks: showStacks(setup.encoder_layers, setup.decoder_layers, setup.loops),
    width: `width ${setup.dim}`,
    data: setup.data,
    rate: `${setup.optimizer} at ${showRate(setup.lr)}`,
    warmup: showWarmup(setup.warmup),
  };
}

/** For items {name, scheme, overrides, facts}: the facts that they share, and the items, each with a label that has the rest. */
function compare(items) {
  const isShared = (key) => items.every(({ facts }) => facts[key] === items[0].facts[key]);
  const labelled = items.map((item) => {
    const own = Object.keys(item.facts)
      .filter((key) => !isShared(key))
      .map((key) => item.facts[key]);
    const more = listed([item.name.endsWith(item.scheme) ? "" : item.scheme, item.overrides, ...own]);
    return { ...item, ...styleOf(item.name), label: more ? `${item.name} (${more})` : item.name };
  });
  return [
    listed(
      Object.keys(items[0].facts)
        .filter(isShared)
        .map((key) => items[0].facts[key]),
    ),
    labelled,
  ];
}

/** Inputs that have one name are numbered, in the order they were given. */
function withDistinctNames(inputs) {
  const isTaken = (i) => inputs.some(({ name }, other) => other !== i && name === inputs[i].name);
  return inputs.map((input, i) => (isTaken(i) ? { ...input, name: `${input.name} #${i + 1}` } : input));
}
