//! One call of each operator, with drawn arguments.

mod convolutions;
mod elements;
pub mod int8;
mod layers;
mod norms;
mod products;
mod reductions;
mod resampling;
mod windows;

use kernlet::{Context, Float, Item, Layout, Result, Shape, TensorMut};

use crate::buffer::{Buffer, LONGEST, product};
use crate::choices::Choices;

/// A call that rightly takes more steps than this is left out, so that a timeout means a fault.
const MOST_WORK: usize = 1 << 22;

type Run<T> = Box<dyn Fn(&mut Context, TensorMut<'_, T>) -> Result<()>>;

pub struct Call<T> {
    pub output: Buffer<T>,
    pub run: Run<T>,
    /// Whether the scalar target must give the same results as the others.
    pub is_exact: bool,
}

pub fn draw<T: Float>(choices: &mut Choices<'_>) -> Option<Call<T>> {
    let families = [
        convolutions::conv::<T, 1>,
        convolutions::conv::<T, 2>,
        convolutions::conv::<T, 2>,
        convolutions::conv::<T, 2>,
        convolutions::conv::<T, 3>,
        convolutions::transposed::<T, 1>,
        convolutions::transposed::<T, 2>,
        layers::linear,
        layers::batch_norm,
        windows::pool::<T, 1>,
        windows::pool::<T, 2>,
        windows::pool::<T, 2>,
        windows::pool::<T, 3>,
        windows::table,
        resampling::resize::<T, 1>,
        resampling::resize::<T, 2>,
        resampling::adaptive_pool::<T, 1>,
        resampling::adaptive_pool::<T, 2>,
        resampling::pad,
        resampling::blocks,
        elements::elementwise,
        elements::convert_layout,
        elements::views,
        products::matmul,
        products::matmul,
        products::attention,
        products::attention,
        norms::norm,
        norms::norm,
        norms::rotary,
        reductions::softmax,
        reductions::reduce,
        reductions::extreme_index,
    ];
    choices.pick(&families)(choices)
}

/// A call that takes `steps` for each element of an output of `shape`.
fn call<T: Float>(
    choices: &mut Choices<'_>,
    shape: &[usize],
    steps: usize,
    run: impl Fn(&mut Context, TensorMut<'_, T>) -> Result<()> + 'static,
) -> Option<Call<T>> {
    call_into(Buffer::new(choices, shape), steps, false, run)
}

fn call_into<T: Item>(
    output: Buffer<T>,
    steps: usize,
    is_exact: bool,
    run: impl Fn(&mut Context, TensorMut<'_, T>) -> Result<()> + 'static,
) -> Option<Call<T>> {
    (product(&output.shape).saturating_mul(steps) <= MOST_WORK).then(|| Call {
        output,
        run: Box::new(run),
        is_exact,
    })
}

/// The right shape if there is one, and otherwise any.
fn or_any(choices: &mut Choices<'_>, shape: Result<Shape>) -> Vec<usize> {
    shape.map_or_else(|_| choices.shape(), |shape| shape.to_vec())
}

/// A batch of maps, with as many spatial axes as `size` has.
fn images<T: Float>(
    choices: &mut Choices<'_>,
    layout: Layout,
    counts: [usize; 2],
    size: &[usize],
) -> Buffer<T> {
    Buffer::new(choices, &shape_of_images(layout, counts, size))
}

fn shape_of_images(layout: Layout, [batch, channels]: [usize; 2], size: &[usize]) -> Vec<usize> {
    match layout {
        Layout::Nhwc => [&[batch], size, &[channels]].concat(),
        Layout::Nchw4 => [&[batch, channels.div_ceil(4)], size, &[4]].concat(),
        _ => [&[batch, channels], size].concat(),
    }
}

/// An operand that mostly broadcasts to `shape`.
fn broadcast<T: Float>(choices: &mut Choices<'_>, shape: &[usize]) -> Buffer<T> {
    let shape = choices.broadcast_shape(shape);
    Buffer::new(choices, &shape)
}

fn weights<T: Float>(choices: &mut Choices<'_>, shape: &[usize]) -> Option<Buffer<T>> {
    Some(Buffer::finite(choices, shape)).filter(suits_packing)
}

/// Whether weights are either quick to pack or impossible to.
fn suits_packing<T>(weights: &Buffer<T>) -> bool {
    !(4 * LONGEST..1 << 24).contains(&product(&weights.shape))
}
