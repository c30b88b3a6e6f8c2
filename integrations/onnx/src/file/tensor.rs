//! Reading a tensor's elements from a model, or from a file beside it.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Component, Path};

use kernlet::half::{bf16, f16};

use super::proto::TensorProto;
use crate::element::with_float;
use crate::env::Env;
use crate::error::{ensure, error};
use crate::value::{Value, to_shape};
use crate::{Element, ElementType, Result};

/// The `data_location` of a tensor in another file.
const EXTERNAL: i32 = 1;

/// Reads `tensor`. Nothing is allocated for data that is not there.
pub(super) fn read(env: &mut Env<'_>, tensor: &TensorProto, folder: Option<&Path>) -> Result<Value> {
    let (ty, shape) = (ElementType::from_code(tensor.data_type.into())?, to_shape(&tensor.dims)?);
    let bytes = shape.iter().product::<usize>() * stored_bytes(ty);
    if tensor.data_location == EXTERNAL {
        let file = open_external(tensor, folder, bytes)?;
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
    let ty = value.ty();
    let mut read = |bytes: &mut [u8]| source.read_exact(bytes).map_err(|cause| error!(Io, "{cause}"));
    if ty.is_float() && ty != ElementType::F64 && cfg!(target_endian = "little") {
        with_float!(ty, T => read(bytemuck::cast_slice_mut(value.as_mut_slice::<T>()?)))?;
        return Ok(value);
    }
    let mut bytes = vec![0; value.len() * stored_bytes(ty)];
    read(&mut bytes)?;
    let words = bytes
        .chunks(stored_bytes(ty))
        .map(|bytes| bytes.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte)));
    fn fill<T: Element>(value: &mut Value, elements: impl Iterator<Item = T>) -> Result<()> {
        value.as_mut_slice()?.iter_mut().zip(elements).for_each(|(to, from)| *to = from);
        Ok(())
    }
    match ty {
        ElementType::F32 => fill(&mut value, words.map(|bits| f32::from_bits(bits as u32))),
        ElementType::F64 => fill(&mut value, words.map(|bits| f64::from_bits(bits) as f32)),
        ElementType::F16 => fill(&mut value, words.map(|bits| f16::from_bits(bits as u16))),
        ElementType::Bf16 => fill(&mut value, words.map(|bits| bf16::from_bits(bits as u16))),
        ElementType::Bool => fill(&mut value, words.map(|bits| bits != 0)),
        _ => fill(&mut value, words.map(|bits| ty.wrap(bits as i64))),
    }?;
    Ok(value)
}

/// The file that holds the `bytes` of `tensor`, at their start.
fn open_external(tensor: &TensorProto, folder: Option<&Path>, bytes: usize) -> Result<File> {
    let entry =
        |key: &str| tensor.external_data.iter().find(|entry| entry.key == key).map(|entry| &*entry.value);
    let number = |key, default| match entry(key) {
        Some(text) => text.parse::<u64>().map_err(|_| error!(Invalid, "the {key} of its data is {text:?}")),
        None => Ok(default),
    };
    let location = Path::new(entry("location").unwrap_or_default());
    let folder =
        folder.ok_or_else(|| error!(Io, "its data is in {location:?}, so load the model by its path"))?;
    let is_inside =
        location.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
    ensure!(is_inside, Invalid, "its data is in {location:?}, outside the model's folder");

    let failed = |cause| error!(Io, "{location:?}: {cause}");
    let path = folder.join(location).canonicalize().map_err(failed)?;
    ensure!(
        path.starts_with(folder.canonicalize().map_err(failed)?),
        Invalid,
        "{location:?} links out of the model's folder"
    );
    // Opening a pipe would wait for ever.
    ensure!(path.is_file(), Invalid, "its data is in {location:?}, which is no ordinary file");
    let mut file = File::open(path).map_err(failed)?;
    let (offset, length, size) =
        (number("offset", 0)?, number("length", bytes as u64)?, file.metadata().map_err(failed)?.len());
    ensure!(length == bytes as u64, Invalid, "it takes {bytes} bytes, but its data has a length of {length}");
    ensure!(
        offset.saturating_add(length) <= size,
        Invalid,
        "{location:?} has {size} bytes, too few for {length} from {offset} on"
    );
    file.seek(SeekFrom::Start(offset)).map_err(failed)?;
    Ok(file)
}
