//! Winograd's F(4x4, 3x3) in integers: 36 products for each 4x4 outputs in place of 144, and the very same sums.
//!
//! Without dot products, bytes are multiplied as `i16`s anyway, and those have room for the transforms. The weights
//! are transformed as they are needed, from the panels of the direct kernel. So a layer takes no more memory, and
//! each call chooses for itself.
//!
//! ```text
//! for band in output:
//!     values = points(patches of the band)
//!     for slice in output channels:                            two vectors
//!         sums = values · points(weights of the slice)         a matrix product for each point
//!         for row in patches: epilogue(outputs(sums of the row))
//! ```

mod bands;
mod formulas;
mod products;
mod transforms;

use self::formulas::SUM_LIMIT;
use super::{DensePlan, DenseWeights};
use crate::base::tuning::int8_conv as tuning;
use crate::base::{Axis, Scratch, even_part};
use crate::conv::Filter;
use crate::int8::product::Form;
use crate::int8::{Rescaling, Task};

/// The outputs of a patch along an axis, and its inputs.
pub(super) const TILE: usize = 4;
const SIDE: usize = TILE + 2;
const POINTS: usize = SIDE * SIDE;
/// The vectors of output channels that are computed together.
const SLICE: usize = 2;

/// Whether the algorithm gives the exact sums of a layer for every input. The weights are those of [`DensePlan::pack`].
pub(super) fn is_exact(plan: &DensePlan, (weights, flip): (&[u8], u8), zero_points: Option<&[i32]>) -> bool {
    let stays_in_range = |(channel, filter): (usize, &[u8])| {
        let zero_point = zero_points.map_or(0, |points| points[channel]);
        let (mut above, mut below) = (0, 0);
        for weight in filter.iter().map(|weight| i32::from((weight ^ flip) as i8) - zero_point) {
            (above, below) = (above + weight.max(0) as u64, below + (-weight).max(0) as u64);
        }
        255 * above.max(below) < SUM_LIMIT
    };
    fits(plan) && weights.chunks_exact(plan.spare_len() / plan.bundle).enumerate().all(stays_in_range)
}

/// Whether the layer has the window, and panels in which the inputs of a tap are whole pairs.
fn fits(plan: &DensePlan) -> bool {
    let Filter { inputs, window, .. } = plan.filter;
    plan.packing.form == Form::Pairs && inputs.is_multiple_of(2) && [window.y, window.x].iter().all(is_plain)
}

fn is_plain(axis: &Axis) -> bool {
    (axis.size, axis.stride, axis.dilation) == (3, 1, 1)
}

/// The most patches in a band.
pub(super) fn most_patches(plan: &DensePlan) -> usize {
    tuning::winograd_patches(
        plan.target.caches(),
        plan.filter.inputs.saturating_mul(POINTS * size_of::<i16>()),
    )
}

/// The patches down and across a band, for an output of at most that size.
fn band(plan: &DensePlan, [height, width, _]: [usize; 3]) -> [usize; 2] {
    let most = most_patches(plan);
    let across = even_part(width.div_ceil(TILE), most, 1);
    [even_part(height.div_ceil(TILE), most / across, 1), across]
}

/// The time for one vector of channels of an output of that size, in the steps of a tile.
pub(super) fn steps(plan: &DensePlan, size @ [height, width, _]: [usize; 3]) -> f32 {
    let (lanes, steps) = (plan.target.lanes(), plan.tap_steps());
    let (band, [down, across]) = (band(plan, size), [height, width].map(|len| len.div_ceil(TILE)));
    let bands = down.div_ceil(band[0]) as f32 * across.div_ceil(band[1]) as f32;
    let rows = products::whole_tiles(band[0] * band[1]) as f32 + tuning::WINOGRAD_WEIGHT_ROWS;
    let inputs_per_output = steps.div_ceil(lanes) as f32 / plan.filter.outputs.div_ceil(lanes) as f32;
    let transforms = tuning::WINOGRAD_TRANSFORM_STEPS * (1.0 + inputs_per_output);
    bands * rows * POINTS as f32 * steps as f32 + down as f32 * across as f32 * transforms
}

/// For outputs of at most the size `largest`. Saturates.
pub(super) fn scratch_bytes(plan: &DensePlan, largest: [usize; 3]) -> usize {
    bands::Room::bytes(plan, band(plan, largest))
}

/// Panics unless the task fits the plan.
pub(super) fn run(
    plan: &DensePlan,
    weights: DenseWeights<'_>,
    rescaling: &Rescaling,
    (task, largest): (Task<'_>, [usize; 3]),
    scratch: Scratch<'_>,
) {
    assert!(fits(plan) && [task.window.y, task.window.x].iter().all(is_plain));
    let band = band(plan, largest);
    let mut room = bands::Room::new(plan, band, scratch);
    task.for_each_band(band.map(|patches| patches * TILE), |task| room.run(weights, rescaling, task));
}
