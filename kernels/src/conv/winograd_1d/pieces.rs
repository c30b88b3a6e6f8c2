//! Cutting a filter's taps into pieces.
//!
//! Pieces start four taps apart, as tiles do, so a tile's second piece reads what the next tile's first
//! one does. Each input is thus transformed once, and the pieces are summed before the way back.
//!
//! | Taps | Pieces | Products for four outputs |
//! |---|---|---|
//! | 3 | 3 | 6 of 12 |
//! | 5 | 5 | 8 of 20 |
//! | 6 | 5, and 1 direct | 12 of 24 |
//! | 7 | 4, 3 | 13 of 28 |
//! | 11 | 4, 4, 3 | 20 of 44 |
//! | 3 at stride 2 | The 2 even ones, and 1 direct | 9 of 12 |

use std::ops::Range;

use super::points::infinity;
use crate::base::Axis;
use crate::conv::tiling::TILE;

/// How the taps along one axis are computed.
#[derive(Clone, Copy, Debug)]
pub(super) struct TapPieces {
    /// The transformed taps. They start with the first, and lie a stride apart.
    pub taps: usize,
    pub count: usize,
    pub points: usize,
    /// The other taps, as the first one's number and their count. They lie a stride apart too.
    pub direct: [usize; 2],
}

impl TapPieces {
    /// None if the axis has no run of two taps that neighbouring windows share.
    pub fn new(Axis { size, stride, dilation, .. }: Axis) -> Option<Self> {
        // A last piece of two taps would mix inputs from beyond the window into its rounding.
        let ends_short = |taps: usize| taps > TILE && taps % TILE == 2;
        let (taps, direct) = match (stride, dilation) {
            (1, _) if ends_short(size) => (size - 1, [size - 1, 1]),
            (1, _) => (size, [0, 0]),
            (2, 1) => (size.div_ceil(2), [1, size / 2]),
            _ => return None,
        };
        let (count, longest) = match taps {
            _ if taps < 2 || ends_short(taps) => return None,
            2 | 3 => (1, taps),
            _ if taps % TILE == 1 => (taps / TILE, TILE + 1),
            _ => (taps.div_ceil(TILE), TILE),
        };
        Some(Self { taps, count, points: longest + TILE - 1, direct })
    }

    /// The transformed taps of piece `index`.
    pub fn taps_of(&self, index: usize) -> Range<usize> {
        TILE * index..if index + 1 == self.count { self.taps } else { TILE * (index + 1) }
    }

    /// The pieces that have a weight at `point`. Only the longest have one at infinity.
    pub fn at(&self, point: usize) -> Range<usize> {
        match self.points - TILE + 1 {
            _ if point != infinity(self.points) => 0..self.count,
            TILE => 0..self.taps / TILE,
            _ => self.count - 1..self.count,
        }
    }

    /// The weights for each pair of channels and each tap of the other axis, bar the direct ones.
    pub fn products(&self) -> usize {
        (0..self.points).map(|point| self.at(point).len()).sum()
    }
}
