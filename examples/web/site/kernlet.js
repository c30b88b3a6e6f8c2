// Runs ONNX models with the module that `src/lib.rs` describes, in a browser or in Node.

/** The module's memory is at most 4 GiB, and Rust allocates at most half of that at once. */
export const MAX_BYTES = 2 ** 31 - 1;

/** The typed array that carries elements of the ONNX `type`, such as "f16". */
export function arrayOf(type) {
  if (type.includes("f")) return Float32Array;
  return { i8: Int8Array, u8: Uint8Array, bool: Uint8Array }[type] ?? BigInt64Array;
}

export const elementCount = (shape) => shape.reduce((product, length) => product * length, 1);

/** Its `kind` is that of kernlet-onnx's `ErrorKind`, or "Trap", after which the model must be loaded again. */
export class KernletError extends Error {
  constructor(kind, message) {
    super(message);
    this.kind = kind;
  }
}

/** A model in an instance of its own. An instance's memory never shrinks, but is freed with the model. */
export class Model {
  #exports;

  /** Loads the `bytes` of an ONNX file into a new instance of the compiled `module`. */
  static async load(module, bytes) {
    const model = new Model();
    model.#exports = (await WebAssembly.instantiate(module)).exports;
    model.#push(bytes);
    const { inputs, target } = model.#call("load");
    /** Each is `{ name, type, shape }`. A dynamic axis is its name, and a shape that the file leaves open is null. */
    model.inputs = inputs;
    /** The instruction set of the kernels. */
    model.target = target;
    return model;
  }

  /** Takes `{ shape, data }` for each input by name, and returns a list of `{ name, type, shape, data }`. */
  run(inputs) {
    const buffers = this.inputs.flatMap(({ name, type }) => {
      const [{ shape, data } = {}, Elements] = [inputs[name], arrayOf(type)];
      if (!(data instanceof Elements) || !shape?.every((length) => length === length >>> 0)) {
        throw new KernletError("Input", `input "${name}" takes a shape and a ${Elements.name}`);
      }
      if (data.byteLength > MAX_BYTES) throw new KernletError("Limit", `input "${name}" is beyond 2 GiB`);
      return [Uint32Array.from(shape), data];
    });
    buffers.forEach((buffer) => this.#push(buffer));
    return this.#call("run").map(({ address, ...output }) => {
      const Elements = arrayOf(output.type);
      const end = address + elementCount(output.shape) * Elements.BYTES_PER_ELEMENT;
      return { ...output, data: new Elements(this.#exports.memory.buffer.slice(address, end)) };
    });
  }

  #push({ buffer, byteOffset, byteLength }) {
    const address = this.#call("push_argument", Math.min(byteLength, MAX_BYTES + 1));
    new Uint8Array(this.#exports.memory.buffer).set(new Uint8Array(buffer, byteOffset, byteLength), address);
  }

  #call(name, ...values) {
    if (!this.#exports) throw new KernletError("Trap", "the model has crashed, and must be loaded again");
    try {
      this.#exports[name](...values);
    } catch (trap) {
      // Where Rust cannot report that an allocation has failed, it traps without a panic.
      const cause = this.#reply().panic ?? `it has probably run out of memory (${trap.message})`;
      this.#exports = null;
      throw new KernletError("Trap", cause);
    }
    const { value, kind, message } = this.#reply();
    if (kind) throw new KernletError(kind, message);
    return value;
  }

  #reply() {
    // An address arrives as a signed number.
    const address = this.#exports.reply() >>> 0;
    const bytes = new Uint8Array(this.#exports.memory.buffer, address);
    return JSON.parse(new TextDecoder().decode(bytes.subarray(0, bytes.indexOf(0))) || "{}");
  }
}
