//! Scaled dot-product attention.

use std::fmt;

use kernlet_kernels::attention::{AttentionPlan, Operands, Settings, Sizes};
use kernlet_kernels::base::Grid;

use crate::error::{Named, ensure};
use crate::schedule::workers_for;
use crate::selected::Selected;
use crate::tensor::{AnyMut, AnyRef};
use crate::{Context, Float, Result, Shape, TensorMut, TensorRef};

/// Scaled dot-product attention: `softmax(scale * Q Kᵀ + mask) V`.
///
/// | Tensor | Shape |
/// |---|---|
/// | Queries | `[batch, heads, queries, width]` |
/// | Keys | `[batch, key heads, keys, width]` |
/// | Values | `[batch, key heads, keys, value width]` |
/// | Output | `[batch, heads, queries, value width]` |
///
/// With fewer key heads, query head `h` uses key head `h / (heads / key heads)`. Any strides serve, so
/// heads may be views of one projection, and keys and values a range of a larger cache. The scores are
/// never stored whole, and scratch grows with the widths but not with the lengths.
///
/// The steps are scale, softcap, mask and softmax, all in `f32`, and the result is rounded once.
///
/// - A query that sees no key gives zeros. A NaN in a query gives NaN even then, unless there are no keys.
/// - A score of NaN or +inf makes its query's result NaN.
/// - Hidden keys and values must be finite, as only some of them are skipped. Those that the causal mask
///   hides from every query are never read, but for the very first.
/// - A weight below `exp(-64)` of its query's largest may count as zero.
/// - The weighted values are summed before they are divided, so values near `f32::MAX` may overflow.
/// - A result's last bits may depend on the lengths, and on the number of heads for each key head.
///
/// ```
/// use kernlet::ops::Attention;
/// use kernlet::{Context, Tensor, TensorRef};
///
/// // Two tokens, in a cache that has room for four.
/// let keys = TensorRef::new(&[1.0f32; 8], &[1, 1, 4, 2])?.narrow(2, 0..2)?;
/// let values = TensorRef::new(&[2.0f32, 6.0, 0.0, 0.0], &[1, 1, 4, 1])?.narrow(2, 0..2)?;
/// let queries = TensorRef::new(&[0.5f32; 4], &[1, 1, 2, 2])?;
///
/// let attention = Attention::new().causal(0);
/// let mut output = Tensor::zeros(&attention.output_shape(queries.shape(), keys.shape(), values.shape())?)?;
/// attention.run(&mut Context::new(), queries, keys, values, &mut output)?;
/// assert_eq!(output.as_slice(), [2.0, 4.0]);
/// # Ok::<(), kernlet::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[must_use = "call `run` to attend"]
pub struct Attention {
    scale: Option<f32>,
    causal_offset: Option<isize>,
    softcap: f32,
}

impl Attention {
    /// Every query sees every key, and the scale is `1 / sqrt(width)`.
    pub fn new() -> Self {
        Self::default()
    }

    /// The factor of the products of queries and keys. It must be finite.
    pub fn scale(self, scale: f32) -> Self {
        Self { scale: Some(scale), ..self }
    }

    /// Lets query `i` see key `j` only if `j <= i + offset`.
    ///
    /// An offset of 0 aligns the first query with the first key. With a cache, pass the number of keys that
    /// come before the first query's own. The offset may be negative.
    pub fn causal(self, offset: isize) -> Self {
        Self { causal_offset: Some(offset), ..self }
    }

    /// Replaces each scaled score with `cap * tanh(score / cap)`. As in ONNX, 0 means no cap. Any other
    /// must be a positive, normal number.
    pub fn softcap(self, cap: f32) -> Self {
        Self { softcap: cap, ..self }
    }

    /// The shape of the output for operands of these shapes.
    ///
    /// # Errors
    /// If the shapes do not fit the table above, if the key heads do not divide the query heads, or if the
    /// output would be beyond the limits of [`Shape::new`].
    pub fn output_shape(&self, queries: &[usize], keys: &[usize], values: &[usize]) -> Result<Shape> {
        output_shape(queries, keys, values).named("Attention")
    }

    /// Writes each query's weighted mean of the values.
    ///
    /// # Errors
    /// Those of [`output_shape`](Self::output_shape), and if the output has another shape, if the scale or
    /// the softcap makes no sense, or if scratch memory cannot be had.
    pub fn run<'q, 'k, 'v, 'y, T: Float>(
        &self,
        cx: &mut Context,
        queries: impl Into<TensorRef<'q, T>>,
        keys: impl Into<TensorRef<'k, T>>,
        values: impl Into<TensorRef<'v, T>>,
        output: impl Into<TensorMut<'y, T>>,
    ) -> Result<()> {
        let inputs = [queries.into().any(), keys.into().any(), values.into().any()];
        self.attend(cx, &inputs, None, output.into().any()).named("Attention")
    }

    /// [`run`](Self::run) with a mask, which applies together with the causal one.
    ///
    /// # Errors
    /// Those of [`run`](Self::run), and if the mask does not broadcast to `[batch, heads, queries, keys]`.
    pub fn run_with_mask<'q, 'k, 'v, 'y, T: Float>(
        &self,
        cx: &mut Context,
        queries: impl Into<TensorRef<'q, T>>,
        keys: impl Into<TensorRef<'k, T>>,
        values: impl Into<TensorRef<'v, T>>,
        mask: Mask<'_>,
        output: impl Into<TensorMut<'y, T>>,
    ) -> Result<()> {
        let inputs = [queries.into().any(), keys.into().any(), values.into().any()];
        self.attend(cx, &inputs, Some(&mask.0), output.into().any()).named("Attention")
    }

    fn settings(&self, width: usize) -> Result<Settings> {
        let Self { scale, causal_offset, softcap } = *self;
        let scale = scale.unwrap_or_else(|| (width.max(1) as f64).sqrt().recip() as f32);
        ensure!(scale.is_finite(), Argument, "the scale is {scale}, but must be finite");
        ensure!(
            softcap == 0.0 || (softcap.is_normal() && softcap > 0.0),
            Argument,
            "the softcap is {softcap:?}, but must be a positive, normal number, or 0 for none"
        );
        Ok(Settings { scale, softcap: (softcap > 0.0).then_some(softcap), causal_offset })
    }

    fn attend(
        &self,
        cx: &mut Context,
        [queries, keys, values]: &[AnyRef<'_>; 3],
        mask: Option<&AnyRef<'_>>,
        output: AnyMut<'_>,
    ) -> Result<()> {
        let (shape, given) = (output_shape(queries.shape(), keys.shape(), values.shape())?, output.shape());
        ensure!(*given == shape, Shape, "the output has shape {given:?}, but must have {shape:?}");
        let [batch, heads, query_count, value_width] = axes("output", &shape)?;
        let [_, key_heads, key_count, width] = axes("keys", keys.shape())?;
        if let Some(mask) = mask {
            let (own, scores) = (mask.shape(), [batch, heads, query_count, key_count]);
            let fits = own.iter().rev().zip(scores.iter().rev()).all(|(&own, &len)| own == len || own == 1);
            ensure!(
                fits && own.len() <= 4,
                Shape,
                "the mask has shape {own:?}, which does not broadcast to the scores' {scores:?}"
            );
        }
        let settings = self.settings(width)?;
        if shape.elements() == 0 {
            return Ok(());
        }

        let group = heads / key_heads;
        let sizes = Sizes { heads: group, queries: query_count, keys: key_count, width, value_width };
        let (target, plan) = (cx.kernel_target(), AttentionPlan::new(settings, sizes));
        cx.record(Selected::Attention(plan.kernel()));
        let (panels, output) = (plan.panels(), output.view());
        let workers = workers_for((batch * key_heads) as f32 * plan.cycles(), cx.threads());
        cx.for_each(workers, batch * key_heads * panels, plan.scratch_bytes(), |task, scratch| {
            let (item, key_head) = (task / panels / key_heads, task / panels % key_heads);
            let operands = Operands {
                queries: heads_from(queries, item, key_head * group),
                keys: heads_from(keys, item, key_head),
                values: heads_from(values, item, key_head),
                mask: mask.map(|mask| heads_from(mask, item, key_head * group)),
                output: heads_from(&output, item, key_head * group),
            };
            // SAFETY: the shapes have been checked, and each task has its own rows of the output, which is
            // borrowed exclusively.
            unsafe { plan.run(target, task % panels, operands, scratch) }
        })
    }
}

/// What [`Attention::run_with_mask`] does to the scores. It broadcasts to `[batch, heads, queries, keys]`.
///
/// ```
/// use kernlet::ops::{Attention, Mask};
/// use kernlet::{Context, Tensor, TensorRef};
///
/// let tokens = TensorRef::new(&[1.0f32, 2.0, 9.0], &[1, 1, 3, 1])?;
/// let padding = Mask::boolean(&[true, true, false]);
/// let mut output = Tensor::zeros(tokens.shape())?;
/// Attention::new().scale(0.0).run_with_mask(&mut Context::new(), tokens, tokens, tokens, padding, &mut output)?;
/// assert_eq!(output.as_slice(), [1.5; 3]);
/// # Ok::<(), kernlet::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct Mask<'a>(AnyRef<'a>);

impl<'a> Mask<'a> {
    /// Numbers to add to the scores, of any float type. One of -inf hides its key.
    pub fn additive<T: Float>(addends: impl Into<TensorRef<'a, T>>) -> Self {
        Self(addends.into().any())
    }

    /// True where a query sees a key.
    pub fn boolean(seen: impl Into<TensorRef<'a, bool>>) -> Self {
        Self(seen.into().any())
    }
}

impl fmt::Debug for Mask<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Mask").field("element", &self.0.dtype()).field("shape", self.0.shape()).finish()
    }
}

fn axes(name: &str, shape: &[usize]) -> Result<[usize; 4]> {
    ensure!(
        shape.len() == 4,
        Shape,
        "the {name} have shape {shape:?}, but need [batch, heads, length, width]"
    );
    Ok([shape[0], shape[1], shape[2], shape[3]])
}

fn output_shape(queries: &[usize], keys: &[usize], values: &[usize]) -> Result<Shape> {
    let [batch, heads, query_count, width] = axes("queries", queries)?;
    let ([key_batch, key_heads, _, key_width], [.., value_width]) =
        (axes("keys", keys)?, axes("values", values)?);
    ensure!(
        [key_batch, key_width] == [batch, width],
        Shape,
        "the keys have shape {keys:?}, but need the batch and the width of the queries' {queries:?}"
    );
    ensure!(
        values[..3] == keys[..3],
        Shape,
        "the values have shape {values:?}, but need the batch, the heads and the length of the keys' {keys:?}"
    );
    ensure!(
        heads.is_multiple_of(key_heads),
        Shape,
        "{key_heads} key heads do not divide {heads} query heads: the axes are [batch, heads, length, width]"
    );
    Shape::new(&[batch, heads, query_count, value_width])
}

/// One item of a tensor that broadcasts to four axes, from `head` on.
fn heads_from(tensor: &AnyRef<'_>, item: usize, head: usize) -> Grid {
    let stride = |axis: usize| tensor.broadcast_stride(axis, 4);
    let (items, heads, rows, elements) = (stride(0), stride(1), stride(2), stride(3));
    let offset = (item as isize * items + head as isize * heads) * tensor.dtype().size() as isize;
    Grid {
        first: tensor.first().wrapping_offset(offset),
        dtype: tensor.dtype(),
        strides: [heads, rows, elements],
    }
}
