// From trees to elements. Text only ever reaches the page as text nodes.

function toDom(tree) {
  if (!(tree instanceof Tree)) return tree;
  const node = tree.isSvg
    ? document.createElementNS("http://www.w3.org/2000/svg", tree.tag)
    : document.createElement(tree.tag);
  for (const [name, value] of Object.entries(tree.attributes)) {
    if (typeof value === "function") node.addEventListener(name.slice(2), value);
    else if (isSet(value)) node.setAttribute(name, value === true ? "" : value);
  }
  for (const child of childrenOf(tree)) node.append(toDom(child));
  return node;
}
const element = (tag, attributes, ...children) => toDom(html(tag, attributes, ...children));
const button = (text, onclick, attributes = {}) => element("button", { type: "button", onclick, ...attributes }, text);

/** Replaces a node's children. The focus goes to the new one with the same data-key. */
function fillWith(node, ...children) {
  const key = node.contains(document.activeElement) && document.activeElement.dataset.key;
  node.replaceChildren(...childrenOf({ children }).map(toDom));
  if (key) node.querySelector(`[data-key="${CSS.escape(key)}"]`)?.focus({ preventScroll: true });
}

function usePalette() {
  for (const [name, [light, dark]] of Object.entries(PALETTE))
    document.documentElement.style.setProperty(`--${name}`, `light-dark(${light}, ${dark})`);
}

function download(name, type, text) {
  element("a", { href: URL.createObjectURL(new Blob([text], { type })), download: name }).click();
}
