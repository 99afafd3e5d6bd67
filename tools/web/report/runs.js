// The sections about training runs.

/** Undoes the three-letter code of run_data.cpp. What was not measured is undefined. */
function decodeColumn(text) {
  const digit = (at) => (text[at] === "0" ? 29 : text.charCodeAt(at) - 63);
  return Array.from({ length: text.length / 3 }, (_, i) => {
    const code = digit(3 * i) * 4096 + digit(3 * i + 1) * 64 + digit(3 * i + 2);
    return code < 4 ? [NaN, 0, Infinity, undefined][code] : 10 ** ((code - 131072) / 2500);
  });
}

const present = (values) => values.filter((value) => value !== undefined);

function prepareRun(run) {
  const { count, encoder, columns, depths, steps } = run.layers;
  const model = run.summary?.model ?? run.setup;
  const decode = (name) => {
    const values = decodeColumn(columns[name] ?? "");
    const mapped = (change) => values.map((value, i) => (value === undefined ? value : change(value, i)));
    if (QUANTITIES[name].scale === "unit") return mapped((difference) => 1 - difference);
    return name === "norm_input_rms"
      ? mapped((value, i) => value / model?.alpha?.[i % count < encoder ? "encoder" : "decoder"])
      : values;
  };
  const decoded = {};
  const column = (name) => (decoded[name] ??= decode(name));
  // Where the loops follow the length, an update has fewer layers than the deepest.
  const row = (name, s) => column(name).slice(s * count, s * count + (depths?.[s] ?? count));
  return {
    ...run,
    scheme: model?.scheme,
    overrides: run.setup?.overrides,
    facts: runFacts(run),
    row,
    values: (name) => present(depths ? steps.flatMap((_, s) => row(name, s)) : column(name)),
    has: (name) =>
      column(name).some((value) => value !== undefined && !Number.isNaN(value)) ||
      (name === "grad_norm" && name in columns), // ReZero has no norms
  };
}

function verdictOf({ summary, setup }, updates) {
  const { verdict = summary?.status, causes = [] } = summary?.diagnosis ?? {};
  if (summary?.partly_learned) return "partly learned";
  // A run that was cut this short has not shown what it can do.
  if (verdict === "stalled" && updates < setup?.warmup)
    return `not trained, ${updates} updates into a warm-up of ${setup.warmup}`;
  if (causes.includes("too_few_updates")) return `not trained yet, after ${updates} updates`;
  if (verdict === "undecided") return "not seen to fail";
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
  if (valid?.accuracy !== undefined) facts.push(`accuracy ${valid.accuracy.toFixed(3)}`);
  else if (valid?.bleu !== undefined)
    facts.push(`exact match ${valid.exact_match.toFixed(2)}, BLEU ${valid.bleu.toFixed(1)}`);
  if (isOnTrainingPairs(run)) facts.push("scored on training pairs, since none were held out");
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
  const steps = runs.flatMap((run) => run.curves.loss.map(([step]) => step));
  return [baselineSeries(low, extent(steps))];
}

/** Such as "a and b trained; c stalled". */
function runsFinding(runs) {
  const verdicts = runs.map((run) => verdictOf(run, run.curves.loss.at(-1)?.[0] ?? 0));
  const clause = (verdict) => {
    const names = runs.filter((_, i) => verdicts[i] === verdict).map(({ name }) => name);
    const isVerb = ["trained", "stalled", "diverged", "collapsed", "partly learned"].includes(verdict);
    return `${inWords(names)} ${isVerb ? "" : names.length > 1 ? "are " : "is "}${verdict}`;
  };
  return unique(verdicts).map(clause).join("; ");
}

function trainingSection(runs, setup) {
  const overLayers = (name, pick) => (run) =>
    run.has(name)
      ? run.layers.steps.flatMap((step, s) => {
          const values = present(run.row(name, s));
          return values.length ? [[step, extent(values)[pick]]] : [];
        })
      : [];
  const chart = ({ name, title, y, howToRead, pointsOf, logX, dotsOf, rules = [] }) => {
    const lines = runs
      .map((run) => ({ ...run, points: pointsOf(run) }))
      .filter(({ points }) => points.length)
      .map((line, place) => ({ ...line, place }));
    if (!lines.length && name !== "loss") return [];
    const dots = dotsOf
      ? lines.map((line) => ({
          label: `${line.name}, validation`,
          partOf: line.label,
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
              colour: INK,
              specks: true,
            },
          ]
        : []),
    ];
    const series = [...rules, ...lines, ...dots];
    return {
      name,
      howToRead,
      draw: (view) => lineChart({ ...view, title, setup, x: stepAxis(logX), y, series, legend }),
    };
  };
  const figures = [
    {
      name: "loss",
      title: "The training loss",
      y: LOSS_AXIS,
      pointsOf: (run) => run.curves.loss,
      dotsOf: (run) => run.curves.valid_loss,
      rules: blindLine(runs),
      howToRead:
        "A line that goes flat near its start has stalled, and one that falls and comes back has collapsed. The baseline is the best guess found without reading the source.",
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
  ].flatMap(chart);
  return { title: "Update by update", figures, finding: runsFinding(runs), lead: "loss" };
}

/** The ends of a column over all runs and steps, with 0 and NaN among them if they occur. */
function rangeOver(runs, name) {
  const marks = new Set();
  let [low, high] = [Infinity, 0];
  for (const run of runs.filter((one) => one.has(name))) {
    for (const value of run.values(name)) {
      if (!(value > 0 && value < Infinity)) marks.add(value === 0 ? 0 : NaN);
      else if (value < low) low = value;
      if (value > high && value < Infinity) high = value;
    }
  }
  return { low, high, marks: [...marks] };
}

function profilesSection(runs, setup) {
  const steps = unique(runs.flatMap((run) => run.layers.steps)).sort((a, b) => a - b);
  const update = { label: "Update", options: steps, index: 0, isSlider: true };
  const figures = Object.keys(QUANTITIES)
    .filter((name) => runs.some((run) => run.has(name)))
    .map((name) => {
      const quantity = QUANTITIES[name];
      const { low, high, marks } = rangeOver(runs, name);
      const y = quantity.log ? { ...quantity, values: high > 0 ? [low, high, ...marks] : marks } : quantity;
      const draw = (view) => {
        const step = steps[update.index];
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
        const title = `${layerFinding(name, lines) ?? `Each layer's ${quantity.name}`} at update ${step}`;
        return layerChart({ ...view, title, setup, y, lines });
      };
      return { name: `layers-${name}`, howToRead: quantity.howToRead, draw };
    });
  return { title: "Layer by layer", controls: [update], figures };
}

function heatSection(runs) {
  const names = Object.keys(QUANTITIES).filter((name) => runs.some((run) => run.has(name)));
  const colour = { label: "Colour shows", options: names.map((name) => QUANTITIES[name].name), index: 0 };
  const spacing = { label: "Updates are on a", options: ["log scale", "linear scale"], index: 0 };
  const ranges = {};
  const figures = runs.map((run) => {
    const { steps, logged } = run.layers;
    const thinned = logged > steps.length ? ` It shows ${steps.length} of the ${logged} logged updates.` : "";
    return {
      name: `heat-${run.name}`,
      howToRead: `Each row is a layer, and each stripe a logged update. All runs share one colour scale, whose dark end is the one that makes trouble.${thinned}`,
      draw: (view) => {
        const name = names[colour.index];
        const quantity = QUANTITIES[name];
        ranges[name] ??= rangeOver(runs, name);
        const { low, high, marks } = ranges[name];
        const [x, y] = [updateAxis(steps, spacing.index === 0), layerAxis(run.layers)];
        const values = run.values(name);
        const rows = steps.map((_, s) => run.row(name, s));
        const valueAt = (column, layer) => (run.has(name) ? rows[x.nearest[column]][layer] : NaN);
        const oddities = run.has(name) ? (quantity.log ? marks : values.filter(Number.isNaN).slice(0, 1)) : [NaN];
        const legend = Array.from(oddities, (mark) => ({
          label: mark === 0 ? "0/underflow" : run.has(name) ? "NaN" : "not measured",
          colour: css(mark === 0 ? UNDERFLOW_COLOUR : NAN_COLOUR),
          box: true,
        }));
        return heatMap({
          ...view,
          title: `Each layer's ${quantity.name} in ${run.name}`,
          legend,
          x,
          y,
          valueAt,
          divider: y.divider,
          setup: listed([withOverrides(run.scheme, run.overrides), ...Object.values(run.facts)]),
          scale: colourScale(...(quantity.scale === "unit" ? quantity.values : [low, high]), quantity),
          hover: (column, layer) =>
            valueAt(column, layer) === undefined
              ? ""
              : `${layerName(run.layers, layer)}, update ${steps[x.nearest[column]]}: ${showNorm(valueAt(column, layer))}`,
        });
      },
    };
  });
  return { title: "Every layer over time", controls: [colour, spacing], figures };
}

function samplesSection(runs) {
  const rows = runs.flatMap((run) =>
    (run.summary?.samples ?? []).map(({ source, reference, output }) => [
      run.name,
      source,
      reference,
      output || "(nothing)",
    ]),
  );
  return rows.length
    ? [{ title: "Sample translations", after: table(["run", "source", "reference", "output"], rows) }]
    : [];
}

function runSections(prepared) {
  const [setup, runs] = compare(prepared);
  const logged = runs.filter((run) => run.layers.steps.length);
  return [
    { title: "The diagnosis", after: html("div", { class: "grid cards" }, runs.map(runCard)) },
    trainingSection(runs, setup),
    ...(logged.length ? [profilesSection(logged, setup), heatSection(logged)] : []),
    ...samplesSection(runs),
  ];
}
