//! What exporters put between the layers: shapes, views, casts, logic and indexing, for every type.

mod broadcast;
mod cast;
mod concat;
mod gather;
mod generate;
mod logic;
mod reshape;
mod slice;

pub(crate) use cast::{Cast, cast};
pub(crate) use reshape::Transpose;

use self::logic::{Comparison, compare};
use crate::Result;
use crate::error::ensure;
use crate::operator::from_fn;
use crate::value::Value;

pub(super) const OPERATORS: super::Table = &[
    ("Shape", reshape::shape),
    ("Size", |_| from_fn(|env, operands| env.tensor(&[], &[operands.take(0)?.len() as i64]))),
    ("Reshape", reshape::reshape),
    ("Flatten", reshape::flatten),
    ("Squeeze", reshape::squeeze),
    ("Unsqueeze", reshape::unsqueeze),
    ("Transpose", reshape::transpose),
    ("Expand", |_| from_fn(reshape::expand)),
    ("Slice", slice::slice),
    ("Split", slice::split),
    ("Concat", concat::parse),
    ("Gather", gather::gather),
    ("Cast", cast::parse),
    ("CastLike", |_| from_fn(|env, operands| cast(env, operands.take(0)?, operands.take(1)?.ty()))),
    ("ConstantOfShape", generate::constant_of_shape),
    ("Range", |_| from_fn(generate::range)),
    ("Where", |_| from_fn(logic::select)),
    ("Equal", |_| compare(Comparison::Equal, [0, 1])),
    ("Less", |_| compare(Comparison::Less, [0, 1])),
    ("LessOrEqual", |_| compare(Comparison::LessOrEqual, [0, 1])),
    ("Greater", |_| compare(Comparison::Less, [1, 0])),
    ("GreaterOrEqual", |_| compare(Comparison::LessOrEqual, [1, 0])),
];

fn check_same_type(a: &Value, b: &Value) -> Result<()> {
    ensure!(a.ty() == b.ty(), Invalid, "the inputs {a:?} and {b:?} differ in type");
    Ok(())
}
