//! Winograd's F(4x4, 3x3): 36 products for each 4x4 outputs, where direct convolution takes 144.
//!
//! A block of 6x6 input patches is transformed into 36 matrices, one for each interpolation point.
//! Each is multiplied by that point's weights, a panel at a time, and the results are transformed
//! back while they are in cache.
//!
//! Transformed weights are four times as large. Where they would come from memory and serve few
//! patches, they stay compact and are expanded in registers ([`small_maps`]) or in scratch ([`matrices`]),
//! to the same values.

mod blocks;
mod matrices;
mod patches;
mod small_maps;
mod spectrum;
mod transform;
mod volume_block;
mod volumes;
mod weights;

use self::matrices::Matrices;
use self::patches::{patches_in, tilings};
use self::spectrum::{QUAD, Sums, Values};
pub(super) use self::volumes::WinogradVolumes;
use self::weights::BATCH;
use super::tiling::TILE;
use super::{ConvTask, Filter, Problem};
use crate::base::order::conv::{self as model, MAX_WINOGRAD_DILATION};
use crate::base::tuning::conv as tuning;
use crate::base::{Axis, Clamp, Scratch, Window, even_part};
use crate::gemm::{Panels, Row, TileState, tallest};
use crate::simd::Target;

/// The interpolation points of a patch.
const POINTS: usize = 36;
/// The patches in a block whose weights come from afar.
const MOST_PATCHES: usize = 56;
/// The patches in a block whose weights are compact.
const COMPACT_PATCHES: usize = 16;

/// Where the nine weights of a window become those of its 36 points.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Expansion {
    /// In the packed weights, which are otherwise compact.
    Packed,
    InRegisters,
    InScratch,
}

/// The packed weights hold, for each panel, a row of biases, and then either a row for each point
/// and input channel or, if compact, nine rows for each input channel.
#[derive(Clone, Copy, Debug)]
pub(super) struct Winograd {
    target: Target,
    filter: Filter,
    expansion: Expansion,
    tile_height: usize,
    panels: Panels,
}

impl Winograd {
    /// For outputs of the `likely` size. None if the window does not allow it.
    pub fn new(target: Target, filter: Filter, likely: [usize; 2]) -> Option<Self> {
        let fits = |axis: &Axis| (axis.size, axis.stride) == (3, 1) && axis.dilation <= MAX_WINOGRAD_DILATION;
        if ![filter.window.y, filter.window.x].iter().all(fits) {
            return None;
        }
        let (lanes, caches) = (target.lanes(), target.caches());
        let weights = POINTS.saturating_mul(filter.inputs).saturating_mul(filter.outputs);
        let patches = patches_in(tilings(&filter.window, likely));
        let is_far = weights > tuning::nearby_weights(caches);
        let expansion = match target.capabilities().fused_multiply_add {
            _ if target.is_scalar() || weights <= tuning::cached_spectra(caches) => Expansion::Packed,
            // From memory, a vector of weights arrives in the time of about twice as many products as it
            // has lanes. The third-level cache is several times as fast.
            true if patches <= if is_far { 2 * lanes - 1 } else { lanes / 2 } => Expansion::InRegisters,
            false if patches <= 2 * QUAD => Expansion::InRegisters,
            false if patches <= COMPACT_PATCHES => Expansion::InScratch,
            _ => Expansion::Packed,
        };
        let panels = match expansion {
            Expansion::InRegisters => Panels::of_vectors([filter.groups, filter.outputs], target, false, 1),
            _ => Panels::new([filter.groups, filter.outputs], target, false),
        };
        let tile_height = tallest(target.capabilities(), panels.vectors());
        Some(Self { target, filter, expansion, tile_height, panels })
    }

    pub fn is_compact(&self) -> bool {
        self.expansion != Expansion::Packed
    }

    #[inline(always)]
    fn expands_in_registers(&self) -> bool {
        self.expansion == Expansion::InRegisters
    }

    /// The modelled time for one group of `problem`, with the better form of the weights.
    pub fn cycles(&self, problem: &Problem) -> f32 {
        let Filter { groups, inputs, outputs, window } = self.filter;
        let (patches, pairs) =
            (patches_in(tilings(&window, problem.output)) as f32, inputs as f32 * outputs as f32);
        let per_patch = POINTS as f32 * model::direct_cycles(inputs + model::TILE_STEPS, outputs, false);
        let expanded = model::product_cycles(patches * per_patch, patches, 36.0 * pairs, groups)
            + model::refetch_cycles(patches / MOST_PATCHES as f32, 36.0 * pairs);
        let in_quads = (patches / QUAD as f32).ceil() * QUAD as f32;
        let penalty = model::expansion_penalty(in_quads, self.target.capabilities().fused_multiply_add);
        let arithmetic = in_quads * 36.0 * model::direct_cycles(inputs, outputs, false) * penalty;
        let compact = model::product_cycles(arithmetic, f32::INFINITY, 9.0 * pairs, groups);
        expanded.min(compact) + model::transform_3x3_cycles(patches, [inputs, outputs], groups)
    }

    /// Whether `weights` stay in the second-level cache from block to block.
    fn are_cached(&self, weights: usize) -> bool {
        weights <= tuning::cached_spectra(self.target.caches())
    }

    /// The packed rows of one panel.
    fn rows(&self) -> usize {
        self.filter.inputs.saturating_mul(if self.is_compact() { 9 } else { POINTS }).saturating_add(1)
    }

    pub fn packed_len(&self) -> usize {
        self.panels.total_pitch().saturating_mul(self.rows())
    }

    /// Packs OIHW `weights`.
    pub fn pack(&self, weights: &[f32], bias: &[f32], packed: &mut [f32]) {
        let (inputs, windows) = (self.filter.inputs, weights.as_chunks::<9>().0);
        let batch = &mut [[0.0; BATCH]; POINTS][..if self.is_compact() { 9 } else { POINTS }];
        for panel in self.panels.all() {
            let (biases, rows) = packed[panel.start * self.rows()..].split_at_mut(panel.pitch);
            biases[..panel.channels.len()].copy_from_slice(&bias[panel.channels.clone()]);
            for input in 0..inputs {
                for first in panel.channels.clone().step_by(BATCH) {
                    let (channels, column) =
                        (first..panel.channels.end.min(first + BATCH), first - panel.channels.start);
                    weights::transform(
                        self.target,
                        channels.clone().map(|channel| &windows[channel * inputs + input]),
                        batch,
                    );
                    for (index, values) in batch.iter().enumerate() {
                        let row = if self.is_compact() { 9 * input + index } else { index * inputs + input };
                        rows[row * panel.pitch + column..][..channels.len()]
                            .copy_from_slice(&values[..channels.len()]);
                    }
                }
            }
        }
    }

    /// The rows, columns and channels at whose multiples a task may start.
    pub fn grain(&self) -> [usize; 3] {
        let Window { y, x } = self.filter.window;
        [TILE * y.dilation, TILE * x.dilation, self.panels.grain()]
    }

    /// Roughly the lane operations for an output of the given size.
    pub fn operations(&self, [height, width, channels]: [usize; 3]) -> f32 {
        let inputs = (channels.div_ceil(self.filter.outputs) * self.filter.inputs) as f32;
        let per_output = (POINTS * self.filter.inputs) as f32 + 300.0;
        patches_in(tilings(&self.filter.window, [height, width])) as f32
            * (channels as f32 * per_output + 300.0 * inputs)
    }

    /// The most patches in a block: few, to leave the cache to the weights, unless those overflow it.
    fn block_patches(&self) -> usize {
        match self.are_cached(self.packed_len() / self.filter.groups) {
            _ if self.is_compact() => COMPACT_PATCHES,
            true if self.are_cached(4 * self.packed_len()) => 3 * self.tile_height,
            true => 2 * self.tile_height,
            false => MOST_PATCHES.next_multiple_of(self.tile_height),
        }
    }

    pub fn block_pixels(&self) -> usize {
        self.block_patches() * TILE * TILE
    }

    /// The patches in each block, when there are `total`.
    fn even_block(&self, total: usize) -> usize {
        even_part(total, self.block_patches(), if self.is_compact() { QUAD } else { self.tile_height })
    }

    /// For outputs of at most the size `largest`.
    pub fn scratch_bytes(&self, largest: [usize; 2]) -> usize {
        let (inputs, patches) = (
            self.filter.inputs,
            self.even_block(patches_in(tilings(&self.filter.window, largest)).min(self.block_patches())),
        );
        Scratch::bytes_for::<f32>(Values::len(patches, inputs))
            + Scratch::bytes_for::<f32>(Sums::len(patches, self.panels.width))
            + Scratch::bytes_for::<f32>(inputs)
            + Scratch::bytes_for::<isize>(inputs)
            + Scratch::bytes_for::<Row>(patches)
            + Matrices::scratch_bytes(self)
            + TileState::SCRATCH_BYTES
    }

    /// Panics unless the images fit the filter, and can be reached where they lie.
    pub fn run(&self, packed: &[f32], task: ConvTask<'_>, clamp: Clamp, scratch: Scratch<'_>) {
        blocks::run(self, packed, task, clamp, scratch);
    }
}
