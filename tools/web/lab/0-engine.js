// The engine's side of the page. Each run has a worker of its own, so ending the worker cancels it at once.

const embedded = (id) => document.getElementById(id).textContent;

async function compileEngine() {
  const packed = Uint8Array.from(atob(embedded("engine")), (letter) => letter.charCodeAt(0));
  const bytes = new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"));
  return WebAssembly.compile(await new Response(bytes).arrayBuffer());
}
const ENGINE_MODULE = compileEngine();
const WORKER_URL = URL.createObjectURL(new Blob([embedded("worker")], { type: "text/javascript" }));
// An eighth of the device's memory, since a race has three runs. Only Chromium tells how much that is.
const MEMORY_BUDGET = Math.min(navigator.deviceMemory ?? 8, 8) * 2 ** 27;

class Engine {
  static #cancelledAt = -Infinity;
  #restsFor = 0;
  #worker = new Worker(WORKER_URL);
  #waiting = new Map();
  #requests = 0;
  #ending;

  /** onEvent is given {stage, done}, {warning}, and in training {started} and each {row}. The signal ends it. */
  constructor({ onEvent, signal } = {}) {
    this.#worker.onmessage = ({ data: { id, result, error, event } }) => {
      if (this.#ending) return;
      if (event) return onEvent?.(event);
      const { resolve, reject } = this.#waiting.get(id);
      this.#waiting.delete(id);
      return error === undefined ? resolve(result) : reject(new Error(error));
    };
    this.#worker.onerror = ({ message }) => this.end(new Error(message ?? "this browser would not start a worker"));
    // A browser takes a while to end a busy worker. So while a slider moves, only the run that it rests on starts.
    if (performance.now() - Engine.#cancelledAt < 20) this.#restsFor = 150;
    signal?.addEventListener("abort", () => {
      if (!this.#ending) Engine.#cancelledAt = performance.now();
      this.end(signal.reason);
    });
    if (signal?.aborted) this.end(signal.reason);
  }

  async ask(request) {
    const setup = { module: await ENGINE_MODULE, memoryBudget: MEMORY_BUDGET };
    if (this.#restsFor && !this.#requests) await new Promise((resume) => setTimeout(resume, this.#restsFor));
    if (this.#ending) throw this.#ending;
    return new Promise((resolve, reject) => {
      const id = ++this.#requests;
      this.#waiting.set(id, { resolve, reject });
      this.#worker.postMessage({ id, request, setup });
    });
  }

  end(reason = new DOMException("The run has ended.", "AbortError")) {
    this.#ending ??= reason;
    this.#worker.terminate();
    for (const { reject } of this.#waiting.values()) reject(reason);
  }
}

async function runCommand(command, flags = {}, options = {}) {
  const engine = new Engine(options);
  try {
    return await engine.ask({ do: command, flags });
  } finally {
    engine.end();
  }
}

/** For a script or the console. Each takes a config's keys, and gives what the command prints with --json. */
globalThis.deepnet = {
  probe: (flags, options) => runCommand("probe", flags, options),
  verify: (flags, options) => runCommand("verify", flags, options),
  train: async (flags, options) => (await runCommand("train", flags, options)).summary,
};

/** What to type for the same result. */
function commandLine([command, flags]) {
  const quoted = (word) => (/^[\w.,+/=:-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);
  const words = Object.entries(flags).map(([name, value]) => {
    if (value === true) return `--${quoted(name)}`;
    return `--${quoted(name)}${/^-|^false$/.test(value) ? "=" : " "}${quoted(String(value))}`;
  });
  return ["deepnet", command, ...words].join(" ");
}
