// The page. A worker does the work, so that a run which is slow, or crashes, can be ended.

/** A title and a hint for each kind of error. */
const ERRORS = {
  Invalid: ["This is not a valid ONNX file", "It may be damaged, or in another format."],
  Unsupported: ["This model needs something that kernlet lacks", "docs/onnx.md lists the operators and types."],
  Io: ["This model keeps its weights in another file", "Save it as one file, without external data."],
  Limit: ["Out of memory", "WebAssembly has 4 GiB at most. Try shorter axes, or a smaller model."],
  Input: ["The model does not run on these inputs", "If it has dynamic axes, try other lengths."],
  Trap: ["The model crashed", "Try again with shorter axes, or choose another file."],
  Module: ["The WebAssembly module did not load", "Build it with examples/web/build, and try again."],
  Simd: ["This browser lacks WebAssembly SIMD", "Use a current version of Chrome, Firefox or Safari."],
  Other: ["Something went wrong", "Choose the file again."],
};

/** A module with one function, which returns a vector: `(func (result v128) i32.const 0 i8x16.splat)`. */
const SIMD_PROBE = [
  0, 97, 115, 109, 1, 0, 0, 0, 1, 5, 1, 96, 0, 1, 123, 3, 2, 1, 0, 10, 8, 1, 6, 0, 65, 0, 253, 15, 11,
];

const $ = (id) => document.getElementById(id);
let file, worker;

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

/** Shows one of "busy", "error" and "result", or none. */
function show(panel) {
  for (const id of ["busy", "error", "result"]) $(id).hidden = id !== panel;
  $("run").disabled = panel === "busy";
}

/** This is also the only way to free the module's memory. */
function stop() {
  worker?.terminate();
  worker = null;
  show(null);
}

function choose(chosen) {
  if (!chosen || $("picker").hidden) return;
  stop();
  file = chosen;
  const size = file.size < 1e6 ? `${(file.size / 1e3).toFixed(1)} kB` : `${(file.size / 1e6).toFixed(1)} MB`;
  $("file-name").textContent = file.name;
  $("file-note").textContent = `${size} · choose another file`;
  $("model").hidden = true;
  start();
}

function start(lengths) {
  $("status").textContent = worker ? "Running…" : "Loading…";
  show("busy");
  worker ??= Object.assign(new Worker("worker.js", { type: "module" }), {
    onmessage({ data: { loaded, result, error } }) {
      if (loaded) showModel(loaded);
      if (result) showResult(result);
      if (error) showError(error);
    },
    onerror: ({ message }) => showError({ kind: "Other", message: message ?? "the worker did not start" }),
  });
  worker.postMessage({ file, lengths });
}

function signature({ name, type, shape }) {
  const axes = shape ? `[${shape.map((axis) => (axis === "" ? "?" : axis)).join(", ")}]` : "";
  const parts = [element("code", {}, name), element("code", { className: "muted" }, type + axes)];
  return element("div", { className: "signature" }, ...parts);
}

function showModel({ inputs, lengths }) {
  const field = ([name, value]) => {
    const kind = Array.isArray(value)
      ? { pattern: "(\\d+(x\\d+)*)?", title: "Lengths, as in 1x3x224x224", value: value.join("x") }
      : { type: "number", min: 0, required: true, value };
    return element("label", {}, name, element("input", { name, ...kind }));
  };
  $("inputs").replaceChildren(...inputs.map((port) => element("div", { className: "tensor" }, signature(port))));
  $("axes").replaceChildren(...[...lengths].map(field));
  $("model").hidden = false;
  $("status").textContent = "Running…";
}

function readLengths() {
  const read = ({ type, value }) => (type === "number" ? Number(value) : (value.match(/\d+/g) ?? []).map(Number));
  return new Map([...$("axes").querySelectorAll("input")].map((input) => [input.name, read(input)]));
}

const number = (value) => String(typeof value === "bigint" ? value : Number(value.toPrecision(5)));
const duration = (ms) => (ms < 0.1 ? "< 0.1 ms" : `${ms.toFixed(ms < 100 ? 1 : 0)} ms`);

function output({ first, largest, nans, ...port }) {
  const row = (title, values) => [element("dt", {}, title), element("dd", {}, ...values)];
  const value = (value, ...rest) => element("code", {}, number(value), ...rest);
  const placed = (entry) => value(entry.value, element("small", {}, ` at ${entry.index}`));
  const rows = [
    ...row(largest ? "First" : "Values", first.length ? first.map((x) => value(x)) : ["none"]),
    ...(largest?.length ? row("Largest", largest.map(placed)) : []),
    ...(nans ? row("NaNs", [element("code", {}, nans)]) : []),
  ];
  return element("div", { className: "tensor" }, signature(port), element("dl", { className: "values" }, ...rows));
}

function showResult({ loadMs, times, outputs }) {
  $("runs").textContent = times.length > 1 ? `Best of ${times.length}` : "One run";
  $("run-time").textContent = duration(Math.min(...times));
  $("first-time").textContent = duration(times[0]);
  $("load-time").textContent = duration(loadMs);
  $("outputs").replaceChildren(...outputs.map(output));
  show("result");
}

function showError({ kind, message }) {
  // A worker may be in any state after an error, so the next run gets a new one.
  stop();
  [$("error-title").textContent, $("error-hint").textContent] = ERRORS[kind] ?? ERRORS.Other;
  $("error-cause").textContent = message;
  show("error");
}

$("file").onchange = ({ target }) => {
  choose(target.files[0]);
  // Choosing the same file again must count as a change.
  target.value = "";
};
document.ondragover = (event) => event.preventDefault();
document.ondrop = (event) => {
  event.preventDefault();
  choose(event.dataTransfer.files[0]);
};
$("model").onsubmit = (event) => {
  event.preventDefault();
  start(readLengths());
};
$("stop").onclick = stop;

if (!globalThis.WebAssembly?.validate(Uint8Array.from(SIMD_PROBE))) {
  $("picker").hidden = true;
  showError({ kind: "Simd", message: "" });
}
