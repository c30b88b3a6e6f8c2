//! What exporters put between the layers: shapes, views, casts, logic and indexing, for every type.

mod accumulate;
mod bits;
mod broadcast;
mod cast;
mod concat;
mod gather;
mod generate;
mod logic;
mod random;
mod reshape;
mod scatter;
mod search;
mod slice;

pub(crate) use broadcast::zip;
pub(crate) use cast::{Cast, cast, convert};
pub(crate) use concat::concat;
pub(crate) use gather::take;
pub(crate) use generate::tabulate;
pub(crate) use reshape::{Reshape, Shape, Transpose};

use self::accumulate::{Reduction, cumulative};
use self::bits::{bitwise, logical};
use self::logic::{Comparison, compare};
use self::random::{Distribution, random};
use self::scatter::Indexing;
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
    ("Tile", |_| from_fn(reshape::tile)),
    ("Slice", slice::slice),
    ("Split", slice::split),
    ("Concat", concat::parse),
    ("Gather", gather::gather),
    ("GatherElements", |node| Indexing::elements(node)?.gather()),
    ("GatherND", |node| Indexing::tuples(node)?.gather()),
    ("ScatterElements", |node| Indexing::elements(node)?.scatter(node)),
    ("ScatterND", |node| Indexing::tuples(node)?.scatter(node)),
    ("Compress", search::compress),
    ("NonZero", |_| from_fn(search::non_zero)),
    ("TopK", search::top_k),
    ("CumSum", |node| cumulative(node, Reduction::Add)),
    ("CumProd", |node| cumulative(node, Reduction::Mul)),
    ("Cast", cast::parse),
    ("CastLike", |_| from_fn(|env, operands| cast(env, operands.take(0)?, operands.take(1)?.ty()))),
    ("ConstantOfShape", generate::constant_of_shape),
    ("Range", |_| from_fn(generate::range)),
    ("EyeLike", generate::eye_like),
    ("OneHot", generate::one_hot),
    ("Trilu", generate::trilu),
    ("Where", |_| {
        from_fn(|env, operands| logic::select(env, operands.take(0)?, [operands.take(1)?, operands.take(2)?]))
    }),
    ("Equal", |_| compare(Comparison::Equal, [0, 1])),
    ("Less", |_| compare(Comparison::Less, [0, 1])),
    ("LessOrEqual", |_| compare(Comparison::LessOrEqual, [0, 1])),
    ("Greater", |_| compare(Comparison::Less, [1, 0])),
    ("GreaterOrEqual", |_| compare(Comparison::LessOrEqual, [1, 0])),
    ("IsNaN", |_| logic::test_floats(f32::is_nan)),
    ("IsInf", logic::is_inf),
    ("Sign", |_| from_fn(logic::sign)),
    ("Not", |_| from_fn(bits::not)),
    ("And", |_| logical(|a, b| a & b)),
    ("Or", |_| logical(|a, b| a | b)),
    ("Xor", |_| logical(|a, b| a ^ b)),
    ("BitwiseNot", |_| from_fn(bits::bitwise_not)),
    ("BitwiseAnd", |_| bitwise(|_, a, b| a & b)),
    ("BitwiseOr", |_| bitwise(|_, a, b| a | b)),
    ("BitwiseXor", |_| bitwise(|_, a, b| a ^ b)),
    ("BitShift", bits::shift),
    ("RandomNormal", |node| random(Distribution::normal(node)?, node)),
    ("RandomNormalLike", |node| random(Distribution::normal(node)?, node)),
    ("RandomUniform", |node| random(Distribution::uniform(node)?, node)),
    ("RandomUniformLike", |node| random(Distribution::uniform(node)?, node)),
    ("Bernoulli", |node| random(Distribution::Bernoulli, node)),
    ("Dropout", random::dropout),
];

fn check_same_type(a: &Value, b: &Value) -> Result<()> {
    ensure!(a.ty() == b.ty(), Invalid, "the inputs {a:?} and {b:?} differ in type");
    Ok(())
}
