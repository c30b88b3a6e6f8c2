//! A block of memory that is lent out in pieces.
//!
//! A piece is the first gap that fits. A run then keeps to the same few addresses, which stay in cache, and
//! the next run of those sizes finds the same gaps. Pages beyond the furthest piece are never touched, so they
//! take no memory and are not counted.

use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use kernlet::Tensor;

use super::ledger::Charge;
use crate::Result;

const HUGE_PAGE: usize = 2 << 20;

pub(super) struct Arena {
    first: *mut u8,
    _memory: Tensor<f32>,
    state: Mutex<State>,
}

// SAFETY: `first` points into the arena's own memory, which only the holder of a piece reaches.
unsafe impl Send for Arena {}
// SAFETY: as above.
unsafe impl Sync for Arena {}

struct State {
    /// In order, and none adjacent to another.
    gaps: Vec<Range<usize>>,
    /// Up to the end of the furthest piece so far.
    touched: Charge,
    /// The same, since the last call of `is_oversized`.
    needed: usize,
}

/// Initialised bytes of an arena, which no other piece overlaps.
pub(super) struct Piece {
    arena: Arc<Arena>,
    range: Range<usize>,
}

impl Arena {
    /// An arena of `capacity` bytes, and its first piece, which has those of the `charge`.
    pub fn new(charge: Charge, capacity: usize) -> Result<(Arc<Self>, Piece)> {
        let (bytes, capacity) = (charge.bytes(), capacity.max(charge.bytes()));
        let slack = if capacity >= 8 * HUGE_PAGE { HUGE_PAGE } else { 0 };
        let mut memory = Tensor::<f32>::zeros(&[(capacity + slack).div_ceil(size_of::<f32>())])?;
        let mut first = memory.as_mut_slice().as_mut_ptr().cast::<u8>();
        if slack > 0 {
            first = first.wrapping_add(first.addr().wrapping_neg() % HUGE_PAGE);
            ask_for_huge_pages(first, capacity - capacity % HUGE_PAGE);
        }
        let gaps = (bytes < capacity).then_some(bytes..capacity).into_iter().collect();
        let state = Mutex::new(State { gaps, touched: charge, needed: bytes });
        let arena = Arc::new(Self { first, _memory: memory, state });
        Ok((Arc::clone(&arena), Piece { arena, range: 0..bytes }))
    }

    /// None if there is no such gap within the memory limit.
    pub fn lend(self: &Arc<Self>, bytes: usize) -> Option<Piece> {
        let State { gaps, touched, needed } = &mut *self.state();
        let index = gaps.iter().position(|gap| gap.len() >= bytes)?;
        let range = gaps[index].start..gaps[index].start + bytes;
        touched.raise_to(range.end).ok()?;
        *needed = range.end.max(*needed);
        gaps[index].start = range.end;
        if gaps[index].is_empty() {
            gaps.remove(index);
        }
        Some(Piece { arena: Arc::clone(self), range })
    }

    /// Whether the pieces since the last call would have fitted in half of the touched memory.
    pub fn is_oversized(&self) -> bool {
        let mut state = self.state();
        std::mem::take(&mut state.needed) < state.touched.bytes() / 2
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Piece {
    pub fn first(&self) -> *mut u8 {
        self.arena.first.wrapping_add(self.range.start)
    }
}

impl Drop for Piece {
    fn drop(&mut self) {
        let (gaps, mut gap) = (&mut self.arena.state().gaps, self.range.clone());
        let index = gaps.partition_point(|other| other.start < gap.start);
        if gaps.get(index).is_some_and(|next| next.start == gap.end) {
            gap.end = gaps.remove(index).end;
        }
        match gaps[..index].last_mut() {
            Some(previous) if previous.end == gap.start => previous.end = gap.end,
            _ => gaps.insert(index, gap),
        }
    }
}

/// Huge pages take 512 times fewer faults and translations, and spread evenly over the cache.
#[cfg(all(target_os = "linux", not(miri)))]
fn ask_for_huge_pages(first: *mut u8, bytes: usize) {
    use std::ffi::{c_int, c_void};
    unsafe extern "C" {
        fn madvise(address: *mut c_void, len: usize, advice: c_int) -> c_int;
    }
    const MADV_HUGEPAGE: c_int = 14;
    // SAFETY: this advice changes no content, and may be refused.
    unsafe { madvise(first.cast(), bytes, MADV_HUGEPAGE) };
}

#[cfg(not(all(target_os = "linux", not(miri))))]
fn ask_for_huge_pages(_: *mut u8, _: usize) {}

#[cfg(test)]
mod tests {
    use super::super::ledger::Ledger;
    use super::*;

    #[test]
    fn pieces_never_overlap_and_their_gaps_merge() {
        let (ledger, mut rng) = (Ledger::new(usize::MAX), fastrand::Rng::with_seed(1));
        let (arena, piece) = Arena::new(Charge::new(&ledger, 64).unwrap(), 6400).unwrap();
        let mut pieces = vec![piece];
        for _ in 0..2000 {
            if let Some(piece) = arena.lend(64 * rng.usize(1..20)) {
                let Range { start, end } = piece.range;
                assert!(end <= ledger.bytes() && ledger.bytes() <= 6400);
                assert!(pieces.iter().all(|other| other.range.end <= start || end <= other.range.start));
                pieces.push(piece);
            }
            pieces.retain(|_| rng.u8(..10) > 0);
        }
        drop(pieces);
        assert!(arena.lend(6400).is_some());
        drop(arena);
        assert_eq!(ledger.bytes(), 0);
    }
}
