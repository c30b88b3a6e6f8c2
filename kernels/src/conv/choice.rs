//! Choosing a layer's algorithm. That fixes the order of its sums, so the choice rests on the layer and
//! the size of one image alone, and on a model that knows only how the target rounds.

use super::algorithm::Algorithm;
use super::any_window::Direct;
use super::few_outputs::FewOutputs;
use super::small_groups::SmallGroups;
use super::winograd_1d::Winograd1d;
use super::winograd_3x3::Winograd;
use super::{Filter, Problem, nchw_1x1};
use crate::base::order::conv as model;
use crate::base::{Axis, Window};
use crate::simd::Target;

/// What steers the choice of algorithm.
#[derive(Clone, Copy, Debug)]
pub struct Preferences {
    /// The likely size of the images.
    pub problem: Option<Problem>,
    /// Rules out Winograd.
    pub direct_only: bool,
    /// Whether both input and output are NCHW.
    pub planar: bool,
}

pub(super) fn choose(target: Target, filter: Filter, preferences: Preferences) -> Algorithm {
    let direct = choose_direct(target, filter, preferences.planar);
    if preferences.direct_only {
        return direct;
    }
    // A layer without a hint keeps its direct form too, so Winograd's needs only pay on large maps.
    let likely = preferences
        .problem
        .unwrap_or_else(|| square(&filter, model::likely_side(filter.inputs, filter.outputs)));
    let largest = preferences.problem.unwrap_or_else(|| square(&filter, model::LARGE_SIDE));
    let along_one_axis = [false, true]
        .map(|transposed| Winograd1d::new(target, filter, transposed).map(Algorithm::Winograd1d));
    let on_both_axes = Winograd::new(target, filter, likely.output).map(Algorithm::Winograd3x3);
    (along_one_axis.into_iter().chain([on_both_axes]).flatten())
        .filter(|winograd| pays(winograd, &filter, &largest))
        .min_by(|a, b| cycles(a, &filter, &likely).total_cmp(&cycles(b, &filter, &likely)))
        .unwrap_or(direct)
}

fn choose_direct(target: Target, filter: Filter, planar: bool) -> Algorithm {
    let on_planes = planar && nchw_1x1::fits(&filter);
    let few_outputs = || !on_planes && FewOutputs::pixel_cycles(&filter) < Direct::best_pixel_cycles(&filter);
    (SmallGroups::new(target, filter).map(Algorithm::SmallGroups))
        .or_else(|| few_outputs().then(|| Algorithm::FewOutputs(FewOutputs::new(target, filter))))
        .unwrap_or_else(|| Algorithm::Direct(Direct::new(target, filter, !on_planes)))
}

/// Whether a form of Winograd's algorithm clearly beats direct convolution on `problem`.
pub(super) fn pays(winograd: &Algorithm, filter: &Filter, problem: &Problem) -> bool {
    cycles(winograd, filter, problem) * model::WINOGRAD_MARGIN < direct_cycles(filter, problem)
}

/// The modelled time for one group.
pub(super) fn cycles(algorithm: &Algorithm, filter: &Filter, problem: &Problem) -> f32 {
    match algorithm {
        Algorithm::Winograd1d(layer) => layer.cycles(problem),
        Algorithm::Winograd3x3(layer) => layer.cycles(problem),
        _ => direct_cycles(filter, problem),
    }
}

/// The same for the best direct form, which skips the taps on padding.
pub(super) fn direct_cycles(filter: &Filter, problem: &Problem) -> f32 {
    let [[down, used_rows], [along, used_columns]] = [0, 1].map(|axis| problem.taps_on_input(axis));
    let per_pixel = [Direct::best_pixel_cycles, FewOutputs::pixel_cycles, SmallGroups::pixel_cycles]
        .map(|cycles| cycles(filter));
    let per_tap = per_pixel.into_iter().fold(f32::INFINITY, f32::min) / filter.window.taps() as f32;
    let pixels = problem.output[0] as f32 * problem.output[1] as f32;
    let weights = used_rows * used_columns * filter.inputs as f32 * filter.outputs as f32;
    model::product_cycles(down * along * per_tap, pixels, weights, filter.groups)
        + model::store_cycles(pixels, filter.outputs)
}

/// A problem with `side` outputs each way on each lattice of the dilation, padded to keep its size.
pub(super) fn square(filter: &Filter, side: usize) -> Problem {
    let [y, x] =
        [filter.window.y, filter.window.x].map(|axis| Axis { start: -(axis.extent() as isize / 2), ..axis });
    let output = [y, x].map(|axis| (side * axis.dilation).min(Axis::LIMIT / axis.stride));
    let input = [output[0] * y.stride, output[1] * x.stride];
    Problem { window: Window { y, x }, input, output }
}
