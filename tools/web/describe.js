// Run by Node.js while the lab is built: prints the engine's schemes, settings and measurements.
"use strict";

const { readFileSync } = require("node:fs");

const folder = process.argv[2];
globalThis.self = { location: { href: "" } }; // the engine is built for a worker
const compiled = new WebAssembly.Module(readFileSync(`${folder}/engine.wasm`));
const instantiateWasm = (imports, done) => WebAssembly.instantiate(compiled, imports).then(done);

require(`${folder}/engine.js`)({ instantiateWasm }).then((engine) => {
  const ask = (action) =>
    JSON.parse(engine.ccall("deepnet_request", "string", ["string"], [JSON.stringify({ do: action })])).result;
  const schemes = Object.fromEntries(ask("schemes").schemes.map(({ name, equation }) => [name, equation]));
  process.stdout.write(JSON.stringify({ ...ask("describe"), schemes }));
});
