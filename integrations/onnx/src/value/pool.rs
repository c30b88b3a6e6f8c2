//! The memory that tensors take turns in.
//!
//! Fresh pages must be mapped and zeroed, and are cold. A freed block is none of that.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use kernlet::Tensor;

use crate::Result;
use crate::error::ensure;

/// Smaller blocks come from the allocator, which is quick with them.
const SMALLEST_KEPT_BYTES: usize = 4096;
/// A tensor takes a block of at most this many times its size.
const MOST_SLACK: usize = 4;

/// Aligned, initialised memory.
pub(super) type Block = Tensor<f32>;

/// Hands out blocks up to a limit, and keeps those that come back.
pub(crate) struct Pool {
    limit: usize,
    keeps: bool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// In blocks that are out or kept, and in charges.
    bytes: usize,
    /// The last one came back last. Each has the round in which it did.
    free: Vec<(Block, u64)>,
    round: u64,
}

impl Pool {
    /// For a runner, which needs the same sizes again and again.
    pub fn reusing(limit: usize) -> Arc<Self> {
        Arc::new(Self { limit, keeps: true, state: Mutex::default() })
    }

    /// For a model's constants, whose memory returns to the system.
    pub fn counting(limit: usize) -> Arc<Self> {
        Arc::new(Self { limit, keeps: false, state: Mutex::default() })
    }

    pub fn bytes(&self) -> usize {
        self.state().bytes
    }

    /// The bytes that the limit still allows.
    pub fn room(&self) -> usize {
        self.limit - self.bytes()
    }

    /// Counts memory that is allocated elsewhere, and lives as long as the pool, towards the limit.
    pub fn charge(&self, bytes: usize) -> Result<()> {
        let (mut state, limit) = (self.state(), self.limit);
        while bytes > limit - state.bytes && !state.free.is_empty() {
            state.bytes -= bytes_of(&state.free.remove(0).0);
        }
        let used = state.bytes;
        ensure!(
            bytes <= limit - used,
            Limit,
            "{bytes} bytes beside {used} exceed the memory limit of {limit}"
        );
        state.bytes += bytes;
        Ok(())
    }

    /// Frees the blocks that the round since the last call has not used, so that one large input is not paid
    /// for ever after.
    pub fn end_round(&self) {
        let State { bytes, free, round } = &mut *self.state();
        *bytes -=
            free.extract_if(.., |(_, used)| used != round).map(|(block, _)| bytes_of(&block)).sum::<usize>();
        *round += 1;
    }

    pub(super) fn take(&self, bytes: usize) -> Result<Block> {
        let words = bytes.div_ceil(size_of::<f32>());
        if bytes >= SMALLEST_KEPT_BYTES {
            let mut state = self.state();
            let fits = |(block, _): &(Block, u64)| {
                (bytes..=bytes.saturating_mul(MOST_SLACK)).contains(&bytes_of(block))
            };
            if let Some(index) = state.free.iter().rposition(fits) {
                return Ok(state.free.remove(index).0);
            }
        }
        self.charge(words * size_of::<f32>())?;
        Ok(Block::zeros(&[words]).inspect_err(|_| self.state().bytes -= words * size_of::<f32>())?)
    }

    pub(super) fn give_back(&self, block: Block) {
        let mut state = self.state();
        if self.keeps && bytes_of(&block) >= SMALLEST_KEPT_BYTES {
            let round = state.round;
            state.free.push((block, round));
        } else {
            state.bytes -= bytes_of(&block);
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn bytes_of(block: &Block) -> usize {
    size_of_val(block.as_slice())
}
