// Puts the report's page together from its data.

/** The findings and their pictures come first, then the contents, then all the rest. */
function showReport(title, sections) {
  const leads = sections.filter(({ lead }) => lead);
  const rest = sections.map((section, i) => ({
    ...section,
    id: `part-${i + 1}`,
    figures: section.figures?.filter(({ name }) => name !== section.lead),
  }));
  const finding = (section) =>
    html(
      "div",
      {},
      html("p", { class: "finding" }, `${section.finding}.`),
      mountFigure(figureCalled(sections, section.lead)).node,
    );
  const link = ({ id, title }) => {
    // In a notebook's frame, following the link would load the notebook itself.
    const onclick = (event) => {
      event.preventDefault();
      document.getElementById(id).scrollIntoView();
    };
    return html("a", { href: `#${id}`, onclick: window.frameElement ? onclick : undefined }, title);
  };
  return [
    html("h1", {}, title),
    html("div", { class: "grid leads" }, leads.map(finding)),
    html("nav", { "aria-label": "Contents" }, html("b", {}, "Contents"), rest.map(link)),
    rest.map(mountSection),
  ];
}

function showOneFigure(sections, name) {
  document.body.classList.add("alone");
  try {
    return mountFigure(figureCalled(sections, name)).node;
  } catch (error) {
    return html("p", {}, error.message);
  }
}

function startReport() {
  const data = JSON.parse(document.getElementById("data").textContent);
  document.title = data.title;
  useMeasurements(data.measurements);
  usePalette();
  const sections = sectionsOf(data);
  // In a notebook the page is a frame, which may ask for one figure, and which grows to fit.
  const only = window.frameElement?.dataset.figure;
  fillWith(document.querySelector("main"), only ? showOneFigure(sections, only) : showReport(data.title, sections));
  if (!window.frameElement) return;
  document.body.classList.add("inline");
  const fit = () => (frameElement.style.height = `${document.documentElement.offsetHeight + 1}px`);
  new ResizeObserver(fit).observe(document.body);
}

startReport();
