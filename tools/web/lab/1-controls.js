// The kinds of control. Each has an `initial` value, parse(text) for an address, which gives undefined if the text
// will not do, and mount(value, onChange), which gives a `node` and show(value).

const amongst = (values) => (text) => values.find((value) => String(value) === text);

function field(name, ...children) {
  return element("label", { class: "field" }, html("span", {}, name), ...children);
}

/** `values` is a list, or a function of the state that gives one. */
function slider(name, values, initial, text = String) {
  const valuesIn = (state) => (typeof values === "function" ? values(state) : values);
  const mount = (onChange, state) => {
    const output = element("output");
    const oninput = () => onChange(valuesIn(state)[input.value]);
    const input = element("input", { type: "range", min: 0, oninput });
    const show = (value) => {
      input.max = valuesIn(state).length - 1;
      input.value = valuesIn(state).indexOf(value);
      output.textContent = input.ariaValueText = text(value);
    };
    return { node: field(name, output, input), show };
  };
  return { name, initial, parse: (given, state) => amongst(valuesIn(state))(given), mount };
}

const stepsOf = (first, last, step) =>
  Array.from({ length: Math.round((last - first) / step) + 1 }, (_, i) => Number((first + i * step).toFixed(6)));

/** A row of buttons, from {value: text}. */
function buttonRow(name, type, options, onchange) {
  const inputs = Object.keys(options).map((value) => element("input", { type, name, value, onchange }));
  const labels = inputs.map((input) => html("label", {}, input, html("span", {}, options[input.value])));
  return [element("fieldset", {}, html("legend", {}, name), html("div", { class: "pills" }, labels)), inputs];
}

function oneOf(name, options, initial = Object.keys(options)[0]) {
  const mount = (onChange) => {
    const [node, inputs] = buttonRow(name, "radio", options, ({ target }) => onChange(target.value));
    const show = (value) => {
      for (const input of inputs) input.checked = input.value === value;
    };
    return { node, show };
  };
  return { name, initial, parse: amongst(Object.keys(options)), mount };
}

/** Its value is those that are chosen, with commas between them. */
function someOf(name, values, initial) {
  const mount = (onChange) => {
    const chosen = () => inputs.filter(({ checked }) => checked).map(({ value }) => value);
    const options = Object.fromEntries(values.map((value) => [value, value]));
    const [node, inputs] = buttonRow(name, "checkbox", options, () => onChange(chosen().join(",")));
    const show = (value) => {
      for (const input of inputs) input.checked = value.split(",").includes(input.value);
    };
    return { node, show };
  };
  const parse = (text) => (!text || text.split(",").every(amongst(values)) ? text : undefined);
  return { name, initial, parse, mount };
}

function menu(name, values, initial) {
  const mount = (onChange) => {
    const options = values.map((value) => html("option", {}, value));
    const select = element("select", { onchange: () => onChange(select.value) }, options);
    return { node: field(name, select), show: (value) => (select.value = value) };
  };
  return { name, initial, parse: amongst(values), mount };
}

/** What is typed goes only to text nodes and to the engine, whose formulas are arithmetic. */
function textBox(name, initial, attributes = {}) {
  const mount = (onChange) => {
    const typing = { spellcheck: "false", autocapitalize: "off", autocomplete: "off", ...attributes };
    const input = element("input", { type: "text", oninput: () => onChange(input.value), ...typing });
    const show = (value) => {
      if (input.value !== value) input.value = value;
    };
    return { node: field(name, input), show };
  };
  return { name, initial, parse: (text) => text, mount };
}

/** State that the picture sets. A list or an object is JSON in the address, and must pass `isValid`. */
function unseen(initial, isValid) {
  const parse = (text) => {
    try {
      const value = JSON.parse(text);
      return isValid(value) ? value : undefined;
    } catch {
      return undefined;
    }
  };
  return { initial, parse };
}
const numbersWithin = (count, low, high) => (list) =>
  Array.isArray(list) && list.length === count && list.every((x) => typeof x === "number" && x >= low && x <= high);

/** By the `id` of each, in the order of the lesson. screen.js says what one is. */
const SCREENS = {};
const LAB = JSON.parse(embedded("lab"));

const SCHEME_NAMES = {
  postnorm: "Post-Norm",
  prenorm: "Pre-Norm",
  deepnorm: "DeepNorm",
  "postnorm-init": "Post-Norm, small init",
  "prenorm-scaled": "Pre-Norm, scaled",
  "deepnorm-adam": "DeepNorm for Adam",
};
const schemePicker = (initial) =>
  oneOf("Scheme", { postnorm: "Post-Norm", prenorm: "Pre-Norm", deepnorm: "DeepNorm" }, initial);
const bothStacks = (layers) => `${layers}+${layers} layers`;
