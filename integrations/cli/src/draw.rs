//! Inputs for someone who has none. A file does not say which values make sense, so they follow its names.

use std::collections::HashMap;
use std::str::FromStr;

use anyhow::{Context, Result, ensure};
use kernlet_onnx::kernlet::half::{bf16, f16};
use kernlet_onnx::{Dimension, ElementType, Port};

use crate::data::{self, Data};

/// The length of a dynamic axis of an image.
const IMAGE_SIDE: usize = 224;
/// The length of any other dynamic axis, bar the batch.
const SEQUENCE_LENGTH: usize = 128;
/// Even a vocabulary of letters has this many tokens.
const TOKENS: i64 = 26;
/// An input of so few elements is a setting, such as a scale.
const SETTING_ELEMENTS: usize = 4;

/// The argument `NAME=1x3x640x640`.
#[derive(Clone)]
pub struct Shape {
    name: String,
    lengths: Vec<usize>,
}

impl FromStr for Shape {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let expected = "write a name and its lengths, as in image=1x3x640x640";
        let (name, lengths) = text.rsplit_once('=').ok_or(expected)?;
        let lengths = lengths.split_terminator('x').map(str::parse).collect::<Result<_, _>>();
        Ok(Self { name: name.into(), lengths: lengths.map_err(|_| expected)? })
    }
}

/// A tensor for each of the `ports`, the same on every call, and of at most `limit` bytes in all.
pub fn inputs(ports: &[Port], given: &[Shape], limit: usize) -> Result<Vec<Box<dyn Data>>> {
    let shapes = shapes(ports, given)?;
    let bytes = |(port, shape): (&Port, &Vec<usize>)| {
        let width = match port.element_type().held_as() {
            ElementType::Bool | ElementType::I8 | ElementType::U8 => 1,
            ElementType::F16 | ElementType::Bf16 => 2,
            ElementType::F32 => 4,
            _ => 8,
        };
        shape.iter().copied().fold(width, usize::saturating_mul)
    };
    let bytes = ports.iter().zip(&shapes).map(bytes).fold(0, usize::saturating_add);
    ensure!(bytes <= limit, "the inputs' {bytes} bytes exceed the memory limit of {limit}");

    let sequence = shapes.iter().find_map(|shape| shape.get(1)).map_or(1, |&len| len as i64);
    let mut rng = fastrand::Rng::with_seed(1);
    let draw = |(port, shape): (&Port, &Vec<usize>)| {
        values(&mut rng, port, shape, sequence).with_context(|| format!("input {port}"))
    };
    ports.iter().zip(&shapes).map(draw).collect()
}

/// Axes that share a name share the length that any of them is given.
fn shapes(ports: &[Port], given: &[Shape]) -> Result<Vec<Vec<usize>>> {
    let mut named = HashMap::new();
    for Shape { name, lengths } in given {
        let names = || ports.iter().map(Port::name).collect::<Vec<_>>();
        let port = ports.iter().find(|port| port.name() == name);
        let port = port.with_context(|| format!("the model has no input {name:?}, but {:?}", names()))?;
        ensure!(port.admits(lengths), "the model takes input {port}, but --shape gives it {lengths:?}");
        for (axis, &len) in port.shape().unwrap_or_default().iter().zip(lengths) {
            if let Dimension::Dynamic(name) = axis
                && !matches!(&**name, "" | "?")
            {
                named.insert(name, len);
            }
        }
    }
    let shape = |port: &Port| {
        if let Some(shape) = given.iter().rfind(|shape| shape.name == port.name()) {
            return Ok(shape.lengths.clone());
        }
        let axes =
            port.shape().with_context(|| format!("input {port} has no shape, so set one with --shape"))?;
        let len = |(index, axis): (usize, &Dimension)| match axis {
            Dimension::Fixed(len) => *len,
            Dimension::Dynamic(name) => {
                named.get(name).copied().unwrap_or_else(|| guess(name, index, axes.len()))
            }
        };
        Ok(axes.iter().enumerate().map(len).collect())
    };
    ports.iter().map(shape).collect()
}

/// A length for the dynamic axis `name`, at `index` among `rank`.
fn guess(name: &str, index: usize, rank: usize) -> usize {
    match name.to_lowercase() {
        name if index == 0 || name.contains("batch") => 1,
        // A decoder starts with an empty cache.
        name if name.starts_with("past") && !name.contains('+') => 0,
        name if rank < 4 || name.contains("seq") => SEQUENCE_LENGTH,
        name if name.contains("channel") => 3,
        _ => IMAGE_SIDE,
    }
}

/// `sequence` is the length of the model's first input that has one.
fn values(rng: &mut fastrand::Rng, port: &Port, shape: &[usize], sequence: i64) -> Result<Box<dyn Data>> {
    let name = port.name().to_lowercase();
    let is_mask = name.contains("mask");
    let is_setting = shape.len() < 2 && shape.iter().all(|&len| len <= SETTING_ELEMENTS);
    let mut float = || if is_mask || is_setting { 1.0 } else { rng.f32() };
    match port.element_type().held_as() {
        ElementType::F32 => data::from_fn(shape, |_| float()),
        ElementType::F16 => data::from_fn(shape, |_| f16::from_f32(float())),
        ElementType::Bf16 => data::from_fn(shape, |_| bf16::from_f32(float())),
        ElementType::Bool => data::from_fn(shape, |_| is_mask),
        ElementType::I8 => data::from_fn(shape, |_| if is_mask { 1 } else { rng.i8(..) }),
        ElementType::U8 => data::from_fn(shape, |_| if is_mask { 1 } else { rng.u8(..) }),
        _ if is_mask => data::from_fn(shape, |_| 1i64),
        _ if name.contains("type") || name.contains("segment") => data::from_fn(shape, |_| 0i64),
        _ if name.contains("position") => {
            data::from_fn(shape, |index| (index % shape.last().unwrap_or(&1)) as i64)
        }
        _ if name.contains("len") => data::from_fn(shape, |_| sequence),
        _ if is_setting => data::from_fn(shape, |_| 1i64),
        _ => data::from_fn(shape, |_| rng.i64(0..TOKENS)),
    }
}
