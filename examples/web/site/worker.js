// Loads and runs one file, away from the page's thread.
//
// It answers `{ file, lengths }` with `{ loaded }` the first time, and then with `{ result }` or `{ error }`.

import { drawInputs, guessLengths } from "./draw.js";
import { KernletError, MAX_BYTES, Model } from "./kernlet.js";

/** The browser optimises the module as it runs, so a model runs again until it reaches either of these. */
const TIMING = { ms: 1500, runs: 30 };
const SHOWN_VALUES = 5;

let model, loadMs;

onmessage = async ({ data: { file, lengths } }) => {
  try {
    if (!model) {
      await load(file);
      lengths ??= guessLengths(model.inputs);
      postMessage({ loaded: { inputs: model.inputs, lengths } });
    }
    postMessage({ result: run(drawInputs(model.inputs, lengths)) });
  } catch (error) {
    // JavaScript reports a failed allocation as a RangeError.
    const kind = error.kind ?? (error instanceof RangeError ? "Limit" : "Other");
    postMessage({ error: { kind: kind === "Invalid" && model ? "Input" : kind, message: error.message } });
  }
};

async function load(file) {
  if (file.size > MAX_BYTES) throw new KernletError("Limit", `the file's ${file.size} bytes are beyond 2 GiB`);
  const module = await compile().catch((error) => Promise.reject(new KernletError("Module", error.message)));
  const bytes = new Uint8Array(await file.arrayBuffer());
  const start = performance.now();
  model = await Model.load(module, bytes);
  loadMs = performance.now() - start;
}

async function compile() {
  const response = await fetch("kernlet.wasm");
  if (!response.ok) throw new Error(`kernlet.wasm: ${response.status} ${response.statusText}`);
  return WebAssembly.compile(await response.arrayBuffer());
}

function run(inputs) {
  const [times, end] = [[], performance.now() + TIMING.ms];
  let outputs;
  do {
    const start = performance.now();
    outputs = model.run(inputs);
    times.push(performance.now() - start);
  } while (times.length < TIMING.runs && performance.now() < end);
  return { loadMs, times, outputs: outputs.map(summarise) };
}

/** The first values of an output, and the largest with their places, unless the first are all. */
function summarise({ data, ...output }) {
  const largest = [];
  let nans = 0;
  data.forEach((value, index) => {
    if (Number.isNaN(value)) return nans++;
    if (largest.length === SHOWN_VALUES && value <= largest.at(-1).value) return;
    largest.splice(largest.findLastIndex((other) => other.value >= value) + 1, 0, { value, index });
    largest.splice(SHOWN_VALUES);
  });
  const first = [...data.subarray(0, SHOWN_VALUES)];
  return { ...output, first, largest: data.length > SHOWN_VALUES ? largest : null, nans };
}
