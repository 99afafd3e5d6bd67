// Elements, figures and controls. Text only ever reaches the page as text nodes.
"use strict";

const data = JSON.parse(document.getElementById("data").textContent);

const SVG = "http://www.w3.org/2000/svg";

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}
const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) => fill(document.createElementNS(SVG, tag), attributes, children);
const label = (x, y, text, attributes = {}) =>
  svg("text", { x, y, "font-size": 13, fill: "#1a1a1a", ...attributes }, text);

function showNumber(value) {
  if (value === null || value === undefined || Number.isNaN(value)) return "NaN";
  if (!Number.isFinite(value)) return "∞";
  if (value === 0 || (Number.isInteger(value) && Math.abs(value) < 1e7)) return String(value);
  const size = Math.abs(value);
  return size >= 1e-3 && size < 1e5
    ? String(Number(value.toPrecision(3)))
    : value.toExponential(2).replace(/\.?0+e/, "e");
}
const showNorm = (value) => (value === 0 ? "0 (underflow, or exactly zero)" : showNumber(value));

const tooltip = html("div", { id: "tooltip", hidden: "" });

/** Shows textAt(x, y), in the picture's own coordinates, beside the pointer. */
function onHover(picture, textAt) {
  const show = (event) => {
    const box = picture.getBoundingClientRect();
    const text = textAt(event.clientX - box.left, event.clientY - box.top);
    tooltip.hidden = !text;
    tooltip.textContent = text || "";
    tooltip.style.left = `${Math.max(4, Math.min(event.clientX + 14, innerWidth - tooltip.offsetWidth - 20))}px`;
    tooltip.style.top = `${Math.min(event.clientY + 14, innerHeight - tooltip.offsetHeight - 4)}px`;
  };
  picture.addEventListener("pointermove", show);
  picture.addEventListener("pointerdown", show);
  picture.addEventListener("pointerleave", () => (tooltip.hidden = true));
}

const figures = [];

/** Adds a figure whose picture is draw(width). Returns a function that draws it again. */
function addFigure(grid, name, howToRead, draw) {
  const holder = html("div");
  const save = html("button", { type: "button" }, "Save SVG");
  save.onclick = () => {
    const file = new Blob([new XMLSerializer().serializeToString(holder.firstChild)], { type: "image/svg+xml" });
    html("a", { href: URL.createObjectURL(file), download: `${name.replace(/[^\w+.-]+/g, "-")}.svg` }).click();
  };
  grid.append(
    html(
      "figure",
      { "data-name": name },
      holder,
      html("figcaption", {}, howToRead, save, html("code", { class: "name" }, name)),
    ),
  );
  const redraw = (width = holder.clientWidth) => holder.replaceChildren(draw(width));
  figures.push({ holder, redraw });
  return () => redraw();
}

function callAll(redraws) {
  for (const redraw of redraws) redraw();
}

function drawFigures() {
  const widths = figures.map(({ holder }) => holder.clientWidth); // all read first, so the page is laid out once
  for (const [i, { redraw }] of figures.entries()) redraw(widths[i]);
}

/** Leaves the figure of this name, or else a list of the names. */
function showOnly(name) {
  const nameOf = ({ holder }) => holder.parentNode.dataset.name;
  const wanted = figures.find((figure) => nameOf(figure) === name);
  const missing = html("p", {}, `This report has no figure called ${name}. It has: ${figures.map(nameOf).join(", ")}.`);
  figures.splice(0, Infinity, ...(wanted ? [wanted] : []));
  document.body.classList.add("alone");
  document.querySelector("main").replaceChildren(wanted?.holder.parentNode ?? missing, tooltip);
}

/** Adds a heading and the controls, and returns the grid for the section's figures. */
function addSection(title, ...controls) {
  const grid = html("div", { class: "grid" });
  document.querySelector("main").append(html("h2", {}, title), html("div", { class: "controls" }, ...controls), grid);
  return grid;
}

function chooser(text, options, selected = 0) {
  const select = html("select", {}, ...options.map((option) => html("option", {}, String(option))));
  select.selectedIndex = selected;
  return { select, node: html("label", {}, text, select) };
}

function table(header, rows) {
  const row = (tag, cells) => html("tr", {}, ...cells.map((cell) => html(tag, {}, String(cell))));
  return html(
    "div",
    { class: "scroll" },
    html("table", {}, row("th", header), ...rows.map((cells) => row("td", cells))),
  );
}

/** The smallest and largest value; a loop, because spreading a long array overflows the stack. */
function extent(values) {
  let [low, high] = [Infinity, -Infinity];
  for (const value of values) [low, high] = [Math.min(low, value), Math.max(high, value)];
  return [low, high];
}
const unique = (values) => [...new Set(values)];
