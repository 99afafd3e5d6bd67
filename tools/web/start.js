// Puts the page together from its data.

document.title = data.title;
document.querySelector("main").append(html("h1", {}, data.title), tooltip);

const [runs, sweeps, studies, probes, audits] = ["runs", "sweeps", "studies", "probes", "audits"].map((key) =>
  withDistinctNames(data[key] ?? []),
);
const [preparedRuns, preparedProbes] = [runs.map(prepareRun), probes.map(prepareProbe)];
assignStyles([
  ...[...preparedRuns, ...preparedProbes].map(({ name, scheme }) => [name, scheme]),
  ...sweeps.flatMap((sweep) => sweep.settings.map((setting) => [labelOf(sweep, setting), setting.scheme])),
  ...studies.flatMap((study) => study.laws.map(({ scheme }) => [scheme, scheme])),
  ...audits.map(({ name, model }) => [name, model.scheme]),
]);
if (runs.length) addRuns(preparedRuns);
if (probes.length) addProbes(preparedProbes);
if (sweeps.length) addSweeps(sweeps);
for (const study of studies) addStudy(study, studies.length > 1);
audits.forEach(addAudit);

// In a notebook the page is a frame, which may ask for one figure, and which grows to fit.
if (window.frameElement) {
  document.body.classList.add("inline");
  if (frameElement.dataset.figure) showOnly(frameElement.dataset.figure);
  new ResizeObserver(() => (frameElement.style.height = `${document.documentElement.offsetHeight + 1}px`)).observe(
    document.body,
  );
}

drawFigures();
let drawnWidth = innerWidth;
addEventListener("resize", () => {
  if (innerWidth !== drawnWidth) drawFigures();
  drawnWidth = innerWidth;
});
