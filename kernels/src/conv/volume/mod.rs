//! Dense and grouped convolution of volumes, with the kernels for images.
//!
//! | File | Runs |
//! |---|---|
//! | `winograd_3x3/volumes.rs` | Windows whose slices are 3x3, at stride 1 and with enough channels |
//! | `any_window.rs` | Others that would run on images by direct convolution |
//! | `tap_by_tap.rs` | The rest, and windows that read little of what they span |

mod any_window;
mod tap_by_tap;

use self::any_window::DirectVolumes;
use self::tap_by_tap::TapByTap;
use super::algorithm::Algorithm;
use super::choice::{choose, cycles, direct_cycles, square};
use super::winograd_3x3::WinogradVolumes;
use super::{DenseKernel, Filter, Preferences, Problem};
use crate::base::Arrangement::Interleaved;
use crate::base::order::conv as model;
use crate::base::{Axis, DType, Fusion, Scratch, Volume, VolumeTask, Window};
use crate::simd::Target;
use crate::stage::{Epilogue, Writer, is_compact};

/// A window on one volume.
#[derive(Clone, Copy, Debug)]
pub struct VolumeProblem {
    /// The window on each slice.
    pub slice: Problem,
    /// The depth of the output.
    pub depth: usize,
}

/// What the tasks of one call share.
#[derive(Clone, Copy, Debug)]
pub struct VolumeCall<'a> {
    /// The window through the slices.
    pub depth: Axis,
    /// The window on each slice.
    pub window: Window,
    /// Each task's input has its size, its type and its strides.
    pub input: Volume<'a>,
    /// The type of the output.
    pub dtype: DType,
    /// Whether its pixels' channels are adjacent.
    pub interleaved: bool,
    /// The most slices in a task's output.
    pub slices: usize,
    /// The greatest height, width and channels of each.
    pub largest: [usize; 3],
    /// The steps around the sums.
    pub fusion: Fusion<'a>,
}

impl VolumeCall<'_> {
    /// Whether the kernels can write the output where it lies.
    fn reaches_output(&self) -> bool {
        self.interleaved && self.dtype == DType::F32
    }

    /// What follows a kernel that writes interleaved `f32`, and adds the addend.
    pub(super) fn epilogue(&self, target: Target) -> Epilogue {
        let writer = Writer { reaches_output: self.reaches_output(), arrangement: Interleaved, adds: true };
        Epilogue::new(target, writer, self.dtype, true, self.fusion)
    }
}

/// An algorithm for a filter with a depth.
#[derive(Clone, Copy, Debug)]
pub struct VolumePlan {
    target: Target,
    /// One slice of the filter.
    filter: Filter,
    method: Method,
}

#[derive(Clone, Copy, Debug)]
#[allow(clippy::large_enum_variant, reason = "there is one for a layer, and a box would allocate")]
enum Method {
    Direct(DirectVolumes),
    TapByTap(TapByTap),
    Winograd(WinogradVolumes),
}

impl VolumePlan {
    /// For weights that have a slice like `filter` at each tap of `depth`. Panics if the filter is empty.
    pub fn new(
        target: Target,
        filter: Filter,
        depth: Axis,
        hint: Option<VolumeProblem>,
        direct_only: bool,
    ) -> Self {
        let preferences = Preferences { problem: hint.map(|hint| hint.slice), direct_only, planar: false };
        let [likely, largest] =
            [model::likely_side(filter.inputs, filter.outputs), model::LARGE_SIDE].map(|side| {
                hint.unwrap_or(VolumeProblem {
                    slice: square(&filter, side),
                    depth: model::likely_depth(side),
                })
            });
        let winograd = WinogradVolumes::new(target, filter, depth, &likely)
            .filter(|winograd| !direct_only && pays(target, filter, winograd, preferences, &largest));
        let method = match (winograd, choose(target, filter, preferences)) {
            (Some(winograd), _) => Method::Winograd(winograd),
            (_, Algorithm::Direct(_)) if is_compact(depth, &filter.window) => {
                Method::Direct(DirectVolumes::new(target, filter, depth.size))
            }
            _ => Method::TapByTap(TapByTap::new(target, filter, depth.size, preferences)),
        };
        Self { target, filter, method }
    }

    /// Whether the plan uses Winograd's algorithm.
    pub fn is_winograd(&self) -> bool {
        match &self.method {
            Method::Direct(_) => false,
            Method::TapByTap(layer) => layer.plan.is_winograd(),
            Method::Winograd(_) => true,
        }
    }

    /// Whether the plan is clearly faster than direct convolution on `problem`.
    pub fn beats_direct(&self, problem: &VolumeProblem) -> bool {
        let direct = Preferences { problem: None, direct_only: true, planar: false };
        match &self.method {
            Method::Direct(_) => false,
            Method::TapByTap(layer) => layer.plan.beats_direct(&problem.slice),
            Method::Winograd(layer) => pays(self.target, self.filter, layer, direct, problem),
        }
    }

    /// The number of elements in the packed weights. Saturates.
    pub fn packed_len(&self) -> usize {
        match &self.method {
            Method::Direct(direct) => direct.layer.packed_len(),
            Method::TapByTap(layer) => layer.packed_len(),
            Method::Winograd(layer) => layer.packed_len(),
        }
    }

    /// The number of elements that [`Self::pack`] works in.
    pub fn spare_len(&self) -> usize {
        match &self.method {
            Method::Direct(_) => 0,
            Method::TapByTap(layer) => layer.spare_len(),
            Method::Winograd(layer) => layer.spare_len(),
        }
    }

    /// Packs OIDHW `weights` and a bias for each output channel. `packed` and `spare` start as zeros.
    pub fn pack(&self, weights: &[f32], bias: &[f32], packed: &mut [f32], spare: &mut [f32]) {
        match &self.method {
            Method::Direct(direct) => direct.layer.pack(weights, bias, packed),
            Method::TapByTap(layer) => layer.pack(weights, bias, packed, spare),
            Method::Winograd(layer) => layer.pack(weights, bias, packed, spare),
        }
    }

    /// The slices that are best computed together, in an output of that size.
    pub fn slices(&self, [depth, height, width]: [usize; 3]) -> usize {
        match &self.method {
            Method::Direct(layer) => layer.slices(depth, height * width),
            Method::TapByTap(_) => 1,
            Method::Winograd(_) => WinogradVolumes::slices(depth, width),
        }
    }

    /// The rows, columns and channels at whose multiples a task may start.
    pub fn grain(&self) -> [usize; 3] {
        match &self.method {
            Method::Direct(layer) => layer.grain(),
            Method::TapByTap(layer) => layer.plan.grain(),
            Method::Winograd(layer) => layer.grain(),
        }
    }

    /// Roughly the time for a task whose output has so many `slices` of `size`.
    pub fn cycles(&self, slices: usize, size: [usize; 3]) -> f32 {
        match &self.method {
            Method::Direct(layer) => layer.cycles(slices, size),
            Method::TapByTap(layer) => slices as f32 * layer.cycles(size),
            Method::Winograd(layer) => layer.task_cycles(slices, size),
        }
    }

    /// The kernel that runs `call`.
    pub fn kernel(&self, call: &VolumeCall<'_>) -> DenseKernel {
        match &self.method {
            Method::Direct(layer) => layer.kernel(),
            Method::TapByTap(layer) => layer.kernel(call),
            Method::Winograd(layer) => layer.kernel(),
        }
    }

    /// The scratch that [`Self::run`] needs. Saturates.
    pub fn scratch_bytes(&self, call: &VolumeCall<'_>) -> usize {
        match &self.method {
            Method::Direct(layer) => layer.scratch_bytes(call),
            Method::TapByTap(layer) => layer.scratch_bytes(call),
            Method::Winograd(layer) => layer.scratch_bytes(call),
        }
    }

    /// Convolves. Panics if the arguments do not fit the plan.
    pub fn run(&self, packed: &[f32], call: &VolumeCall<'_>, task: VolumeTask<'_>, scratch: Scratch<'_>) {
        match &self.method {
            Method::Direct(layer) => layer.run(packed, call, task, scratch),
            Method::TapByTap(layer) => layer.run(packed, call, task, scratch),
            Method::Winograd(layer) => layer.run(packed, call, task, scratch),
        }
    }
}

/// Whether `winograd` clearly beats going tap by tap with the algorithm that `preferences` lead to.
fn pays(
    target: Target,
    filter: Filter,
    winograd: &WinogradVolumes,
    preferences: Preferences,
    problem: &VolumeProblem,
) -> bool {
    // Either way, the weights of all taps share the cache.
    let stacked = winograd.stacked_filter();
    let per_slice = match choose(target, filter, preferences).is_winograd() {
        true => cycles(&choose(target, stacked, preferences), &stacked, &problem.slice),
        false => direct_cycles(&stacked, &problem.slice),
    };
    winograd.cycles(problem) * model::WINOGRAD_MARGIN < problem.depth as f32 * per_slice
}
