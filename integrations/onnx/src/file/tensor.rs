//! Reading a tensor's elements from a model, or from a file beside it.

use std::io::Read;

use kernlet::half::{bf16, f16};

use super::external::ExternalFiles;
use super::proto::TensorProto;
use crate::element::{with_byte, with_movable};
use crate::env::Env;
use crate::error::{ensure, error};
use crate::value::{Value, to_shape};
use crate::{Element, ElementType, Result};

/// Elements that need converting are read this many at a time.
const CHUNK: usize = 1 << 13;

/// Reads `tensor`. Nothing is allocated for data that is not there.
pub(super) fn read(env: &mut Env<'_>, tensor: &TensorProto, files: &ExternalFiles) -> Result<Value> {
    let (ty, shape) = (ElementType::from_code(tensor.data_type.into())?, to_shape(&tensor.dims)?);
    let bytes = shape.iter().product::<usize>() * stored_bytes(ty);
    if tensor.is_external() {
        let file = files.open(tensor, bytes)?;
        return from_bytes(env.allocate(ty, &shape)?, file);
    }
    let given = tensor.raw_data.len();
    if given > 0 {
        ensure!(given == bytes, Invalid, "{ty}{shape:?} takes {bytes} bytes, but the file has {given}");
        return from_bytes(env.allocate(ty, &shape)?, &*tensor.raw_data);
    }
    let TensorProto { float_data, double_data, int32_data, int64_data, uint64_data, .. } = tensor;
    let list = List { env, ty, shape: &shape };
    match ty {
        ElementType::F32 => list.of(float_data, |x| x),
        ElementType::F64 => list.of(double_data, |x| x as f32),
        ElementType::F16 => list.of(int32_data, |bits| f16::from_bits(bits as u16)),
        ElementType::Bf16 => list.of(int32_data, |bits| bf16::from_bits(bits as u16)),
        ElementType::Bool => list.of(int32_data, |x| x != 0),
        ElementType::I8 | ElementType::U8 => with_byte!(ty, T => list.of(int32_data, |x| x as T)),
        ElementType::I64 => list.of(int64_data, |x| x),
        ElementType::U32 | ElementType::U64 => list.of(uint64_data, |x| ty.wrap(x as i64)),
        _ => list.of(int32_data, |x| ty.wrap(x.into())),
    }
}

/// The bytes of an element in a file.
fn stored_bytes(ty: ElementType) -> usize {
    use ElementType::*;
    match ty {
        I8 | U8 | Bool => 1,
        F16 | Bf16 | I16 | U16 => 2,
        F32 | I32 | U32 => 4,
        F64 | I64 | U64 => 8,
    }
}

/// A tensor whose elements are a list of numbers.
struct List<'a, 'e> {
    env: &'a mut Env<'e>,
    ty: ElementType,
    shape: &'a [usize],
}

impl List<'_, '_> {
    fn of<A: Copy, T: Element>(self, numbers: &[A], convert: impl Fn(A) -> T) -> Result<Value> {
        let (Self { env, ty, shape }, given) = (self, numbers.len());
        ensure!(given == shape.iter().product(), Invalid, "{ty}{shape:?} has {given} elements in the file");
        let mut value = env.allocate(ty, shape)?;
        value.as_mut_slice()?.iter_mut().zip(numbers).for_each(|(to, &from)| *to = convert(from));
        Ok(value)
    }
}

/// Fills `value` from little-endian bytes.
fn from_bytes(mut value: Value, mut source: impl Read) -> Result<Value> {
    let (ty, to, from) = (value.ty(), &mut value, &mut source);
    match ty {
        _ if ty.is_byte() || ty.is_float() && ty == ty.held_as() && cfg!(target_endian = "little") => {
            with_movable!(ty, T => read_exact(from, bytemuck::cast_slice_mut(to.as_mut_slice::<T>()?)))
        }
        ElementType::F32 => convert(from, to, |bits| f32::from_bits(bits as u32)),
        ElementType::F64 => convert(from, to, |bits| f64::from_bits(bits) as f32),
        ElementType::F16 => convert(from, to, |bits| f16::from_bits(bits as u16)),
        ElementType::Bf16 => convert(from, to, |bits| bf16::from_bits(bits as u16)),
        ElementType::Bool => convert(from, to, |bits| bits != 0),
        _ => convert(from, to, |bits| ty.wrap(bits as i64)),
    }?;
    Ok(value)
}

/// Fills `value` with the `element` that each one's bits stand for.
fn convert<T: Element>(source: &mut dyn Read, value: &mut Value, element: impl Fn(u64) -> T) -> Result<()> {
    let (width, mut bytes) = (stored_bytes(value.ty()), Vec::new());
    for chunk in value.as_mut_slice()?.chunks_mut(CHUNK) {
        bytes.resize(chunk.len() * width, 0);
        read_exact(source, &mut bytes)?;
        for (to, bytes) in chunk.iter_mut().zip(bytes.chunks(width)) {
            *to = element(bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte)));
        }
    }
    Ok(())
}

fn read_exact(source: &mut dyn Read, bytes: &mut [u8]) -> Result<()> {
    source.read_exact(bytes).map_err(|cause| error!(Io, "{cause}"))
}
