// The sections about sweeps.

const schemeOf = (setting) => setting.variant ?? setting.scheme;
const setupOf = (sweep, setting) => sweep.setups[schemeOf(setting)];
/** With its formulas, which tell one `custom` from another. */
const labelOf = (sweep, setting) => withOverrides(schemeOf(setting), setupOf(sweep, setting)?.overrides);
const valuesOf = (settings, key) => unique(settings.map((setting) => setting[key])).sort((a, b) => a - b);
const outcomeOf = (setting) =>
  ["trained", "stalled", "diverged"].find((status) => setting[status] === setting.seeds) ??
  `${setting.trained}/${setting.seeds} trained`;

const EDGES = { lowest: "the lowest tried", highest: "the highest tried", only: "the only one tried" };
const BEST_KEY = { label: "best rate", colour: INK, ring: "circle" };
const EDGE_KEY = { label: "best rate at the grid's edge", colour: INK, ring: "square" };
const VALID_LOSS = "validation loss (nats)";

function sweepFacts(sweep, setting) {
  const setup = setupOf(sweep, setting);
  const seeds = `${setting.seeds} seed${setting.seeds > 1 ? "s" : ""}`;
  const scored = sweep.held_out === false && "scored on training pairs, since none were held out";
  if (!setup) return { sweep: `sweep “${sweep.name}”`, seeds, scored };
  return {
    sweep: `sweep “${sweep.name}”`,
    stacks: showStacks(setup.encoder_layers && "L", setup.decoder_layers && "L", setup.loops),
    width: `width ${setup.dim}`,
    data: setup.data,
    updates: `${setup.updates} updates of ${setup.optimizer}`,
    seeds,
    scored,
  };
}

/** The mean loss of some settings against one of their keys, in a band from the best seed to the worst. */
function lossSeries(settings, key) {
  const sorted = [...settings].sort((a, b) => a[key] - b[key]);
  return {
    dots: true,
    points: sorted.map((setting) => [setting[key], setting.valid_loss ?? NaN]),
    band: sorted
      .filter(({ valid_loss }) => valid_loss > 0)
      .map((setting) => [setting[key], ...extent(setting.valid_losses)]),
  };
}

/** The settings of each scheme or variant and warm-up, with their heading. */
function panelsOf(sweep) {
  return unique(sweep.settings.map(schemeOf)).flatMap((scheme) => {
    const own = sweep.settings.filter((setting) => schemeOf(setting) === scheme);
    return valuesOf(own, "warmup").map((warmup) => ({
      scheme,
      warmup,
      name: labelOf(sweep, own[0]),
      settings: own.filter((setting) => setting.warmup === warmup),
      setup: listed([...Object.values(sweepFacts(sweep, own[0])), showWarmup(warmup)]),
    }));
  });
}

/** The lowest loss at the greatest depth. */
function sweepFinding(sweep) {
  const depth = valuesOf(sweep.best, "depth").at(-1);
  const ranked = sweep.best
    .filter((best) => best.depth === depth && best.valid_loss !== null)
    .sort((a, b) => a.valid_loss - b.valid_loss);
  if (!ranked.length) return `At L = ${depth}, every run diverged`;
  const losses = ranked.slice(0, 3).map((best) => `${showNumber(best.valid_loss)} for ${labelOf(sweep, best)}`);
  const edge = ranked.some((best) => best.edge) ? "; a wider grid of rates may do better" : "";
  return `At L = ${depth}, the lowest loss is ${losses.join(", then ")}${edge}`;
}

function bestSection(sweep, prefix) {
  const [setup, series] = compare(
    unique(sweep.best.map(schemeOf)).map((scheme) => {
      const own = sweep.best.filter((best) => schemeOf(best) === scheme);
      const rings = own.filter(({ edge }) => edge).map((best) => [best.depth, best.valid_loss, "square"]);
      return { name: labelOf(sweep, own[0]), facts: sweepFacts(sweep, own[0]), ...lossSeries(own, "depth"), rings };
    }),
  );
  const rates = unique(extent(valuesOf(sweep.settings, "lr"))).map(showRate);
  const legend = [...series, ...(sweep.best.some(({ edge }) => edge) ? [EDGE_KEY] : [])];
  const y = {
    name: VALID_LOSS,
    log: true,
    values: series.flatMap(({ band }) => band.flatMap((ends) => ends.slice(1))),
  };
  const figure = {
    name: `${prefix}sweep-best`,
    howToRead:
      "At each depth, every scheme has the rate and warm-up that gave it the lowest loss. A band runs from the best seed to the worst.",
    draw: (view) =>
      lineChart({
        ...view,
        title: "Each scheme at its own best setting",
        setup: `${setup}, rate${rates.length > 1 ? "s" : ""} ${rates.join(" to ")}`,
        x: depthAxis(valuesOf(sweep.best, "depth")),
        y,
        series,
        legend,
      }),
  };
  const after = table(
    ["scheme", "depth", "best rate", "warm-up", "validation loss"],
    sweep.best.map((best) => [
      labelOf(sweep, best),
      best.depth,
      showRate(best.lr) + (best.edge ? `, ${EDGES[best.edge]}` : ""),
      best.warmup,
      showNumber(best.valid_loss),
    ]),
  );
  return {
    title: `Sweep “${sweep.name}”: each scheme at its best`,
    figures: [figure],
    after,
    finding: sweepFinding(sweep),
    lead: figure.name,
  };
}

function ratesSection(sweep, prefix, lossRange) {
  const depths = valuesOf(sweep.settings, "depth");
  const y = { name: VALID_LOSS, log: true, values: lossRange.filter(Number.isFinite) };
  const figures = panelsOf(sweep).map(({ scheme, warmup, name, setup, settings }) => {
    const rates = valuesOf(settings, "lr");
    const x = {
      ...gridAxis("peak learning rate", rates, showRate),
      show: (at) => `rate ${showRate(at)}`,
      log: rates[0] > 0,
    };
    const bests = sweep.best.filter((best) => schemeOf(best) === scheme && best.warmup === warmup);
    const series = valuesOf(settings, "depth").map((depth) => ({
      label: `L = ${depth}`,
      ...shadeOf(name, depths.indexOf(depth), depths.length),
      ...lossSeries(
        settings.filter((setting) => setting.depth === depth),
        "lr",
      ),
      rings: bests
        .filter((best) => best.depth === depth)
        .map((best) => [best.lr, best.valid_loss, best.edge ? "square" : "circle"]),
    }));
    const legend = [
      ...series,
      ...(bests.some(({ edge }) => !edge) ? [BEST_KEY] : []),
      ...(bests.some(({ edge }) => edge) ? [EDGE_KEY] : []),
    ];
    return {
      name: `${prefix}rates-${scheme}-${warmup}`,
      howToRead:
        "A curve for each depth, with a band from the best seed to the worst. If the lowest points share a rate, a rate tuned on a shallow model serves a deep one.",
      draw: (view) => lineChart({ ...view, title: `Loss against rate for ${name}`, setup, x, y, series, legend }),
    };
  });
  return { title: `Sweep “${sweep.name}”: loss against rate`, figures };
}

function stabilitySection(sweep, prefix, scale) {
  const figures = panelsOf(sweep).map(({ scheme, warmup, name, setup, settings }) => {
    const [depths, rates] = [valuesOf(settings, "depth"), valuesOf(settings, "lr")];
    const at = (column, row) =>
      settings.find((setting) => setting.lr === rates[column] && setting.depth === depths[row]);
    return {
      name: `${prefix}sweep-${scheme}-${warmup}`,
      howToRead:
        "Colour and number are the validation loss, on one scale for all the sweeps' maps. The darker, the worse.",
      draw: (view) =>
        heatMap({
          ...view,
          title: `Validation loss of ${name}`,
          setup,
          scale,
          height: Math.max(200, 40 * depths.length),
          x: {
            name: "peak learning rate",
            count: rates.length,
            ticks: (most) => cellTicks(rates.map(showRate))(most + 2),
          },
          y: { name: "layers in a stack, L", count: depths.length, ticks: () => cellTicks(depths)(depths.length) },
          valueAt: (column, row) => at(column, row) && (at(column, row).valid_loss ?? NaN),
          cellText: (column, row) => [showNumber(at(column, row).valid_loss), outcomeOf(at(column, row))],
          hover: (column, row) =>
            at(column, row) &&
            `L = ${depths[row]}, rate ${rates[column]}: ${outcomeOf(at(column, row))}\nloss by seed: ${at(column, row).valid_losses.map(showNumber).join(", ")}`,
        }),
    };
  });
  return { title: `Sweep “${sweep.name}”: where it trains`, figures };
}

function sweepSections(sweeps) {
  const rangeOf = (key) =>
    extent(sweeps.flatMap(({ settings }) => settings.flatMap((setting) => setting[key])).filter((loss) => loss > 0));
  const scale = colourScale(...rangeOf("valid_loss"), { log: true, worse: "high" });
  return sweeps.flatMap((sweep) => {
    const prefix = sweeps.length > 1 ? `${sweep.name}-` : ""; // of the saved figures' names
    return [
      bestSection(sweep, prefix),
      ratesSection(sweep, prefix, rangeOf("valid_losses")),
      stabilitySection(sweep, prefix, scale),
    ];
  });
}
