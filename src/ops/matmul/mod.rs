//! The product of two run-time tensors.

pub(super) mod batch;

use kernlet_kernels::base::{Activation, Addend};

use self::batch::{Factor, Multiplication};
use crate::error::{Named, ensure};
use crate::tensor::{AnyMut, AnyRef, AnyView, MAX_RANK};
use crate::{Context, Float, Result, Shape, TensorMut, TensorRef};

/// NumPy's `matmul`: the product of `a`, of shape `[.., m, k]`, and `b`, of shape `[.., k, n]`.
///
/// The leading axes are a batch, and broadcast. An `a` of one axis is a row and a `b` of one axis is a
/// column, and the output lacks that axis. A `k` of 0 gives zeros. For a transposed operand pass a
/// [permuted](TensorRef::permute) view. [`MatMul`] adds a scale, and adding onto the output. Where `b` is
/// constant, [`Linear`](super::Linear) packs it once.
///
/// Sums are accumulated in `f32` and rounded once. Their order depends on `m`, `k` and `n` alone.
///
/// ```
/// use kernlet::{Context, Tensor, TensorRef, ops};
///
/// let a = TensorRef::new(&[1.0f32, 2.0, 3.0, 4.0, 5.0, 6.0], &[2, 3])?;
/// let mut gram = Tensor::zeros(&[2, 2])?;
/// ops::matmul(&mut Context::new(), a, a.permute(&[1, 0])?, &mut gram)?;
/// assert_eq!(gram.as_slice(), [14.0, 32.0, 32.0, 77.0]);
/// # Ok::<(), kernlet::Error>(())
/// ```
///
/// # Errors
/// Those of [`MatMul::output_shape`], if `output` has another shape, or if scratch cannot be had.
pub fn matmul<'a, 'b, 'y, T: Float>(
    cx: &mut Context,
    a: impl Into<TensorRef<'a, T>>,
    b: impl Into<TensorRef<'b, T>>,
    output: impl Into<TensorMut<'y, T>>,
) -> Result<()> {
    MatMul::new()
        .multiply(cx, [a.into().any(), b.into().any()], Addend::None, output.into().any())
        .named("matmul")
}

/// [`matmul`] with settings.
///
/// ```
/// use kernlet::{Context, TensorRef, ops::MatMul};
///
/// let matrix = TensorRef::new(&[1.0f32, 2.0, 3.0, 4.0], &[2, 2])?;
/// let mut total = [100.0, 200.0];
/// MatMul::new().scale(0.5).run_in_place(&mut Context::new(), matrix, &[2.0, 4.0], &mut total)?;
/// assert_eq!(total, [105.0, 211.0]);
/// # Ok::<(), kernlet::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use = "call `run` to multiply"]
pub struct MatMul {
    scale: f32,
}

impl MatMul {
    /// The plain product.
    pub const fn new() -> Self {
        Self { scale: 1.0 }
    }

    /// A factor for the product. The default is 1. It may be applied to `b`, whose elements must
    /// therefore stay within the range of `f32` when they are scaled.
    pub const fn scale(self, scale: f32) -> Self {
        Self { scale }
    }

    /// The shape of the product of operands of the given shapes.
    ///
    /// # Errors
    /// If an operand has no axis, if their `k` differs, or if their batches do not broadcast.
    pub fn output_shape(&self, a: &[usize], b: &[usize]) -> Result<Shape> {
        Shapes::new(a, b).map(|shapes| shapes.output).named("MatMul")
    }

    /// `output = scale * a * b`.
    ///
    /// # Errors
    /// Those of [`matmul`].
    pub fn run<'a, 'b, 'y, T: Float>(
        &self,
        cx: &mut Context,
        a: impl Into<TensorRef<'a, T>>,
        b: impl Into<TensorRef<'b, T>>,
        output: impl Into<TensorMut<'y, T>>,
    ) -> Result<()> {
        self.multiply(cx, [a.into().any(), b.into().any()], Addend::None, output.into().any()).named("MatMul")
    }

    /// `output = scale * a * b + output`.
    ///
    /// # Errors
    /// Those of [`matmul`].
    pub fn run_in_place<'a, 'b, 'y, T: Float>(
        &self,
        cx: &mut Context,
        a: impl Into<TensorRef<'a, T>>,
        b: impl Into<TensorRef<'b, T>>,
        output: impl Into<TensorMut<'y, T>>,
    ) -> Result<()> {
        self.multiply(cx, [a.into().any(), b.into().any()], Addend::Output, output.into().any())
            .named("MatMul")
    }

    fn multiply(
        &self,
        cx: &mut Context,
        [a, b]: [AnyRef<'_>; 2],
        addend: Addend<AnyRef<'_>>,
        output: AnyMut<'_>,
    ) -> Result<()> {
        let Shapes { batch, size: [rows, depth, columns], output: expected } =
            Shapes::new(a.shape(), b.shape())?;
        let shape = output.shape();
        ensure!(*shape == expected, Shape, "output has shape {shape:?}, but must have {expected:?}");
        if shape.elements() == 0 {
            return Ok(());
        }
        let a = if a.shape().len() == 1 { a.reshape(&[1, depth])? } else { a };
        let b = if b.shape().len() == 1 { b.reshape(&[depth, 1])? } else { b };
        let output = output.reshape(&batch.followed_by(&[rows, columns])?)?;
        // A few columns do not repay transposing `a`. The transposed product reads it as it lies, and has
        // the same values as long as neither operand is scaled.
        let is_transposed = matches!(*a.strides(), [.., 1, across] if across != 1);
        let turns = is_transposed && self.scale == 1.0 && columns <= rows.min(depth) / 8;
        let (left, right, output) = match turns {
            true => (transposed(b)?, transposed(a)?, transposed(output)?),
            false => (a, b, output),
        };
        let right = Factor::Matrices(right, self.scale);
        Multiplication { left, right, addend, fusion: Activation::NONE.into() }.run(cx, output)
    }
}

/// Swaps the last two axes.
fn transposed<Borrow>(tensor: AnyView<Borrow>) -> Result<AnyView<Borrow>> {
    let (rank, mut axes) = (tensor.shape().len(), std::array::from_fn::<_, MAX_RANK, _>(|axis| axis));
    axes.swap(rank - 2, rank - 1);
    tensor.permute(&axes[..rank])
}

impl Default for MatMul {
    fn default() -> Self {
        Self::new()
    }
}

/// What the shapes of two operands imply.
struct Shapes {
    batch: Shape,
    /// `m`, `k` and `n`.
    size: [usize; 3],
    output: Shape,
}

impl Shapes {
    fn new(a: &[usize], b: &[usize]) -> Result<Self> {
        ensure!(
            !a.is_empty() && !b.is_empty(),
            Shape,
            "operands of shapes {a:?} and {b:?} need an axis each"
        );
        let (a_batch, rows, depth) = match *a {
            [ref batch @ .., rows, depth] => (batch, Some(rows), depth),
            _ => (&[][..], None, a[0]),
        };
        let (b_batch, b_rows, columns) = match *b {
            [ref batch @ .., rows, columns] => (batch, rows, Some(columns)),
            _ => (&[][..], b[0], None),
        };
        let advice = if columns == Some(depth) { ". If b is transposed, pass a permuted view" } else { "" };
        ensure!(
            depth == b_rows,
            Shape,
            "a of shape {a:?} has {depth} columns, but b of shape {b:?} has {b_rows} rows{advice}"
        );
        let batch = Shape::new(a_batch)?.broadcast_with(&Shape::new(b_batch)?).named("the batches")?;
        let output = batch.followed_by(rows.as_slice())?.followed_by(columns.as_slice())?;
        Ok(Self { batch, size: [rows.unwrap_or(1), depth, columns.unwrap_or(1)], output })
    }
}
