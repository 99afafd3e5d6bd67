// A section of a report in a page. sectionsOf() says what one holds.

function sectionControl(control, onChange) {
  const shown = element("output", {}, String(control.options[control.index]));
  const oninput = ({ target }) => {
    control.index = control.isSlider ? Number(target.value) : target.selectedIndex;
    shown.textContent = control.options[control.index];
    onChange();
  };
  const options = () =>
    control.options.map((option, i) => html("option", { selected: i === control.index }, String(option)));
  const range = { type: "range", min: 0, max: control.options.length - 1, value: control.index, oninput };
  return html(
    "label",
    {},
    control.label,
    control.isSlider ? [html("input", range), shown] : html("select", { onchange: oninput }, options()),
  );
}

function mountSection({ id, title, controls = [], figures = [], after }) {
  const mounted = figures.map(mountFigure);
  const redraw = () => {
    for (const { picture } of mounted) picture.redraw();
  };
  return html(
    "section",
    { id },
    html("h2", {}, title),
    controls.length > 0 &&
      html(
        "div",
        { class: "controls" },
        controls.map((control) => sectionControl(control, redraw)),
      ),
    figures.length > 0 &&
      html(
        "div",
        { class: "grid" },
        mounted.map(({ node }) => node),
      ),
    after,
  );
}
