// Pictures and text as plain trees, so that the same code draws in a page and, with no browser, into a file.
"use strict";

class Tree {
  constructor(isSvg, tag, attributes, children) {
    Object.assign(this, { isSvg, tag, attributes, children });
  }
  append(...children) {
    this.children.push(...children);
  }
}
/** Children may be nested in arrays, and those that are false or undefined are left out. */
const html = (tag, attributes = {}, ...children) => new Tree(false, tag, attributes, children);
const svg = (tag, attributes = {}, ...children) => new Tree(true, tag, attributes, children);
/** Text in which `backticks` mark code. */
const withCode = (line) => line.split("`").map((part, i) => (i % 2 ? html("code", {}, part) : part));
const childrenOf = (tree) => tree.children.flat(Infinity).filter((child) => child || child === 0);
const isSet = (value) => value !== undefined && value !== false;

/** Each colour on a light page, and on a dark one. The last six are Okabe and Ito's. */
const PALETTE = {
  paper: ["#ffffff", "#171a24"],
  ink: ["#1b1d24", "#eceef4"],
  muted: ["#5b6070", "#a3a9ba"],
  grid: ["#e7e8ec", "#2b3040"],
  red: ["#d55e00", "#ff8a4c"],
  blue: ["#0072b2", "#5aa9f5"],
  green: ["#009e73", "#2fd3a0"],
  pink: ["#cc79a7", "#e79bc5"],
  amber: ["#e69f00", "#f5c04a"],
  sky: ["#56b4e9", "#a5dcf7"],
};
const [PAPER, INK, MUTED, GRID] = ["paper", "ink", "muted", "grid"].map((name) => `var(--${name})`);
const inLight = (value) => String(value).replace(/^var\(--(\w+)\)$/, (_, name) => PALETTE[name][0]);

const label = (x, y, text, attributes = {}) => svg("text", { x, y, "font-size": 13, fill: INK, ...attributes }, text);
const CENTRED = { "text-anchor": "middle" };

/** An empty picture. Its height may be set later. */
function newPicture(width, height, title) {
  const font = "Helvetica, Arial, sans-serif";
  const size = { width, height, viewBox: `0 0 ${width} ${height}` };
  return svg("svg", {
    xmlns: "http://www.w3.org/2000/svg",
    ...size,
    "font-family": font,
    role: "group",
    "aria-label": title,
  });
}

const SAVED_WIDTH = 620;

/** A picture as a file: in the light colours, and without what only a page can use. */
function toXml(tree) {
  const escaped = (text) =>
    text.replace(/[<>&"]/g, (letter) => `&#${letter.charCodeAt(0)};`).replace(/[\p{Cc}\p{Cs}\ufffe\uffff]/gu, "\ufffd");
  if (!(tree instanceof Tree)) return escaped(String(tree));
  const attributes = Object.entries(tree.attributes)
    .filter(([name, value]) => isSet(value) && !/^(on|data-|tabindex|role|aria-)/.test(name))
    .map(([name, value]) => ` ${name}="${escaped(inLight(value))}"`);
  return `<${tree.tag}${attributes.join("")}>${childrenOf(tree).map(toXml).join("")}</${tree.tag}>`;
}
