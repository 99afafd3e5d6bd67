// The sections about a sweep.

const rivalOf = (setting) => setting.variant ?? setting.scheme;
const valuesOf = (settings, key) => unique(settings.map((setting) => setting[key])).sort((a, b) => a - b);
const showWarmup = (warmup) => (warmup ? `${warmup} updates of warm-up` : "no warm-up");
const outcomeOf = (setting) => ["trained", "stalled", "diverged"].find((status) => setting[status] === setting.seeds) ?? `${setting.trained}/${setting.seeds} trained`;

const EDGES = { lowest: "the lowest tried", highest: "the highest tried", only: "the only one tried" };
const BEST_KEY = { name: "best rate", colour: "#333", ring: "circle" };
const EDGE_KEY = { name: "best rate at the grid's edge", colour: "#333", ring: "square" };

/** The mean loss of some settings against one of their keys, in a band from the best seed to the worst. */
function lossSeries(settings, key) {
  const sorted = [...settings].sort((a, b) => a[key] - b[key]);
  return {
    dots: 7, points: sorted.map((setting) => [setting[key], setting.valid_loss ?? NaN]),
    band: sorted.filter(({ valid_loss }) => valid_loss > 0).map((setting) => [setting[key], ...extent(setting.valid_losses)]),
  };
}

/** The settings of each rival and warm-up. */
function panelsOf(sweep) {
  return unique(sweep.settings.map(rivalOf)).flatMap((rival) => {
    const own = sweep.settings.filter((setting) => rivalOf(setting) === rival);
    return valuesOf(own, "warmup").map((warmup) => ({ rival, warmup, settings: own.filter((setting) => setting.warmup === warmup) }));
  });
}

function addBestSettings(sweep) {
  const grid = addSection(`The sweep ${sweep.name}: each scheme at its best`);
  const series = unique(sweep.best.map(rivalOf)).map((name) => {
    const own = sweep.best.filter((best) => rivalOf(best) === name);
    return { ...styleOf(name), name, ...lossSeries(own, "depth"), rings: own.filter(({ edge }) => edge).map((best) => [best.depth, best.valid_loss, "square"]) };
  });
  const legend = [...series, ...(sweep.best.some(({ edge }) => edge) ? [EDGE_KEY] : [])];
  const y = { name: "validation loss", log: true, values: series.flatMap(({ band }) => band.flatMap((ends) => ends.slice(1))) };
  addFigure(grid, "sweep-best", "The fair comparison: at each depth, every scheme has the rate and warm-up that gave it the lowest loss. A band runs from the best seed to the worst.", (width) =>
    lineChart({ width, title: "Each scheme at its own best setting", x: depthAxis(valuesOf(sweep.best, "depth")), y, series, legend }));
  grid.append(table(["scheme", "depth", "best rate", "warm-up", "validation loss"], sweep.best.map((best) =>
    [rivalOf(best), best.depth, showNumber(best.lr) + (best.edge ? `, ${EDGES[best.edge]}` : ""), best.warmup, showNumber(best.valid_loss)])));
}

function addRateCurves(sweep) {
  const grid = addSection("Loss against rate");
  const depths = valuesOf(sweep.settings, "depth");
  // From light to dark with depth, short of viridis's yellow, which is faint on white.
  const colourOf = (depth) => css(viridis(0.85 * (1 - (depths.indexOf(depth) + 0.5) / depths.length)));
  const y = { name: "validation loss", log: true, values: extent(sweep.settings.flatMap((setting) => setting.valid_losses).filter((loss) => loss > 0)).filter(Number.isFinite) };
  for (const { rival, warmup, settings } of panelsOf(sweep)) {
    const rates = valuesOf(settings, "lr");
    const x = { ...gridAxis("peak learning rate", rates, (at) => `rate ${showNumber(at)}`), log: rates[0] > 0 };
    const bests = sweep.best.filter((best) => rivalOf(best) === rival && best.warmup === warmup);
    const series = valuesOf(settings, "depth").map((depth) => ({
      name: `L = ${depth}`, colour: colourOf(depth), ...lossSeries(settings.filter((setting) => setting.depth === depth), "lr"),
      rings: bests.filter((best) => best.depth === depth).map((best) => [best.lr, best.valid_loss, best.edge ? "square" : "circle"]),
    }));
    const legend = [...series, ...(bests.some(({ edge }) => !edge) ? [BEST_KEY] : []), ...(bests.some(({ edge }) => edge) ? [EDGE_KEY] : [])];
    addFigure(grid, `rates-${rival}-${warmup}`, "A curve for each depth, with a band from the best seed to the worst. If the lowest points share a rate, a rate tuned on a shallow model serves a deep one.", (width) =>
      lineChart({ width, title: `${rival}, ${showWarmup(warmup)}`, x, y, series, legend }));
  }
}

function addStabilityMaps(sweep) {
  const grid = addSection("The stability map");
  const scale = colourScale(...extent(sweep.settings.map((setting) => setting.valid_loss).filter((loss) => loss > 0)));
  for (const { rival, warmup, settings } of panelsOf(sweep)) {
    const [depths, rates] = [valuesOf(settings, "depth"), valuesOf(settings, "lr")];
    const at = (column, row) => settings.find((setting) => setting.lr === rates[column] && setting.depth === depths[row]);
    addFigure(grid, `sweep-${rival}-${warmup}`, "Colour and number are the validation loss, on one scale for all maps: dark has learned, and yellow has not.", (width) =>
      heatMap({
        width, title: `${rival}, ${showWarmup(warmup)}`, scale, height: Math.max(200, 40 * depths.length),
        x: { name: "learning rate", count: rates.length, ticks: (most) => cellTicks(rates.map(showNumber))(most + 2) },
        y: { name: "layers in a stack", count: depths.length, ticks: () => cellTicks(depths)(depths.length) },
        valueAt: (column, row) => at(column, row) && (at(column, row).valid_loss ?? NaN),
        cellText: (column, row) => [showNumber(at(column, row).valid_loss), outcomeOf(at(column, row))],
        hover: (column, row) => at(column, row) && `L = ${depths[row]}, rate ${rates[column]}: ${outcomeOf(at(column, row))}\nloss by seed: ${at(column, row).valid_losses.map(showNumber).join(", ")}`,
      }));
  }
}

function addSweep(sweep) {
  addBestSettings(sweep);
  addRateCurves(sweep);
  addStabilityMaps(sweep);
}
