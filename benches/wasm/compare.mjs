// Times whole networks in kernlet and onnxruntime-web, from the same ONNX files.

import { execFileSync } from "node:child_process";
import { existsSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { createRequire } from "node:module";
import { homedir, tmpdir } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { brotliCompressSync, constants, gzipSync } from "node:zlib";

import { Model, arrayOf } from "../../examples/web/site/kernlet.js";

const USAGE = `usage: benches/wasm/run [--network NAME...] [--rounds N] [--relaxed | --module FILE] [--no-sizes]

  --network NAME...  networks of benches/networks (default: resnet18 mobilenetv2 minilm)
  --rounds N         turns of each engine (default: 15)
  --relaxed          build kernlet with relaxed SIMD
  --module FILE      a module from examples/web/build to use, in place of building it
  --no-sizes         do not compress the modules`;

const MODELS = join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "kernlet/networks/models");
/** How far an output may be from the peer's, as a share of its largest. */
const TOLERANCE = 1e-3;
/** The same for an 8-bit model, as a share of the distance from the peer's output to the float model's. */
const QUANTIZED_TOLERANCE = 0.9;
/** An engine warms up for at least this long, and this many runs, while V8 optimises its hot functions. */
const WARM_UP = { ms: 1000, runs: 6 };
const RUNS_PER_TURN = 2;

const note = console.error;
const beside = (path) => join(import.meta.dirname, path);
const execute = (file, ...args) => execFileSync(file, args, { stdio: ["ignore", "pipe", "inherit"], encoding: "utf8" });

function parseOptions() {
  const [flag, text] = [{ type: "boolean" }, { type: "string" }];
  const options = {
    network: flag,
    rounds: text,
    relaxed: flag,
    module: text,
    "no-sizes": flag,
    help: flag,
    peer: text,
  };
  const { values, positionals } = parseArgs({ options, allowPositionals: true });
  const rounds = Number(values.rounds ?? 15);
  if (!Number.isInteger(rounds) || rounds < 1) throw new Error("--rounds takes a whole number, 1 or more");
  if (values.relaxed && values.module) throw new Error("--relaxed is for a build, and --module skips that");
  return { ...values, rounds, networks: positionals.length ? positionals : ["resnet18", "mobilenetv2", "minilm"] };
}

function build(relaxed) {
  const folder = mkdtempSync(join(tmpdir(), "kernlet-"));
  try {
    execute(beside("../../examples/web/build"), ...(relaxed ? ["--relaxed"] : []), join(folder, "kernlet.wasm"));
    return readFileSync(join(folder, "kernlet.wasm"));
  } finally {
    rmSync(folder, { recursive: true });
  }
}

/** The network that an 8-bit one was made from, or else the same. */
const floatForm = (network) => network.replace(/-int8$/, "");

function fetchMissing(networks) {
  const needed = new Set(networks.flatMap((network) => [floatForm(network), network]));
  const missing = [...needed].filter((network) => !existsSync(join(MODELS, network, "inputs.safetensors")));
  if (missing.length === 0) return;
  note(`Fetching ${missing.join(", ")} to ${MODELS}`);
  const python = join(execute(beside("../networks/install")).trim(), "bin/python");
  execute(python, beside("../networks/models.py"), ...missing.map((network) => join(MODELS, network)));
}

/** The file of a network, and `{ shape, data }` for each of its inputs. */
function read(network) {
  const stored = readFileSync(join(MODELS, network, "inputs.safetensors"));
  const start = 8 + Number(stored.readBigUInt64LE());
  const tensor = ([name, { dtype, shape, data_offsets: offsets }]) => {
    const { buffer } = Uint8Array.from(stored.subarray(start + offsets[0], start + offsets[1]));
    return [name, { shape, data: new (arrayOf(dtype.toLowerCase()))(buffer) }];
  };
  const inputs = Object.fromEntries(Object.entries(JSON.parse(stored.subarray(8, start))).map(tensor));
  return { file: readFileSync(join(MODELS, network, "model.onnx")), inputs };
}

// An engine is a function that runs the network once, and gives the elements of each output.

async function kernlet(module, { file, inputs }) {
  const model = await Model.load(module, file);
  return Object.assign(() => model.run(inputs).map(({ data }) => data), { ports: model.inputs, target: model.target });
}

/** The peer learns the lengths of the dynamic axes of `ports`, so that it can fold the arithmetic on shapes. */
async function onnxruntime(ort, { file, inputs }, ports) {
  const axes = ports.flatMap(({ name, shape }) => (shape ?? []).map((axis, at) => [axis, inputs[name].shape[at]]));
  const isNamed = ([axis]) => typeof axis === "string" && !["", "?"].includes(axis);
  const freeDimensionOverrides = Object.fromEntries(axes.filter(isNamed));
  const settings = { executionProviders: ["wasm"], graphOptimizationLevel: "all", freeDimensionOverrides };
  const session = await ort.InferenceSession.create(file, { ...settings, logSeverityLevel: 3 });
  const feeds = Object.fromEntries(
    ports.map(({ name }) => [name, new ort.Tensor(inputs[name].data, inputs[name].shape)]),
  );
  const run = async () => {
    const outputs = await session.run(feeds);
    return session.outputNames.map((name) => outputs[name].data);
  };
  return Object.assign(run, { release: () => session.release() });
}

const largest = (values) => values.reduce((most, value) => Math.max(most, Math.abs(value)), 0);
const norm = (values) => Math.sqrt(values.reduce((sum, value) => sum + value * value, 0));

function difference(ours, theirs) {
  if (ours.length !== theirs.length) throw new Error(`an output has ${ours.length} values, and not ${theirs.length}`);
  return ours.map((value, index) => value - theirs[index]);
}

/** The largest error among kernlet's outputs, if it is within the tolerance. */
async function checkedError(ort, network, [ours, theirs]) {
  const [outputs, expected] = [await ours(), await theirs()];
  let [scales, size, tolerance] = [expected.map(largest), largest, TOLERANCE];
  if (network !== floatForm(network)) {
    const floats = await onnxruntime(ort, read(floatForm(network)), ours.ports);
    scales = (await floats()).map((output, index) => norm(difference(output, expected[index])));
    [size, tolerance] = [norm, QUANTIZED_TOLERANCE];
    await floats.release();
  }
  const error = largest(expected.map((output, index) => size(difference(outputs[index], output)) / scales[index]));
  if (!(error <= tolerance)) throw new Error(`kernlet's error on ${network} is ${error}, beyond ${tolerance}`);
  return error;
}

/** The milliseconds of each engine. Short turns spread the machine's slow spells over both. */
async function takeTurns(engines, rounds) {
  for (const engine of engines) {
    const end = performance.now() + WARM_UP.ms;
    for (let run = 0; run < WARM_UP.runs || performance.now() < end; run++) await engine();
  }
  const times = engines.map(() => []);
  for (let round = 0; round < rounds; round++) {
    for (const [index, engine] of engines.entries()) {
      for (let run = 0; run < RUNS_PER_TURN; run++) {
        const start = performance.now();
        await engine();
        times[index].push(performance.now() - start);
      }
    }
  }
  return times.map((list) => list.sort((a, b) => a - b)[Math.floor(list.length / 4)]);
}

function compareSizes(ours, theirs) {
  note(`Module, uncompressed: kernlet ${ours.length} bytes, onnxruntime-web ${theirs.length}`);
  const methods = {
    gzip: (bytes) => gzipSync(bytes, { level: 9 }),
    brotli: (bytes) => brotliCompressSync(bytes, { params: { [constants.BROTLI_PARAM_QUALITY]: 9 } }),
  };
  for (const [name, compress] of Object.entries(methods)) {
    const [our, their] = [ours, theirs].map((bytes) => compress(bytes).length);
    note(`Module, ${name}: kernlet ${our} bytes, onnxruntime-web ${their}, ratio ${(our / their).toFixed(2)}`);
    if (our > their / 3) throw new Error("kernlet's compressed module is more than a third of the peer's");
  }
}

async function main() {
  const options = parseOptions();
  if (options.help) return console.log(USAGE);
  fetchMissing(options.networks);
  const bytes = options.module ? readFileSync(options.module) : build(options.relaxed);
  const module = await WebAssembly.compile(bytes);
  const require = createRequire(join(options.peer, "package.json"));
  const ort = require("onnxruntime-web");
  ort.env.wasm.numThreads = 1;

  note(`Node ${process.versions.node}, onnxruntime-web ${ort.env.versions.web}`);
  console.log("network\tthreads\tengine\tms");
  for (const network of options.networks) {
    const files = read(network);
    const ours = await kernlet(module, files);
    const theirs = await onnxruntime(ort, files, ours.ports);
    const error = await checkedError(ort, network, [ours, theirs]);
    const [our, their] = await takeTurns([ours, theirs], options.rounds);
    await theirs.release();
    console.log(`${network}\t1\tkernlet\t${our.toFixed(2)}\n${network}\t1\tonnxruntime-web\t${their.toFixed(2)}`);
    note(`  ${network}: speed-up ${(their / our).toFixed(2)} with ${ours.target}, error ${error.toExponential(1)}`);
  }
  // This is the smallest of the peer's builds, and the one that has just run.
  const peer = require.resolve("onnxruntime-web/ort-wasm-simd-threaded.wasm");
  if (!options["no-sizes"]) compareSizes(bytes, readFileSync(peer));
}

await main().catch((error) => {
  note(`error: ${error.message ?? error}`);
  process.exitCode = 1;
});
