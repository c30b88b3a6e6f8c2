//! Counting memory towards a limit.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::Result;
use crate::error::error;

pub(super) struct Ledger {
    pub limit: usize,
    bytes: AtomicUsize,
}

impl Ledger {
    pub fn new(limit: usize) -> Arc<Self> {
        Arc::new(Self { limit, bytes: AtomicUsize::new(0) })
    }

    pub fn bytes(&self) -> usize {
        self.bytes.load(Relaxed)
    }

    pub fn add(&self, bytes: usize) -> Result<()> {
        let limit = self.limit;
        match self.bytes.fetch_update(Relaxed, Relaxed, |used| (bytes <= limit - used).then(|| used + bytes))
        {
            Ok(_) => Ok(()),
            Err(used) => Err(error!(Limit, "{bytes} bytes beside {used} exceed the memory limit of {limit}")),
        }
    }
}

/// Bytes that count until this is dropped.
pub(super) struct Charge {
    ledger: Arc<Ledger>,
    bytes: usize,
}

impl Charge {
    pub fn new(ledger: &Arc<Ledger>, bytes: usize) -> Result<Self> {
        ledger.add(bytes).map(|()| Self { ledger: Arc::clone(ledger), bytes })
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Counts at least `bytes`.
    pub fn raise_to(&mut self, bytes: usize) -> Result<()> {
        if bytes > self.bytes {
            self.ledger.add(bytes - self.bytes)?;
            self.bytes = bytes;
        }
        Ok(())
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.ledger.bytes.fetch_sub(self.bytes, Relaxed);
    }
}
