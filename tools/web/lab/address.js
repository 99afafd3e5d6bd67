// All state is in the address, as #screen=race&race.layers=50. What is at its initial value is left out.

const addressed = () => new URLSearchParams(location.hash.slice(1));
const asText = (value) => (typeof value === "object" ? JSON.stringify(value) : String(value));

/** Returns a screen's state, and the names of what in the address would not do. */
function readState(id, controls) {
  const given = addressed();
  const [state, refused] = [{}, []];
  for (const [key, control] of Object.entries(controls)) {
    const text = given.get(`${id}.${key}`);
    const value = text === null ? control.initial : control.parse(text, state);
    if (value === undefined) refused.push(`${id}.${key}`);
    state[key] = value ?? control.initial;
  }
  const unknown = [...given.keys()].filter(
    (key) => key.startsWith(`${id}.`) && !Object.hasOwn(controls, key.slice(id.length + 1)),
  );
  return [state, [...refused, ...unknown]];
}

function addressWith(id, controls, state, given = addressed()) {
  given.set("screen", id);
  for (const [key, control] of Object.entries(controls)) {
    if (asText(state[key]) === asText(control.initial)) given.delete(`${id}.${key}`);
    else given.set(`${id}.${key}`, asText(state[key]));
  }
  return `#${given}`;
}

/** Browsers limit how often an address may change, so a drag writes it only when it rests. */
const address = {
  waiting: undefined,
  timer: 0,
  write(makeHash) {
    this.waiting = makeHash;
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.flush(), 150);
  },
  flush() {
    if (this.waiting) history.replaceState(null, "", this.waiting());
    this.waiting = undefined;
  },
  /** Changes one key that belongs to no screen. Returns the hash. */
  with(key, value) {
    this.flush();
    const given = addressed();
    given.set(key, value);
    return `#${given}`;
  },
};
