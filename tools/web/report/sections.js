// A report's data as sections, which a page shows and a saved figure is taken from.

function table(header, rows) {
  const row = (tag, cells) =>
    html(
      "tr",
      {},
      cells.map((cell) => html(tag, {}, String(cell))),
    );
  return html(
    "div",
    { class: "scroll" },
    html(
      "table",
      {},
      row("th", header),
      rows.map((cells) => row("td", cells)),
    ),
  );
}

/**
 * A section is {title, controls: [{label, options, index, isSlider}], figures: [{name, howToRead, draw(view)}], after}.
 * One for each kind of input also has a `finding`, and the name of the `lead` figure, which shows it.
 */
function sectionsOf(data) {
  const kinds = ["runs", "sweeps", "studies", "probes", "reaches", "audits"];
  const [runs, sweeps, studies, probes, reaches, audits] = kinds.map((key) => withDistinctNames(data[key] ?? []));
  const [preparedRuns, preparedProbes] = [runs.map(prepareRun), probes.map(prepareProbe)];
  assignStyles([
    ...[...preparedRuns, ...preparedProbes].map(({ name, scheme }) => [name, scheme]),
    ...sweeps.flatMap((sweep) => sweep.settings.map((setting) => [labelOf(sweep, setting), setting.scheme])),
    ...studies.flatMap((study) => study.laws.map(({ scheme }) => [scheme, scheme])),
    ...[...reaches, ...audits].map(({ name, model }) => [name, model.scheme]),
  ]);
  return [
    ...(runs.length ? runSections(preparedRuns) : []),
    ...(probes.length ? [probeSection(preparedProbes)] : []),
    ...(reaches.length ? [reachSection(reaches)] : []),
    ...sweepSections(sweeps),
    ...studies.map((study) => studySection(study, studies.length > 1)),
    ...audits.map(auditSection),
  ];
}

/** With no name, the report's first lead. Throws an Error that lists the names. */
function figureCalled(sections, name) {
  const figures = sections.flatMap(({ figures }) => figures ?? []);
  const found = figures.find((figure) => figure.name === (name || sections.find(({ lead }) => lead).lead));
  if (found) return found;
  throw new Error(`This report has no figure called ${name}. It has: ${figures.map(({ name }) => name).join(", ")}.`);
}
