// The lab's worker: it holds one engine, and passes requests to it. tools/lab/session.hpp lists them.

let engine;

function ask(request) {
  const { result, error } = JSON.parse(
    engine.ccall("deepnet_request", "string", ["string"], [JSON.stringify(request)]),
  );
  if (error !== undefined) throw new Error(error);
  return result;
}

/** Lets other requests in. A timer would wait 4 ms, and a second in a hidden tab. */
const pause = new MessageChannel();
const takeMessages = () =>
  new Promise((resume) => {
    pause.port1.onmessage = resume;
    pause.port2.postMessage(null);
  });

async function train(flags) {
  postMessage({ event: { started: ask({ do: "start", flags }) } });
  for (let row = ask({ do: "step" }); row; row = ask({ do: "step" })) {
    postMessage({ event: { row } });
    await takeMessages();
  }
  postMessage({ event: { stage: "validating", done: 1 } });
  return ask({ do: "finish" });
}

async function start({ module, memoryBudget }) {
  engine = await new Promise((resolve, reject) => {
    const instantiateWasm = (imports, done) => WebAssembly.instantiate(module, imports).then(done, reject);
    createEngine({ instantiateWasm }).then(resolve, reject);
  });
  Object.assign(engine, { memoryBudget, onEvent: (event) => postMessage({ event }) });
}

let started;
self.onmessage = async ({ data: { id, request, setup } }) => {
  try {
    started ??= start(setup);
    await started;
    postMessage({ id, result: request.do === "train" ? await train(request.flags) : ask(request) });
  } catch (error) {
    postMessage({ id, error: error.message });
  }
};
