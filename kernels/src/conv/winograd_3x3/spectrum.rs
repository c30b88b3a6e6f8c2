//! Scratch for a block of patches between the transforms. Most distances are constant, so the
//! transforms and the compact tile address it from one register.

use super::POINTS;
use crate::base::{MAX_LANES, Scratch};

/// The patches that lie side by side in [`Values`].
pub(super) const QUAD: usize = 4;
/// One slot more than there are points, so that successive patches use different cache sets.
const SLOTS: usize = POINTS + 1;

/// Transformed inputs, as `[patch / 4][channel / 16][point][patch % 4][channel % 16]`.
#[derive(Clone, Copy)]
pub(super) struct Values {
    first: *mut f32,
    runs: usize,
}

impl Values {
    /// The distance between points.
    pub const POINT: usize = QUAD * MAX_LANES;
    /// The distance between runs of 16 channels.
    pub const RUN: usize = SLOTS * Self::POINT;

    pub fn len(patches: usize, channels: usize) -> usize {
        (patches.div_ceil(QUAD) * Self::RUN).saturating_mul(channels.div_ceil(MAX_LANES))
    }

    #[inline(always)]
    pub fn new(scratch: &mut Scratch<'_>, patches: usize, channels: usize) -> Self {
        let first = scratch.take::<f32>(Self::len(patches, channels)).as_mut_ptr();
        Self { first, runs: channels.div_ceil(MAX_LANES) }
    }

    #[inline(always)]
    pub fn offset(&self, patch: usize, channel: usize) -> usize {
        let run = patch / QUAD * self.runs + channel / MAX_LANES;
        run * Self::RUN + patch % QUAD * MAX_LANES + channel % MAX_LANES
    }

    /// The values from `patch` on, which starts a quad.
    #[inline(always)]
    pub fn from(self, patch: usize) -> Self {
        debug_assert!(patch.is_multiple_of(QUAD));
        Self { first: self.at(patch, 0, 0), ..self }
    }

    #[inline(always)]
    pub fn at(&self, patch: usize, point: usize, channel: usize) -> *mut f32 {
        self.first.wrapping_add(self.offset(patch, channel) + point * Self::POINT)
    }
}

/// The sums of one panel, as `[patch][point][channel]`.
#[derive(Clone, Copy)]
pub(super) struct Sums {
    first: *mut f32,
    /// The distance between points: whole vectors.
    pub pitch: usize,
}

impl Sums {
    pub fn len(patches: usize, pitch: usize) -> usize {
        patches.next_multiple_of(QUAD) * SLOTS * pitch
    }

    #[inline(always)]
    pub fn new(scratch: &mut Scratch<'_>, patches: usize, pitch: usize) -> Self {
        Self { first: scratch.take::<f32>(Self::len(patches, pitch)).as_mut_ptr(), pitch }
    }

    /// The same, with a pitch that the compiler knows.
    #[inline(always)]
    pub fn assert_pitch(self, pitch: usize) -> Self {
        assert!(self.pitch == pitch);
        Self { pitch, ..self }
    }

    #[inline(always)]
    pub fn offset(&self, patch: usize) -> usize {
        patch * SLOTS * self.pitch
    }

    /// The sums from `patch` on.
    #[inline(always)]
    pub fn from(self, patch: usize) -> Self {
        Self { first: self.at(patch, 0), ..self }
    }

    #[inline(always)]
    pub fn at(&self, patch: usize, point: usize) -> *mut f32 {
        self.first.wrapping_add(self.offset(patch) + point * self.pitch)
    }
}
