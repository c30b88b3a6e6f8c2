// Drives the page in headless Chromium. `../test` builds the module, and sets the variables read here.

import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync, readdirSync } from "node:fs";
import { createServer } from "node:http";
import { createRequire } from "node:module";
import { extname } from "node:path";
import { after, afterEach, beforeEach, describe, test } from "node:test";

import { externalWeights, model, node, port, weights } from "./onnx.mjs";

const { CHROMIUM, MODULE, TOOLS } = process.env;
const SITE = new URL("../site/", import.meta.url);
const MEDIA_TYPES = { ".html": "text/html", ".css": "text/css", ".js": "text/javascript" };

const files = new Map(readdirSync(SITE).map((name) => [`/${name}`, readFileSync(new URL(name, SITE))]));
const server = createServer(({ url }, response) => {
  response.writeHead(files.has(url) ? 200 : 404, { "content-type": MEDIA_TYPES[extname(url)] ?? "application/wasm" });
  response.end(files.get(url));
}).listen(0, "127.0.0.1");
await once(server, "listening");

const browser = await createRequire(`${TOOLS}/`)("playwright-core").chromium.launch({
  executablePath: CHROMIUM,
  // With 64 MiB for WebAssembly, running out of memory takes no time.
  args: ["--disable-gpu", "--disable-quic", "--js-flags=--wasm-max-mem-pages=1024"],
});
const page = await browser.newPage({ viewport: { width: 360, height: 740 } });
const uncaught = [];
page.on("pageerror", (error) => uncaught.push(error));

const text = async (selector) => (await page.innerText(selector)).replace(/\s+/g, " ").trim();
const pick = (buffer) => page.setInputFiles("#file", { name: "model.onnx", mimeType: "", buffer });

/** The text of the outputs, or of the error. */
async function outcome() {
  await page.waitForSelector("#result:visible, #error:visible");
  return text((await page.isVisible("#error")) ? "#error" : "#outputs");
}

async function open(file) {
  await pick(file);
  return outcome();
}

async function runWith(axis, length) {
  await page.fill(`[name="${axis}"]`, length);
  await page.click("#run");
  return outcome();
}

// A mask is drawn as ones, so each row of the output is the sums of the columns, or 0 where that is negative.
const LAYER = model({
  nodes: [node("MatMul", ["mask", "w"], "sums"), node("Relu", ["sums"], "<b>y</b>")],
  constants: [weights("w", [2, 3], Float32Array.of(1, -2, 3, 0.5, -5, 6))],
  inputs: [port("mask", "f32", ["batch", 2])],
  outputs: [port("<b>y</b>", "f32")],
});
const LAYER_OUTPUT = "<b>y</b> f32[1, 3] Values 1.5 0 9";

// Its output has 4 MB for each row.
const WIDENING = model({
  nodes: [node("Expand", ["mask", "shape"], "y")],
  constants: [weights("shape", [2], BigInt64Array.of(1n, 1000000n))],
  inputs: [port("mask", "f32", ["rows", 1])],
  outputs: [port("y", "f32")],
});

describe("the page", () => {
  beforeEach(async () => {
    files.set("/kernlet.wasm", readFileSync(MODULE));
    await page.goto(`http://127.0.0.1:${server.address().port}/index.html`);
  });
  afterEach(() => assert.deepEqual(uncaught.splice(0), []));
  after(() => browser.close().then(() => server.close()));

  test("shows a model's outputs and time, at any length of its axes", async () => {
    assert.equal(await open(LAYER), LAYER_OUTPUT);
    assert.equal(await text("#inputs"), "mask f32[batch, 2]");
    assert.match(await text("#run-time"), /\d ms$/);
    assert.equal(page.workers().length, 1);
    const expected = "<b>y</b> f32[2, 3] First 1.5 0 9 1.5 0 Largest 9 at 2 9 at 5 1.5 at 0 1.5 at 3 0 at 1";
    assert.equal(await runWith("batch", "2"), expected);
    assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth));
  });

  test("carries every type in and out, and takes a shape that the file leaves open", async () => {
    const types = ["f32", "f16", "bf16", "f64", "i8", "u8", "i32", "i64", "bool"];
    const file = model({
      nodes: types.map((type) =>
        node(type === "bool" ? "Not" : "Add", Array(type === "bool" ? 1 : 2).fill(`mask_${type}`), type),
      ),
      inputs: types.map((type) => port(`mask_${type}`, type, type === "bool" ? null : [2])),
      outputs: types.map((type) => port(type, type)),
    });
    const sums = types
      .slice(0, -1)
      .map((type) => `${type} ${type}[2] Values 2 2`)
      .join(" ");
    assert.equal(await open(file), `${sums} bool bool[1] Values 0`);
    assert.equal(await runWith("shape of mask_bool", "2x1"), `${sums} bool bool[2, 1] Values 0 0`);
  });

  test("says why it refuses a file, and then runs another", async () => {
    const [inputs, outputs] = [[port("x", "f32", [2])], [port("y", "f32")]];
    const refusals = [
      [Buffer.from("<!doctype html>"), /^This is not a valid ONNX file/],
      [LAYER.subarray(0, 60), /^This is not a valid ONNX file/],
      [model({ nodes: [node("Levitate", ["x"], "y")], inputs, outputs }), /unsupported operators: Levitate$/],
      [
        model({
          nodes: [node("Add", ["x", "w"], "y")],
          constants: [externalWeights("w", [2], "w.bin")],
          inputs,
          outputs,
        }),
        /^This model keeps its weights in another file.*w\.bin/,
      ],
      [
        // The low 32 bits of this index are within the axis.
        model({
          nodes: [node("Gather", ["x", "at"], "y")],
          constants: [weights("at", [1], BigInt64Array.of(1n << 32n))],
          inputs,
          outputs,
        }),
        /^The model does not run on these inputs.*index 4294967296 is outside/,
      ],
    ];
    for (const [file, expected] of refusals) assert.match(await open(file), expected);
    assert.equal(await open(LAYER), LAYER_OUTPUT);
  });

  test("outlives a lack of memory, and a trap", async () => {
    assert.match(await open(WIDENING), /^y f32\[1, 1000000\]/);
    assert.match(await runWith("rows", "100"), /^Out of memory.*cannot allocate/);
    assert.match(await runWith("rows", "9999999999"), /^Out of memory.*beyond 2 GiB/);
    // The output fits, but not its copy for JavaScript.
    assert.match(await runWith("rows", "9"), /^The model crashed.*out of memory/);
    assert.match(await runWith("rows", "2"), /^y f32\[2, 1000000\]/);
  });

  test("stops a run", async () => {
    await open(WIDENING);
    const closed = once(page.workers()[0], "close");
    await page.evaluate(() => ["run", "stop"].forEach((id) => document.getElementById(id).click()));
    await closed;
    assert.ok(await page.isHidden("#busy"));
    assert.match(await runWith("rows", "0"), /^y f32\[0, 1000000\] Values none/);
  });

  test("says that the module is missing", async () => {
    files.delete("/kernlet.wasm");
    assert.match(await open(LAYER), /^The WebAssembly module did not load.*404/);
  });

  test("says that the browser lacks SIMD", async () => {
    await page.addInitScript(() => (WebAssembly.validate = () => false));
    await page.reload();
    assert.match(await outcome(), /^This browser lacks WebAssembly SIMD/);
    assert.ok(await page.isHidden("#picker"));
  });
});
