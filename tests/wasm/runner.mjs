// Cargo's runner for wasm32-unknown-unknown: node runner.mjs PROGRAM [FILTER...] [--skip FILTER]...
//
// attribute.rs exports each test, and each runs in an instance of its own, since a panic is a trap.
// A program without a harness runs its `main`. tests/common/host/node.rs is the other side of the imports.

import { readFileSync, readdirSync, writeFileSync } from "node:fs";

const [program, ...words] = process.argv.slice(2);
const module = new WebAssembly.Module(readFileSync(program));

// Calls an export of a new instance, and returns whether it succeeded.
function succeeds(entry) {
  let subject = entry;
  let reply;
  const services = {
    announce: (name) => void (subject = name),
    arguments: () => [program, ...words].join("\0"),
    list: (folder) => readdirSync(folder).join("\0"),
    print: (line) => console.log(line),
    read: (path) => readFileSync(path),
    var: (name) => process.env[name] ?? "",
    write: (path, text) => writeFileSync(path, text),
  };
  const bytes = (start, length) => Buffer.from(exports.memory.buffer, start >>> 0, length >>> 0);
  const host = {
    request(start, length) {
      const [service, ...operands] = bytes(start, length).toString().split("\0");
      reply = Buffer.from(services[service](...operands) ?? "");
      return reply.length;
    },
    take_reply: (start) => reply.copy(bytes(start, reply.length)),
  };
  const { exports } = new WebAssembly.Instance(module, { host });
  try {
    exports.report_panics();
    return !exports[entry]();
  } catch (error) {
    console.log(`FAILED ${subject}: ${error}`);
    return false;
  }
}

function passes(tests) {
  const skips = words.filter((_, at) => words[at - 1] === "--skip");
  const filters = words.filter((word) => !word.startsWith("-") && !skips.includes(word));
  const unmatched = filters.find((filter) => !tests.some((test) => test.includes(filter)));
  if (unmatched) throw new Error(`no test matches ${unmatched}`);

  const matches = (test, patterns) => patterns.some((pattern) => test.includes(pattern));
  const chosen = tests.filter((test) => (filters.length === 0 || matches(test, filters)) && !matches(test, skips));
  const failed = chosen.filter((test) => !succeeds(test)).length;
  console.log(`${chosen.length - failed} passed, ${failed} failed`);
  return failed === 0;
}

const tests = WebAssembly.Module.exports(module).map(({ name }) => name).filter((name) => name.includes("::"));
process.exitCode = (tests.length > 0 ? passes(tests.sort()) : succeeds("main")) ? 0 : 1;
