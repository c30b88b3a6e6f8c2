//! The memory that tensors take turns in.
//!
//! Fresh pages must be mapped and zeroed, and are cold. A freed piece of an arena is none of that.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use kernlet::Tensor;

use super::arena::Arena;
use super::buffer::Memory;
use super::ledger::{Charge, Ledger};
use crate::Result;

/// Smaller blocks come from the allocator, which is quick with them.
const SMALLEST_PIECE: usize = 4096;
/// Each piece starts on one.
const CACHE_LINE: usize = 64;
/// Whether addresses that nothing has touched are free. WebAssembly's allocator clears all that it hands out,
/// and its memory never shrinks.
const RESERVING_IS_FREE: bool = cfg!(not(target_family = "wasm"));
/// The addresses that an arena reserves, as a multiple of its first tensor and in bytes. From 32 MB on,
/// allocators hand out pages that they have not touched.
const ARENA_PER_BYTE: usize = if RESERVING_IS_FREE { 8 } else { 2 };
const SMALLEST_ARENA: usize = if RESERVING_IS_FREE { 32 << 20 } else { 4 << 20 };
const LARGEST_ARENA: usize = 1 << 30;
/// The runs after which memory that they have not needed is freed.
const PATIENCE: usize = 16;

/// Hands out memory up to a limit.
pub(crate) struct Pool {
    ledger: Arc<Ledger>,
    policy: Policy,
    state: Mutex<State>,
}

#[derive(Clone, Copy, PartialEq)]
enum Policy {
    Frees,
    /// Each arena is as large as the tensor that it was made for.
    KeepsBlocks,
    KeepsArenas,
}

#[derive(Default)]
struct State {
    arenas: Vec<Arc<Arena>>,
    runs: usize,
}

impl Pool {
    /// For a runner, which needs the same sizes again and again.
    pub fn reusing(limit: usize) -> Arc<Self> {
        Self::new(Ledger::new(limit), Policy::KeepsArenas)
    }

    /// For a model's constants, whose memory returns to the system.
    pub fn counting(limit: usize) -> Arc<Self> {
        Self::new(Ledger::new(limit), Policy::Frees)
    }

    /// For tensors that may live long, and must not keep a whole arena alive. It shares this pool's limit.
    pub fn for_outputs(&self) -> Arc<Self> {
        Self::new(Arc::clone(&self.ledger), Policy::KeepsBlocks)
    }

    fn new(ledger: Arc<Ledger>, policy: Policy) -> Arc<Self> {
        Arc::new(Self { ledger, policy, state: Mutex::default() })
    }

    pub fn bytes(&self) -> usize {
        self.ledger.bytes()
    }

    /// The bytes that the limit still allows.
    pub fn room(&self) -> usize {
        self.ledger.limit - self.bytes()
    }

    pub fn has_limit(&self) -> bool {
        self.ledger.limit < usize::MAX
    }

    /// Counts memory that is allocated elsewhere, and lives as long as the pool, towards the limit.
    pub fn charge(&self, bytes: usize) -> Result<()> {
        self.ledger.add(bytes)
    }

    /// Now and then lets go of what the last runs have not needed, so that one large input is not paid for
    /// ever after.
    pub fn end_run(&self) {
        let State { arenas, runs } = &mut *self.state();
        *runs = (*runs + 1) % PATIENCE;
        if *runs == 0 {
            arenas.retain(|arena| !arena.is_oversized());
        }
    }

    /// Lets go of every arena. Each is freed with its last tensor.
    pub fn clear(&self) {
        self.state().arenas.clear();
    }

    pub(super) fn take(&self, bytes: usize) -> Result<Memory> {
        if bytes < SMALLEST_PIECE || self.policy == Policy::Frees {
            let _charge = Charge::new(&self.ledger, bytes)?;
            let mut block = Tensor::<f32>::zeros(&[bytes.div_ceil(size_of::<f32>())])?;
            return Ok(Memory::Own {
                first: block.as_mut_slice().as_mut_ptr().cast(),
                _block: block,
                _charge,
            });
        }
        let (bytes, arenas) = (bytes.next_multiple_of(CACHE_LINE), &mut self.state().arenas);
        if let Some(piece) = arenas.iter().find_map(|arena| arena.lend(bytes)) {
            return Ok(Memory::Piece(piece));
        }
        // Those that are empty are too small, and the new one serves in their place.
        arenas.retain(|arena| Arc::strong_count(arena) > 1);
        let capacity = match self.policy {
            Policy::KeepsArenas => {
                bytes.saturating_mul(ARENA_PER_BYTE).clamp(SMALLEST_ARENA, LARGEST_ARENA).min(self.room())
            }
            _ => bytes,
        };
        // A system may grant the tensor, though not the addresses to spare.
        let reserve = |capacity| Arena::new(Charge::new(&self.ledger, bytes)?, capacity);
        let (arena, piece) = reserve(capacity).or_else(|_| reserve(bytes))?;
        arenas.push(arena);
        Ok(Memory::Piece(piece))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
