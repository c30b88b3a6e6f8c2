// Inputs for a visitor who has none. A file does not say which values make sense, so they follow its names.

import { KernletError, MAX_BYTES, arrayOf, elementCount } from "./kernlet.js";

const IMAGE_SIDE = 224;
const SEQUENCE_LENGTH = 128;
/** Even a vocabulary of letters has this many tokens. */
const TOKENS = 26;
/** An input of so few elements is a setting, such as a scale. */
const SETTING_ELEMENTS = 4;

/** Axes that share a name share a length. One without a name is called after its place. */
const axisName = (port, index) =>
  ["", "?"].includes(port.shape[index]) ? `${port.name}[${index}]` : port.shape[index];
const shapeName = (port) => `shape of ${port.name}`;

function guess(name, index, rank) {
  if (index === 0 || /batch/i.test(name)) return 1;
  // A decoder starts with an empty cache.
  if (/^past[^+]*$/i.test(name)) return 0;
  if (rank < 4 || /seq/i.test(name)) return SEQUENCE_LENGTH;
  return /channel/i.test(name) ? 3 : IMAGE_SIDE;
}

/** A map from the name of each dynamic axis to a likely length, and of each open shape to a list of lengths. */
export function guessLengths(ports) {
  const lengths = new Map();
  for (const port of ports) {
    if (!port.shape) lengths.set(shapeName(port), [1]);
    port.shape?.forEach((axis, index) => {
      if (typeof axis === "string") lengths.set(axisName(port, index), guess(axis, index, port.shape.length));
    });
  }
  return lengths;
}

/** `{ shape, data }` for each of the `ports` by name, the same on every call. */
export function drawInputs(ports, lengths) {
  const shapeOf = (port) =>
    port.shape?.map((axis, index) => (typeof axis === "string" ? lengths.get(axisName(port, index)) : axis)) ??
    lengths.get(shapeName(port));
  const sequence = ports.map(shapeOf).find((shape) => shape.length > 1)?.[1] ?? 1;
  let state = 1;
  const random = () => (state = (state * 48271) % 2147483647) / 2147483647;

  const draw = (port) => {
    const [shape, Elements] = [shapeOf(port), arrayOf(port.type)];
    if (elementCount(shape) * Elements.BYTES_PER_ELEMENT > MAX_BYTES) {
      throw new KernletError("Limit", `input "${port.name}" of shape [${shape.join(", ")}] is beyond 2 GiB`);
    }
    const [value, convert] = [rule(port, shape, sequence, random), Elements === BigInt64Array ? BigInt : Number];
    return [port.name, { shape, data: new Elements(elementCount(shape)).map((_, index) => convert(value(index))) }];
  };
  return Object.fromEntries(ports.map(draw));
}

/** A function from the place of an element to its value. */
function rule({ name, type }, shape, sequence, random) {
  const isSetting = shape.length < 2 && elementCount(shape) <= SETTING_ELEMENTS;
  if (/mask/i.test(name)) return () => 1;
  if (arrayOf(type) === Float32Array) return isSetting ? () => 1 : random;
  if (type.endsWith("8")) return () => random() * 256;
  if (type === "bool" || /type|segment/i.test(name)) return () => 0;
  if (/position/i.test(name)) return (index) => index % (shape.at(-1) ?? 1);
  if (/len/i.test(name)) return () => sequence;
  return isSetting ? () => 1 : () => Math.floor(random() * TOKENS);
}
