//! Cutting an axis into the tiles of four outputs that Winograd's algorithm computes together.
//!
//! With dilation, a tile's outputs lie that far apart, and the tiles of a group interlock:
//!
//! ```text
//! dilation 3:  a b c a b c a b c a b c  d e f d e f d e f d e f
//! ```

/// The outputs of a tile.
pub(super) const TILE: usize = 4;

/// The tiles over `len` outputs.
#[derive(Clone, Copy, Debug)]
pub(super) struct Tiling {
    pub len: usize,
    pub dilation: usize,
}

impl Tiling {
    /// The outputs of one group of tiles.
    #[inline(always)]
    pub fn group(self) -> usize {
        TILE * self.dilation
    }

    /// The number of tiles.
    #[inline(always)]
    pub fn count(self) -> usize {
        self.len / self.group() * self.dilation + (self.len % self.group()).min(self.dilation)
    }

    /// The first output of tile `index`.
    #[inline(always)]
    pub fn start(self, index: usize) -> usize {
        if self.dilation == 1 {
            TILE * index
        } else {
            index / self.dilation * self.group() + index % self.dilation
        }
    }

    /// How many outputs of the tile that starts at `start` exist.
    #[inline(always)]
    pub fn outputs(self, start: usize) -> usize {
        (0..TILE).filter(|output| start + output * self.dilation < self.len).count()
    }
}
