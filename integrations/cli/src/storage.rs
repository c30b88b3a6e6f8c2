//! Inputs and outputs in safetensors files, which store each in the type that the model declares.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use kernlet_onnx::kernlet::half::{bf16, f16};
use kernlet_onnx::{Element, ElementType, Output, Port};
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};

use crate::data::{self, Data};

/// A tensor for each of the `ports`.
pub fn read(path: &Path, ports: &[Port]) -> Result<Vec<Box<dyn Data>>> {
    let read = || {
        let bytes = fs::read(path)?;
        let file = SafeTensors::deserialize(&bytes)
            .map_err(|cause| anyhow!("this is no safetensors file, or a damaged one: {cause}"))?;
        let names: Vec<_> = ports.iter().map(Port::name).collect();
        if let Some(name) = file.names().into_iter().filter(|name| !names.contains(name)).min() {
            bail!("the model has no input {name:?}, but {names:?}");
        }
        let input = |port: &Port| match file.tensor(port.name()) {
            Ok(tensor) => decode(port, &tensor),
            Err(_) => bail!("the model takes input {port}, but got none"),
        };
        ports.iter().map(input).collect::<Result<_>>()
    };
    read().with_context(|| path.display().to_string())
}

fn decode(port: &Port, tensor: &TensorView<'_>) -> Result<Box<dyn Data>> {
    let (ty, shape) = (tensor.dtype(), tensor.shape());
    let name = format!("{ty:?}").to_lowercase();
    ensure!(
        ty == dtype(port.element_type())? && port.admits(shape),
        "the model takes input {port}, but got {name}{shape:?}"
    );
    let width = ty.bitsize() / 8;
    let bits = |index: usize| {
        tensor.data()[index * width..][..width].iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte))
    };
    let spare = 64 - ty.bitsize();
    match ty {
        Dtype::F64 => data::from_fn(shape, |index| f64::from_bits(bits(index)) as f32),
        Dtype::F32 => data::from_fn(shape, |index| f32::from_bits(bits(index) as u32)),
        Dtype::F16 => data::from_fn(shape, |index| f16::from_bits(bits(index) as u16)),
        Dtype::BF16 => data::from_fn(shape, |index| bf16::from_bits(bits(index) as u16)),
        Dtype::BOOL => data::from_fn(shape, |index| bits(index) != 0),
        Dtype::I8 => data::from_fn(shape, |index| bits(index) as i8),
        Dtype::U8 => data::from_fn(shape, |index| bits(index) as u8),
        Dtype::I16 | Dtype::I32 => data::from_fn(shape, |index| (bits(index) << spare) as i64 >> spare),
        _ => data::from_fn(shape, |index| bits(index) as i64),
    }
}

/// The bytes of a file with these `outputs`.
pub fn encode(outputs: &[Output]) -> Result<Vec<u8>> {
    let bytes = outputs.iter().map(encode_elements).collect::<Result<Vec<_>>>()?;
    // A graph may list an output twice.
    let mut tensors = BTreeMap::new();
    for (output, bytes) in outputs.iter().zip(&bytes) {
        let tensor = TensorView::new(dtype(output.element_type())?, output.shape().into(), bytes)?;
        tensors.insert(output.name(), tensor);
    }
    Ok(safetensors::serialize(tensors, None)?)
}

fn encode_elements(output: &Output) -> Result<Vec<u8>> {
    fn each<T: Element>(output: &Output, bits: impl Fn(T) -> u64) -> Result<Vec<u8>> {
        let (elements, width) = (output.as_slice()?, dtype(output.element_type())?.bitsize() / 8);
        let mut bytes = Vec::with_capacity(elements.len() * width);
        elements.iter().for_each(|&element| bytes.extend_from_slice(&bits(element).to_le_bytes()[..width]));
        Ok(bytes)
    }
    match output.element_type() {
        ElementType::F64 => each(output, |x: f32| f64::from(x).to_bits()),
        ElementType::F32 => each(output, |x: f32| x.to_bits().into()),
        ElementType::F16 => each(output, |x: f16| x.to_bits().into()),
        ElementType::Bf16 => each(output, |x: bf16| x.to_bits().into()),
        ElementType::I8 => each(output, |x: i8| x as u64),
        ElementType::U8 => each(output, |x: u8| x.into()),
        ElementType::Bool => each(output, |x: bool| x.into()),
        _ => each(output, |x: i64| x as u64),
    }
}

pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    fs::write(path, bytes).with_context(|| path.display().to_string())
}

fn dtype(ty: ElementType) -> Result<Dtype> {
    Ok(match ty {
        ElementType::F32 => Dtype::F32,
        ElementType::F16 => Dtype::F16,
        ElementType::Bf16 => Dtype::BF16,
        ElementType::F64 => Dtype::F64,
        ElementType::I8 => Dtype::I8,
        ElementType::I16 => Dtype::I16,
        ElementType::I32 => Dtype::I32,
        ElementType::I64 => Dtype::I64,
        ElementType::U8 => Dtype::U8,
        ElementType::U16 => Dtype::U16,
        ElementType::U32 => Dtype::U32,
        ElementType::U64 => Dtype::U64,
        ElementType::Bool => Dtype::BOOL,
        _ => bail!("safetensors has no type for {ty}"),
    })
}
