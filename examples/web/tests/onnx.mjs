// Writes small ONNX files. The numbers are those of the fields in onnx.proto.

const TYPES = { f32: 1, u8: 2, i8: 3, i32: 6, i64: 7, bool: 9, f16: 10, f64: 11, bf16: 16 };

const varint = (number) => (number < 128 ? [number] : [128 | (number & 127), ...varint(number >>> 7)]);

/** A message from `[field, value]` pairs. A value is a whole number, a string or bytes. */
function message(...fields) {
  const encode = ([field, value]) => {
    if (typeof value === "number") return Buffer.from([...varint(field << 3), ...varint(value)]);
    const bytes = Buffer.from(value);
    return Buffer.concat([Buffer.from([...varint((field << 3) | 2), ...varint(bytes.length)]), bytes]);
  };
  return Buffer.concat(fields.map(encode));
}

const each = (field, values) => values.map((value) => [field, value]);

export function port(name, type, shape) {
  const axes = shape?.map((axis) => message([typeof axis === "number" ? 1 : 2, axis]));
  const tensor = message([1, TYPES[type]], ...(axes ? [[2, message(...each(1, axes))]] : []));
  return message([1, name], [2, message([1, tensor])]);
}

export function weights(name, shape, data) {
  const type = data instanceof Float32Array ? TYPES.f32 : TYPES.i64;
  return message(...each(1, shape), [2, type], [8, name], [9, data.buffer]);
}

export function externalWeights(name, shape, location) {
  return message(...each(1, shape), [2, TYPES.f32], [8, name], [13, message([1, "location"], [2, location])], [14, 1]);
}

export const node = (operator, inputs, output) => message(...each(1, inputs), [2, output], [4, operator]);

export function model({ nodes, constants = [], inputs = [], outputs }) {
  const graph = message(...each(1, nodes), ...each(5, constants), ...each(11, inputs), ...each(12, outputs));
  return message([1, 8], [7, graph], [8, message([2, 17])]);
}
