//! The memory behind a tensor and its views.

use std::cell::UnsafeCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use kernlet::Tensor;

use super::arena::Piece;
use super::ledger::Charge;
use super::pool::Pool;
use crate::{ElementType, Result};

/// Enough for a shape.
type Inline = [i64; 8];

/// Initialised memory, which is given back when the last view of it is dropped.
pub(super) struct Buffer {
    memory: Memory,
    /// Whether views of this buffer now read the elements that it has lent to parts.
    is_joined: AtomicBool,
}

pub(super) enum Memory {
    /// Most tensors of a graph are this small, and need no allocation of their own.
    Inline(UnsafeCell<Inline>),
    Own {
        first: *mut u8,
        _block: Tensor<f32>,
        _charge: Charge,
    },
    Piece(Piece),
    /// Some elements of another buffer, which no other part has.
    Part(Arc<Buffer>),
}

// SAFETY: a buffer keeps its memory alive, and only its sole owner writes it.
unsafe impl Send for Buffer {}
// SAFETY: as above.
unsafe impl Sync for Buffer {}

impl Buffer {
    /// Room for `len` valid elements, whose values are unspecified.
    pub fn new(pool: &Pool, ty: ElementType, len: usize) -> Result<Arc<Self>> {
        let bytes = len * ty.held_bytes();
        let memory = if bytes <= size_of::<Inline>() {
            Memory::Inline(UnsafeCell::default())
        } else {
            pool.take(bytes)?
        };
        if let (Memory::Piece(piece), ElementType::Bool) = (&memory, ty) {
            // SAFETY: the piece has that many bytes. Not all that it held before are a `bool`.
            unsafe { piece.first().write_bytes(0, bytes) };
        }
        Ok(Self::of(memory))
    }

    fn of(memory: Memory) -> Arc<Self> {
        Arc::new(Self { memory, is_joined: AtomicBool::new(false) })
    }

    /// The same memory, with a count of owners of its own.
    pub fn part(self: &Arc<Self>) -> Arc<Self> {
        Self::of(Memory::Part(Arc::clone(self)))
    }

    pub fn is_part_of(&self, other: &Arc<Self>) -> bool {
        matches!(&self.memory, Memory::Part(whole) if Arc::ptr_eq(whole, other))
    }

    /// Ends the right of the parts to be written.
    pub fn join(&self) {
        self.is_joined.store(true, SeqCst);
    }

    /// Whether no view of another buffer reads these elements.
    pub fn is_private(&self) -> bool {
        !matches!(&self.memory, Memory::Part(whole) if whole.is_joined.load(SeqCst))
    }

    pub fn is_in_arena(&self) -> bool {
        matches!(self.memory, Memory::Piece(_) | Memory::Part(_))
    }

    pub fn first(&self) -> *mut u8 {
        match &self.memory {
            Memory::Inline(cell) => cell.get().cast(),
            Memory::Own { first, .. } => *first,
            Memory::Piece(piece) => piece.first(),
            Memory::Part(whole) => whole.first(),
        }
    }
}
