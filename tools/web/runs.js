// The sections about training runs.

/** Undoes the three-letter code of run_data.cpp. */
function decodeColumn(text) {
  const digit = (at) => (text[at] === "0" ? 29 : text.charCodeAt(at) - 63);
  return Float64Array.from({ length: text.length / 3 }, (_, i) => {
    const code = digit(3 * i) * 4096 + digit(3 * i + 1) * 64 + digit(3 * i + 2);
    return code < 3 ? [NaN, 0, Infinity][code] : 10 ** ((code - 131072) / 2500);
  });
}

function prepareRun(run) {
  const { count, encoder, columns } = run.layers;
  const model = run.summary?.model ?? run.setup;
  const decode = (name) => {
    const values = decodeColumn(columns[name] ?? "");
    if (QUANTITIES[name].scale === "unit") return values.map((difference) => 1 - difference);
    return name === "norm_input_rms"
      ? values.map((value, i) => value / model?.alpha?.[i % count < encoder ? "encoder" : "decoder"])
      : values;
  };
  const decoded = {};
  const column = (name) => (decoded[name] ??= decode(name));
  return {
    ...run,
    scheme: model?.scheme,
    overrides: run.setup?.overrides,
    facts: runFacts(run),
    column,
    row: (name, s) => column(name).subarray(s * count, (s + 1) * count),
    has: (name) => column(name).some((value) => !Number.isNaN(value)) || (name === "grad_norm" && name in columns), // ReZero has no norms
  };
}

function verdictOf({ summary, setup }, updates) {
  const { verdict = summary?.status, causes = [] } = summary?.diagnosis ?? {};
  if (summary?.partly_learned) return "partly learned";
  // A run that was cut this short has not shown what it can do.
  if (verdict === "stalled" && updates < setup?.warmup)
    return `not trained, ${updates} updates into a warm-up of ${setup.warmup}`;
  if (causes.includes("too_few_updates")) return `not trained yet, after ${updates} updates`;
  return verdict === "ignores_source"
    ? "fluent, but ignoring its source"
    : (verdict ?? "unfinished: still running, or killed");
}

const isOnTrainingPairs = ({ summary }) => summary?.valid?.held_out === false;

function runCard(run) {
  const { diagnosis, valid } = run.summary ?? {};
  const updates = run.curves.loss.at(-1)?.[0] ?? 0;
  const verdict = verdictOf(run, updates);
  const card = html(
    "div",
    { class: "card", style: `border-color:${run.colour}` },
    html("h3", {}, `${run.name}: ${verdict}`),
  );
  const facts = [listed([withOverrides(run.scheme, run.overrides), ...Object.values(run.facts)]), `${updates} updates`];
  if (valid?.bleu !== undefined)
    facts.push(`exact match ${valid.exact_match.toFixed(2)}, BLEU ${valid.bleu.toFixed(1)}`);
  if (isOnTrainingPairs(run)) facts.push("scored on training pairs, since none were held out");
  const withCode = (line) => line.split("`").map((part, i) => (i % 2 ? html("code", {}, part) : part));
  card.append(
    html("p", {}, `${facts.join("; ")}.`),
    html("ul", {}, ...(diagnosis?.evidence ?? []).map((line) => html("li", {}, ...withCode(line)))),
  );
  const advice = diagnosis?.advice ?? [];
  if (advice.length) card.append(html("p", {}, ...withCode(advice.join(" "))));
  const unbroken = (command) => command.split(/( )/).map((word) => (word === " " ? word : html("span", {}, word))); // not at a flag's dashes
  if (diagnosis?.command) card.append(html("p", {}, "Try: ", html("code", {}, ...unbroken(diagnosis.command))));
  return card;
}

/** A level line at the loss that needs no source, if the runs agree on it. */
function blindLine(runs) {
  const [low, high] = extent(runs.map((run) => run.summary?.diagnosis?.blind_loss).filter((loss) => loss > 0));
  if (!(low <= high && high < 1.02 * low)) return [];
  const steps = runs.flatMap((run) => run.curves.loss.map(([step]) => step)).sort((a, b) => a - b);
  return [
    {
      label: "a blind guess",
      colour: "#888",
      width: 1,
      place: 0,
      quiet: true,
      points: unique(steps).map((step) => [step, low]),
    },
  ];
}

function addTraining(runs, setup) {
  const range = chooser("Updates shown", ["all", "the first 30"]);
  const long = runs.some((run) => run.curves.loss.at(-1)?.[0] > 30);
  const grid = addSection("Update by update", ...(long ? [range.node] : []));
  const overLayers = (name, pick) => (run) =>
    run.has(name) ? run.layers.steps.map((step, s) => [step, extent(run.row(name, s))[pick]]) : [];
  const chart = ({ name, title, y, howToRead, pointsOf, logX, dotsOf, rules = [] }) => {
    const lines = runs
      .map((run) => ({ ...run, points: pointsOf(run) }))
      .filter(({ points }) => points.length)
      .map((line, place) => ({ ...line, place }));
    if (!lines.length && name !== "loss") return () => {};
    const dots = dotsOf
      ? lines.map((line) => ({
          label: `${line.name}, validation`,
          colour: line.colour,
          place: line.place,
          points: dotsOf(line),
          specks: true,
          size: 9,
          noLine: true,
        }))
      : [];
    const legend = [
      ...lines,
      ...rules,
      ...(dots.some(({ points }) => points.length)
        ? [
            {
              label: runs.some(isOnTrainingPairs)
                ? "on validation, or on training pairs if none were held out"
                : "on validation",
              colour: "#333",
              specks: true,
            },
          ]
        : []),
    ];
    return addFigure(grid, name, howToRead, (width) => {
      const series = [...rules, ...lines, ...dots].map((one) => ({
        ...one,
        points: one.points.filter(([step]) => range.select.selectedIndex === 0 || step <= 30),
      }));
      const x = {
        name: logX ? "update (log scale)" : "update",
        log: logX,
        whole: true,
        show: (step) => `update ${step}`,
      };
      return lineChart({ width, title, setup, x, y, series, legend });
    });
  };
  const redraws = [
    {
      name: "loss",
      title: "The training loss",
      y: { name: "loss (nats a token)", values: [0] },
      pointsOf: (run) => run.curves.loss,
      dotsOf: (run) => run.curves.valid_loss,
      rules: blindLine(runs),
      howToRead:
        "A line that goes flat near its start has stalled, and one that falls and comes back has collapsed. A blind guess is the best found without reading the source.",
    },
    {
      name: "similarity",
      title: "The layer whose tokens are most alike",
      y: QUANTITIES.token_similarity,
      pointsOf: overLayers("token_similarity", 1),
      howToRead: QUANTITIES.token_similarity.howToRead,
    },
    {
      name: "smallest-gradient",
      title: "The smallest of the layers' gradients",
      y: QUANTITIES.grad_norm,
      pointsOf: overLayers("grad_norm", 0),
      howToRead:
        "A gradient that is tiny from the first update was lost by the initialisation. One that falls later was lost in training, unless the loss has fallen too.",
    },
    {
      name: "model-update",
      title: "How far the output has moved since the start",
      y: { name: "change of the output (RMS)", log: true },
      logX: true,
      pointsOf: (run) => run.curves.model_update,
      howToRead:
        "The model update, on a fixed input. Outputs have an RMS near 1, so a line that starts near 1 lost its initialisation in one step. A run that learns gets there too, but gradually.",
    },
    {
      name: "norm-input",
      title: "The largest of the norms' inputs",
      y: QUANTITIES.norm_input_rms,
      pointsOf: overLayers("norm_input_rms", 1),
      howToRead: QUANTITIES.norm_input_rms.howToRead,
    },
  ].map(chart);
  range.select.onchange = () => callAll(redraws);
}

/** The ends of a column over all runs and steps, with 0 and NaN among them if they occur. */
function rangeOver(runs, name) {
  const marks = new Set();
  let [low, high] = [Infinity, 0];
  for (const run of runs.filter((one) => one.has(name))) {
    for (const value of run.column(name)) {
      if (!(value > 0 && value < Infinity)) marks.add(value === 0 ? 0 : NaN);
      else if (value < low) low = value;
      if (value > high && value < Infinity) high = value;
    }
  }
  return { low, high, marks: [...marks] };
}

function addProfiles(runs, setup) {
  const steps = unique(runs.flatMap((run) => run.layers.steps)).sort((a, b) => a - b);
  const slider = html("input", { type: "range", min: 0, max: steps.length - 1, value: 0 });
  const shown = html("output", {}, String(steps[0]));
  const grid = addSection("Layer by layer", html("label", {}, "Update", slider, shown));
  const redraws = Object.keys(QUANTITIES)
    .filter((name) => runs.some((run) => run.has(name)))
    .map((name) => {
      const quantity = QUANTITIES[name];
      const { low, high, marks } = rangeOver(runs, name);
      const y = quantity.log ? { ...quantity, values: high > 0 ? [low, high, ...marks] : marks } : quantity;
      return addFigure(grid, `layers-${name}`, quantity.howToRead, (width) => {
        const step = steps[slider.value];
        const lines = runs
          .filter((run) => run.has(name))
          .map((run) => {
            const s = Math.max(
              0,
              run.layers.steps.findLastIndex((logged) => logged <= step),
            );
            return {
              ...run,
              label: run.layers.steps[s] === step ? run.label : `${run.label} at update ${run.layers.steps[s]}`,
              values: run.row(name, s),
            };
          });
        return layerChart({ width, title: `Each layer's ${quantity.name} at update ${step}`, setup, y, lines });
      });
    });
  slider.oninput = () => {
    shown.textContent = steps[slider.value];
    callAll(redraws);
  };
}

/** A true axis for logged `steps`, which are not evenly spaced: each of its columns shows the nearest of them. */
function updateAxis(steps, log) {
  const count = 400;
  const warp = log ? Math.log : (step) => step;
  const [first, last] = [steps[0], steps.at(-1)];
  const columnOf = (step) =>
    (count - 1) * (last > first ? (warp(step) - warp(first)) / (warp(last) - warp(first)) : 0.5);
  const nearest = [];
  for (let s = 0; nearest.length < count; ) {
    if (s + 1 < steps.length && columnOf(steps[s]) + columnOf(steps[s + 1]) < 2 * nearest.length) s++;
    else nearest.push(s);
  }
  const ticksOf = (most) =>
    last === first
      ? [[first, String(first)]]
      : (log ? logTicks(first, last, most) : linearTicks(first, last, most, true)).filter(([step]) =>
          Number.isInteger(step),
        );
  return {
    name: log ? "update (log scale)" : "update",
    count,
    nearest,
    ticks: (most) => ticksOf(most).map(([step, text]) => [columnOf(step), text]),
  };
}

function addHeatMaps(runs) {
  const names = Object.keys(QUANTITIES).filter((name) => runs.some((run) => run.has(name)));
  const colour = chooser(
    "Colour shows",
    names.map((name) => QUANTITIES[name].name),
  );
  const spacing = chooser("Updates are on a", ["log scale", "linear scale"]);
  const grid = addSection("Every layer over time", colour.node, spacing.node);
  const ranges = {};
  const redraws = runs.map((run) => {
    const { steps, count, logged } = run.layers;
    const thinned = logged > steps.length ? ` It shows ${steps.length} of the ${logged} logged updates.` : "";
    return addFigure(
      grid,
      `heat-${run.name}`,
      `Each row is a layer, and each stripe a logged update. All runs share one colour scale, whose dark end is the one that makes trouble.${thinned}`,
      (width) => {
        const name = names[colour.select.selectedIndex];
        const quantity = QUANTITIES[name];
        ranges[name] ??= rangeOver(runs, name);
        const { low, high, marks } = ranges[name];
        const [x, y] = [updateAxis(steps, spacing.select.selectedIndex === 0), layerAxis(run.layers)];
        const values = run.column(name);
        const valueAt = (column, layer) => values[x.nearest[column] * count + layer];
        const oddities = run.has(name) ? (quantity.log ? marks : values.filter(Number.isNaN).slice(0, 1)) : [NaN];
        const legend = Array.from(oddities, (mark) => ({
          label: mark === 0 ? "0/underflow" : run.has(name) ? "NaN" : "not measured",
          colour: css(mark === 0 ? UNDERFLOW_COLOUR : NAN_COLOUR),
          box: true,
        }));
        return heatMap({
          width,
          title: `Each layer's ${quantity.name} in ${run.name}`,
          legend,
          x,
          y,
          valueAt,
          divider: y.divider,
          setup: listed([withOverrides(run.scheme, run.overrides), ...Object.values(run.facts)]),
          scale: colourScale(...(quantity.scale === "unit" ? quantity.values : [low, high]), quantity),
          hover: (column, layer) =>
            `${layerName(run.layers, layer)}, update ${steps[x.nearest[column]]}: ${showNorm(valueAt(column, layer))}`,
        });
      },
    );
  });
  colour.select.onchange = spacing.select.onchange = () => callAll(redraws);
}

function addSamples(runs) {
  const rows = runs.flatMap((run) =>
    (run.summary?.samples ?? []).map(({ source, reference, output }) => [
      run.name,
      source,
      reference,
      output || "(nothing)",
    ]),
  );
  if (rows.length) addSection("Sample translations").replaceWith(table(["run", "source", "reference", "output"], rows));
}

function addRuns(prepared) {
  const [setup, runs] = compare(prepared);
  document.querySelector("main").append(html("div", { class: "grid cards" }, ...runs.map(runCard)));
  addTraining(runs, setup);
  const logged = runs.filter((run) => run.layers.steps.length);
  if (logged.length) {
    addProfiles(logged, setup);
    addHeatMaps(logged);
  }
  addSamples(runs);
}
