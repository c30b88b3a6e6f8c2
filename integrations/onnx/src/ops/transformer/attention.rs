//! Scaled dot-product attention.

use kernlet::ops::{self, BinaryOp, Mask, UnaryOp};
use smallvec::smallvec;

use super::product::multiply;
use super::softmax::Softmax;
use super::visibility::{Window, addends, combine_masks, extended};
use super::{backed, scaled, transposed, widened};
use crate::element::with_float;
use crate::env::Env;
use crate::error::{ensure, error};
use crate::file::NodeSpec;
use crate::operator::{Operands, Operator, Results};
use crate::ops::elementwise::{Binary, Unary};
use crate::ops::glue::cast;
use crate::value::Value;
use crate::{ElementType, Result};

/// Between `[batch, tokens, heads, width]` and `[batch, heads, tokens, width]`, either way.
const SWAP_HEADS_AND_TOKENS: [usize; 4] = [0, 2, 1, 3];

struct Attention {
    query_heads: Option<usize>,
    key_heads: Option<usize>,
    scale: Option<f32>,
    softcap: f32,
    window: Window,
    /// The step after which the scores are an output too.
    shown_scores: Option<Step>,
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Step {
    Product,
    Softcap,
    Mask,
    Softmax,
}

pub(super) fn parse(node: &mut NodeSpec<'_, '_, '_>) -> Result<Box<dyn Operator>> {
    let reach = |name| match node.int(name)?.unwrap_or(-1) {
        size @ ..-1 => Err(error!(Invalid, "`{name}` is {size}")),
        size => Ok((size >= 0).then_some(size)),
    };
    let after = if node.flag("is_causal", false)? { Some(0) } else { reach("right_window_size")? };
    let step = match node.int("qk_matmul_output_mode")?.unwrap_or(0) {
        0 => Step::Product,
        1 => Step::Softcap,
        2 => Step::Mask,
        3 => Step::Softmax,
        mode => return Err(error!(Unsupported, "`qk_matmul_output_mode` of {mode} is not supported")),
    };
    ensure!(node.has_input(4) == node.has_input(5), Invalid, "past keys and past values must come together");
    Ok(Box::new(Attention {
        query_heads: head_count(node, "q_num_heads")?,
        key_heads: head_count(node, "kv_num_heads")?,
        scale: node.float("scale")?,
        softcap: node.float("softcap")?.unwrap_or(0.0).max(0.0),
        window: Window { before: reach("left_window_size")?, after },
        shown_scores: node.has_output(3).then_some(step),
    }))
}

impl Operator for Attention {
    fn run(&self, env: &mut Env<'_>, operands: &mut Operands) -> Result<Results> {
        let queries = operands.take(0)?;
        let (rank, queries) = (queries.rank(), split_heads(env, queries, self.query_heads)?);
        let keys = split_heads(env, operands.take(1)?, self.key_heads)?;
        let values = split_heads(env, operands.take(2)?, self.key_heads)?;
        let new_keys = keys.shape()[2];
        let (keys, values) =
            (append(env, operands.optional(4), keys)?, append(env, operands.optional(5), values)?);
        let (size, past) = ([queries.shape()[2], keys.shape()[2]], keys.shape()[2] - new_keys);

        let scale = self.scale.unwrap_or((queries.shape()[3].max(1) as f32).sqrt().recip());
        let mut attention = ops::Attention::new().scale(scale).softcap(self.softcap);
        let mut mask = operands.optional(3).map(|mask| extended(env, mask, size[1])).transpose()?;
        let lengths = operands.get(6);
        if self.window == Window::CAUSAL && lengths.is_none() && self.shown_scores.is_none() {
            attention = attention.causal(past as isize);
        } else if self.window != Window::UNLIMITED || lengths.is_some() {
            let in_window = self.window.mask(env, size, past, lengths)?;
            mask = Some(combine_masks(env, mask, in_window)?);
        }

        let y = attend(env, attention, [queries.clone(), keys.clone(), values.clone()], mask.as_ref())?;
        let y = if rank == 3 { join_heads(env, y)? } else { y };
        let mut results: Results = smallvec![y, keys.clone(), values];
        if let Some(last) = self.shown_scores {
            results.push(self.scores(env, [queries, keys], scale, mask, last)?);
        }
        Ok(results)
    }

    fn folds(&self) -> bool {
        false
    }
}

impl Attention {
    /// The scores, which the kernel never holds whole, after the step `last`. The shapes are known to fit.
    fn scores(
        &self,
        env: &mut Env<'_>,
        [queries, keys]: [Value; 2],
        scale: f32,
        mask: Option<Value>,
        last: Step,
    ) -> Result<Value> {
        let (ty, [batch, heads, count, width]) = (queries.ty(), four_axes(&queries)?);
        let [_, key_heads, key_count, _] = four_axes(&keys)?;
        let (queries, keys) = (widened(env, queries)?, widened(env, keys)?);
        let groups = env.reshape(queries, &[batch, key_heads, heads / key_heads.max(1) * count, width])?;
        let scores = multiply(env, groups, transposed(keys)?, scale)?;
        let mut scores = env.reshape(scores, &[batch, heads, count, key_count])?;
        if last >= Step::Softcap && self.softcap > 0.0 {
            scores = scaled(env, scores, self.softcap.recip())?;
            scores = Unary(UnaryOp::Tanh).apply(env, scores)?;
            scores = scaled(env, scores, self.softcap)?;
        }
        if let Some(mask) = mask.filter(|_| last >= Step::Mask) {
            let addends = addends(env, mask)?.broadcast_to(scores.shape())?;
            scores = Binary::new(BinaryOp::Add).apply(env, scores, addends)?;
        }
        if last == Step::Softmax {
            scores = Softmax { axis: -1, is_log: false, flattens: false }.apply(env, scores)?;
            // A query that sees no key has no weights.
            scores =
                env.map(scores, ElementType::F32, |weight: f32| if weight.is_nan() { 0.0 } else { weight })?;
        }
        cast(env, scores, ty)
    }
}

/// Runs `attention` on operands of four axes. A token's heads are adjacent in the result, so joining them is a view.
pub(crate) fn attend(
    env: &mut Env<'_>,
    attention: ops::Attention,
    [queries, keys, values]: [Value; 3],
    mask: Option<&Value>,
) -> Result<Value> {
    let (q, k, v) = (backed(env, queries)?, backed(env, keys)?, backed(env, values)?);
    let shape = attention.output_shape(q.shape(), k.shape(), v.shape())?;
    let y = env.allocate_in_order(q.ty(), &shape, &SWAP_HEADS_AND_TOKENS)?;
    let mask = mask.map(|mask| -> Result<_> {
        with_float!(mask.ty(), M => Ok(Mask::additive(mask.view::<M>()?)), _ => Ok(Mask::boolean(mask.view()?)))
    });
    with_float!(q.ty(), T => env.write::<T>(y, |cx, y| match mask {
        Some(mask) => Ok(attention.run_with_mask(cx, q.view()?, k.view()?, v.view()?, mask?, y)?),
        None => Ok(attention.run(cx, q.view()?, k.view()?, v.view()?, y)?),
    }))
}

pub(super) fn head_count(node: &NodeSpec<'_, '_, '_>, name: &str) -> Result<Option<usize>> {
    let count = node.int(name)?.filter(|&count| count != 0);
    count.map(|count| usize::try_from(count).map_err(|_| error!(Invalid, "`{name}` is {count}"))).transpose()
}

/// Views `[batch, tokens, heads * width]` as `[batch, heads, tokens, width]`, unless it has that form.
pub(super) fn split_heads(env: &mut Env<'_>, x: Value, heads: Option<usize>) -> Result<Value> {
    let &[batch, tokens, features] = x.shape() else { return four_axes(&x).map(|_| x) };
    let heads =
        heads.ok_or_else(|| error!(Invalid, "{x:?} has three axes, but no number of heads is given"))?;
    ensure!(features.is_multiple_of(heads), Invalid, "{x:?} cannot be split into {heads} heads");
    env.reshape(x, &[batch, tokens, heads, features / heads])?.permute(&SWAP_HEADS_AND_TOKENS)
}

pub(super) fn join_heads(env: &mut Env<'_>, x: Value) -> Result<Value> {
    let [batch, heads, tokens, width] = four_axes(&x)?;
    env.reshape(x.permute(&SWAP_HEADS_AND_TOKENS)?, &[batch, tokens, heads * width])
}

fn four_axes(x: &Value) -> Result<[usize; 4]> {
    x.shape().try_into().map_err(|_| error!(Invalid, "{x:?} is not [batch, heads, tokens, width]"))
}

/// The `past` tokens, and then the `new` ones.
fn append(env: &mut Env<'_>, past: Option<Value>, new: Value) -> Result<Value> {
    let Some(past) = past else { return Ok(new) };
    let ([batch, heads, tokens, width], [_, _, before, _]) = (four_axes(&new)?, four_axes(&past)?);
    let mut all = env.allocate(new.ty(), &[batch, heads, before + tokens, width])?;
    if env.needs(&all) {
        all.copy_to_part(env.cx, 2, 0, &past)?;
        all.copy_to_part(env.cx, 2, before, &new)?;
    }
    Ok(all)
}
