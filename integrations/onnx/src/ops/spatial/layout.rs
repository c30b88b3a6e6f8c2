//! Between ONNX's order of the axes, and the order in which kernlet is fastest.

use kernlet::{Context, Layout, Shape, TensorMut, TensorRef};

use crate::Result;
use crate::env::Env;
use crate::error::ensure;
use crate::value::{Dims, Value};

/// Fewer channels than this leave most of a vector empty, and are faster as planes.
const FEW_CHANNELS: usize = 4;

/// The axes of a tensor of that `rank`, which is at least 2, with the channels last.
pub(crate) fn channels_last(rank: usize) -> Dims {
    [0].into_iter().chain(2..rank).chain([1]).collect()
}

/// The number of axes after the batch and the channels, which is from 1 to 3.
pub(crate) fn spatial_axes(x: &Value) -> Result<usize> {
    ensure!(x.rank() >= 3, Invalid, "{x:?} lacks a batch, channels or a spatial axis");
    ensure!(x.rank() <= 5, Unsupported, "{x:?} has more than three spatial axes");
    Ok(x.rank() - 2)
}

/// The layout for an operator that treats each channel of `x` alike. It does not follow the strides, since
/// the layout decides the order of a sum.
pub(super) fn layout_for(x: &Value) -> Layout {
    if x.shape()[1] < FEW_CHANNELS { Layout::Nchw } else { Layout::Nhwc }
}

/// Runs an operator that was built for `layout` on `x`, which has at least three axes.
pub(crate) fn run_in<T: crate::Element>(
    env: &mut Env<'_>,
    layout: Layout,
    x: Value,
    output_shape: impl FnOnce(&[usize]) -> kernlet::Result<Shape>,
    run: impl FnOnce(&mut Context, TensorRef<'_, T>, TensorMut<'_, T>) -> kernlet::Result<()>,
) -> Result<Value> {
    let order = if layout == Layout::Nhwc { channels_last(x.rank()) } else { (0..x.rank()).collect() };
    let x = x.permute(&order)?;
    let permuted = output_shape(x.shape())?;
    let shape: Dims = inverse(&order).into_iter().map(|axis| permuted[axis]).collect();
    let y = env.allocate_in_order(x.ty(), &shape, &order)?;
    env.write::<T>(y, |cx, y| Ok(run(cx, x.view()?, y.permute(&order)?)?))
}

/// The permutation that undoes `order`.
pub(crate) fn inverse(order: &[usize]) -> Dims {
    let mut places: Dims = (0..order.len()).collect();
    places.sort_by_key(|&place| order[place]);
    places
}
