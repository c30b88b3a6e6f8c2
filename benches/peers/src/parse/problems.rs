//! The settings of the operators for which the peers' ways are raced.

use anyhow::{Context, Result, ensure};
use kernlet::Layout;

use super::keys::{Keys, whole_number};
use super::{ACTIVATIONS, DTYPES, check_size, spatial};
use crate::problem::{Attention, Groups, Linear, Problem, Product, Reduction, Rows, Statistic};
use crate::workload::Dtype;

/// XNNPACK's limit.
const MAX_RANK: usize = 6;

pub const PLAIN_LAYOUTS: [(&str, Layout); 2] = [("nhwc", Layout::Nhwc), ("nchw", Layout::Nchw)];

/// `None` if `op` is no such operator.
pub fn parse(op: &str, keys: &mut Keys) -> Result<Option<Problem>> {
    let problem = match op {
        "linear" => Problem::Linear(linear(keys)?),
        "matmul" => Problem::MatMul(product(keys)?),
        "attention" => Problem::Attention(attention(keys)?),
        "softmax" => Problem::Softmax(rows(keys)?),
        "layernorm" => Problem::LayerNorm(rows(keys)?),
        "rmsnorm" => Problem::RmsNorm(rows(keys)?),
        "groupnorm" => Problem::GroupNorm(groups(keys)?),
        "reducesum" => Problem::Reduce(reduction(Statistic::Sum, keys)?),
        "reducemean" => Problem::Reduce(reduction(Statistic::Mean, keys)?),
        "reducemax" => Problem::Reduce(reduction(Statistic::Max, keys)?),
        "conv" if keys.has("depth") => Problem::Conv(spatial::volume_convolution(keys)?.into()),
        "deconv" => Problem::Conv(spatial::transposed_convolution(keys)?.into()),
        "resize" => Problem::Resize(spatial::resizing(keys)?),
        "transpose" => Problem::Transpose(spatial::permutation(keys)?),
        _ => return Ok(None),
    };
    keys.choice("dtype", &[("f32", ())], ())?;
    problem.inputs().iter().try_for_each(|shape| check_size(shape))?;
    check_size(&problem.output())?;
    Ok(Some(problem))
}

pub fn width(keys: &mut Keys) -> Result<usize> {
    ensure!(keys.has("c"), "the size is missing: give `c=`");
    keys.number("c", 1)
}

fn rows(keys: &mut Keys) -> Result<Rows> {
    let count = keys.number("n", 1)?.saturating_mul(keys.number("m", 1)?);
    Ok(Rows { count, width: width(keys)? })
}

pub fn linear(keys: &mut Keys) -> Result<Linear> {
    let Rows { count: rows, width: inputs } = rows(keys)?;
    let outputs = keys.number("k", inputs)?;
    check_size(&[outputs, inputs])?;
    let weight_type = keys.choice("wtype", &DTYPES, Dtype::F32)?;
    Ok(Linear { rows, inputs, outputs, weight_type, activation: keys.choice("act", &ACTIVATIONS, None)? })
}

fn product(keys: &mut Keys) -> Result<Product> {
    let inner = width(keys)?;
    Ok(Product {
        batch: keys.number("n", 1)?,
        rows: keys.number("m", 1)?,
        inner,
        columns: keys.number("k", inner)?,
        transposed: keys.choice("b", &[("plain", false), ("transposed", true)], false)?,
    })
}

fn attention(settings: &mut Keys) -> Result<Attention> {
    let [batch, heads, queries] = ["n", "heads", "m"].map(|key| settings.number(key, 1));
    let (batch, heads, queries) = (batch?, heads?, queries?);
    let keys = settings.number("kv", queries)?;
    let causal = settings.choice("causal", &[("0", false), ("1", true)], false)?;
    ensure!(!causal || keys >= queries, "causal attention needs kv={keys} to be at least m={queries}");
    // The peers store the scores.
    check_size(&[batch, heads, queries, keys])?;
    Ok(Attention { batch, heads, queries, keys, width: width(settings)?, causal })
}

fn groups(keys: &mut Keys) -> Result<Groups> {
    let [n, h, w, count] = ["n", "h", "w", "g"].map(|key| keys.number(key, 1));
    let (channels, count) = (width(keys)?, count?);
    ensure!(channels.is_multiple_of(count), "g={count} must divide c={channels}");
    let layout = keys.choice("layout", &PLAIN_LAYOUTS, Layout::Nhwc)?;
    Ok(Groups { size: [n?, channels, h?, w?], count, layout })
}

pub fn shape(keys: &mut Keys) -> Result<Vec<usize>> {
    let shape = keys.take("shape").context("the size is missing: give `shape=`, such as `128x768`")?;
    let shape = shape.split('x').map(|len| whole_number("shape", len, 1)).collect::<Result<Vec<_>>>()?;
    ensure!(shape.len() <= MAX_RANK, "`shape` has {} axes, and may have {MAX_RANK}", shape.len());
    Ok(shape)
}

fn reduction(statistic: Statistic, keys: &mut Keys) -> Result<Reduction> {
    let shape = shape(keys)?;
    let (rank, axis) = (shape.len(), keys.take("axis").map_or(Ok(0), |text| whole_number("axis", text, 0))?);
    ensure!(axis < rank, "axis={axis} is outside a shape of {rank} axes");
    Ok(Reduction { statistic, shape, axis })
}
