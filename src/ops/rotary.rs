//! Rotary position embedding.

use std::{array, fmt};

use kernlet_kernels::base::Grid;
use kernlet_kernels::rotary::{Heads, Pairing, Positions, RotaryPlan};

use crate::error::{Named, ensure};
use crate::schedule::workers_for;
use crate::tensor::{AnyMut, AnyRef};
use crate::{Context, Error, ErrorKind, Float, Result, TensorMut, TensorRef};

const CYCLES_PER_ELEMENT: f32 = 0.3;

/// Rotary position embedding, as ONNX's `RotaryEmbedding`: each pair `(a, b)` of a head's elements becomes
/// `(a cos - b sin, b cos + a sin)`.
///
/// Tensors are `[batch, heads, tokens, width]`, with any strides. View a projection of
/// `[batch, tokens, heads * width]` with `reshape` and `permute`.
///
/// The tables have a cosine and a sine for each pair, in any float type. With
/// [`positions`](Self::positions) they are `[rows, pairs]`. Without, they are `[batch, tokens, pairs]`, or
/// `[tokens, pairs]` for the whole batch, so a range of a longer table serves a decoder.
///
/// A NaN reaches both elements of its pair. The half types are computed in `f32` and rounded once.
///
/// ```
/// use kernlet::{Context, TensorMut, TensorRef, ops::Rotary};
///
/// // Position 1 is a quarter turn.
/// let (cos, sin) = (TensorRef::new(&[1.0f32, 0.0], &[2, 1])?, TensorRef::new(&[0.0, 1.0], &[2, 1])?);
/// let mut keys = [1.0f32, 2.0, 3.0, 4.0];
/// let rotary = Rotary::halves(cos, sin).positions(&[1, 0]);
/// rotary.run_in_place(&mut Context::new(), TensorMut::new(&mut keys, &[1, 1, 2, 2])?)?;
/// assert_eq!(keys, [-2.0, 1.0, 3.0, 4.0]);
/// # Ok::<(), kernlet::Error>(())
/// ```
#[derive(Clone, Copy)]
#[must_use]
pub struct Rotary<'a> {
    pairing: Pairing,
    tables: [AnyRef<'a>; 2],
    positions: Option<TensorRef<'a, i64>>,
    width: Option<usize>,
}

impl<'a> Rotary<'a> {
    /// Pairs each element of the first half with its like in the second, as Llama and GPT-NeoX do.
    #[inline]
    pub fn halves<A: Float>(cos: impl Into<TensorRef<'a, A>>, sin: impl Into<TensorRef<'a, A>>) -> Self {
        Self {
            pairing: Pairing::Halves,
            tables: [cos.into().any(), sin.into().any()],
            positions: None,
            width: None,
        }
    }

    /// Pairs neighbouring elements, as GPT-J does.
    #[inline]
    pub fn interleaved<A: Float>(cos: impl Into<TensorRef<'a, A>>, sin: impl Into<TensorRef<'a, A>>) -> Self {
        Self { pairing: Pairing::Interleaved, ..Self::halves(cos, sin) }
    }

    /// Each token's row of the tables: `[batch, tokens]`, or `[tokens]` for the whole batch.
    #[inline]
    pub fn positions(self, positions: impl Into<TensorRef<'a, i64>>) -> Self {
        Self { positions: Some(positions.into()), ..self }
    }

    /// Rotates only the first `width` elements of a head, and passes the others through.
    #[inline]
    pub fn rotated_width(self, width: usize) -> Self {
        Self { width: Some(width), ..self }
    }

    /// Writes the rotation of `input`.
    ///
    /// # Errors
    /// If the shapes differ or do not have four axes, if the rotated width is odd or exceeds a head's, if the
    /// tables or the positions do not fit, if a position is outside the tables, or if scratch memory cannot
    /// be had.
    pub fn run<'x, 'y, T: Float>(
        &self,
        cx: &mut Context,
        input: impl Into<TensorRef<'x, T>>,
        output: impl Into<TensorMut<'y, T>>,
    ) -> Result<()> {
        self.call(cx, Some(input.into().any()), output.into().any()).named("Rotary")
    }

    /// [`run`](Self::run) that overwrites its input.
    ///
    /// # Errors
    /// Those of [`run`](Self::run).
    pub fn run_in_place<'y, T: Float>(
        &self,
        cx: &mut Context,
        tensor: impl Into<TensorMut<'y, T>>,
    ) -> Result<()> {
        self.call(cx, None, tensor.into().any()).named("Rotary")
    }

    fn call(&self, cx: &mut Context, input: Option<AnyRef<'_>>, output: AnyMut<'_>) -> Result<()> {
        let input = input.unwrap_or(output.view());
        let (shape, to) = (input.shape(), output.shape());
        ensure!(to.equals(shape), Shape, "the output has shape {to:?}, but the input has {shape:?}");
        ensure!(
            shape.len() == 4,
            Shape,
            "the input has shape {shape:?}, but needs [batch, heads, tokens, width]"
        );
        let size = array::from_fn(|axis| shape[axis]);
        let pairs = self.pairs(size)?;
        if shape.elements() == 0 {
            return Ok(());
        }
        self.check_positions()?;

        let grid = |view: &AnyRef<'_>, rank: usize| {
            let strides = array::from_fn(|axis| match axis {
                // One pair is a run too.
                2 if view.shape().last() == Some(&1) => 1,
                _ => view.broadcast_stride(rank - 3 + axis, rank),
            });
            Grid { first: view.first(), dtype: view.dtype(), strides }
        };
        let heads = |view: &AnyRef<'_>| Heads { grid: grid(view, 4), batch_stride: view.strides()[0] };
        let plan = RotaryPlan {
            pairing: self.pairing,
            size,
            pairs,
            input: heads(&input),
            output: heads(&output.view()),
            tables: self.tables.each_ref().map(|table| grid(table, 3)),
            positions: self.positions.map(|view| Positions {
                first: view.as_ptr(),
                strides: [0, 1].map(|axis| view.any().broadcast_stride(axis, 2)),
            }),
        };
        let (target, workers) =
            (cx.kernel_target(), workers_for(shape.elements() as f32 * CYCLES_PER_ELEMENT, cx.threads()));
        cx.for_each_range(workers, plan.tiles(), plan.scratch_bytes(), |tiles, scratch| {
            // SAFETY: the shapes and the positions have been checked, the output is borrowed exclusively, and
            // each task has tiles of its own.
            unsafe { plan.run(target, tiles, scratch) }
        })
    }

    /// The number of pairs that turn, if the tables and the positions fit an input of `size`.
    fn pairs(&self, size @ [batch, _, tokens, head]: [usize; 4]) -> Result<usize> {
        let width = self.width.unwrap_or(head);
        ensure!(width <= head, Shape, "the rotated width is {width}, but a head has {head} elements");
        ensure!(width.is_multiple_of(2), Shape, "the rotated width is {width}, but must be even");
        let ([cos, sin], pairs) = (self.tables.each_ref().map(|table| table.shape()), width / 2);
        ensure!(cos.equals(sin), Shape, "the cosines have shape {cos:?}, but the sines have {sin:?}");
        let is_by_token =
            |shape: &[usize]| matches!(*shape, [len] | [1, len] if len == tokens) || shape == [batch, tokens];
        match self.positions.as_ref().map(TensorRef::shape) {
            Some(positions) => {
                ensure!(
                    is_by_token(positions),
                    Shape,
                    "the positions have shape {positions:?}, but an input of {size:?} needs [{batch}, {tokens}] or [{tokens}]"
                );
                ensure!(
                    matches!(**cos, [_, len] if len == pairs),
                    Shape,
                    "the tables have shape {cos:?}, but positions and a rotated width of {width} need [rows, {pairs}]"
                );
            }
            None => ensure!(
                matches!(&**cos, [rows @ .., len] if *len == pairs && is_by_token(rows)),
                Shape,
                "the tables have shape {cos:?}, but without positions an input of {size:?} with a rotated width of \
                 {width} needs [{batch}, {tokens}, {pairs}] or [{tokens}, {pairs}]"
            ),
        }
        Ok(pairs)
    }

    fn check_positions(&self) -> Result<()> {
        let Some(positions) = &self.positions else { return Ok(()) };
        let rows = self.tables[0].shape()[0];
        let is_outside = |position: &i64| !(0..rows as i64).contains(position);
        let outside = match positions.as_slice() {
            Some(all) => all.iter().copied().find(is_outside),
            None => positions.iter().find(is_outside),
        };
        let refuse = |position| format!("position {position} is outside the {rows} rows of the tables");
        outside.map_or(Ok(()), |position| Err(Error::new(ErrorKind::Argument, refuse(position))))
    }
}

impl fmt::Debug for Rotary<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Rotary")
            .field("pairing", &self.pairing)
            .field("tables", self.tables[0].shape())
            .field("positions", &self.positions)
            .field("rotated_width", &self.width)
            .finish()
    }
}
