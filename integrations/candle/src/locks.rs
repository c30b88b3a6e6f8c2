//! Read locks on the storages of an operator's inputs.
//!
//! A waiting writer keeps new readers out. So a reader could deadlock if it locked one storage
//! twice, or two storages in the opposite order to another reader.

use std::collections::BTreeMap;
use std::ptr;

use candle_core::{Storage, StorageRef, Tensor};

/// One lock on each distinct storage, taken in the order of their addresses.
pub struct Locks<'a> {
    /// The address of each input's storage.
    addresses: Vec<usize>,
    guards: BTreeMap<usize, StorageRef<'a>>,
}

impl<'a> Locks<'a> {
    pub fn new(inputs: &[&'a Tensor]) -> Self {
        // candle shows a storage only under its lock. Each is released before the next is taken.
        let address = |input: &&Tensor| ptr::from_ref::<Storage>(&input.storage_and_layout().0).addr();
        let addresses: Vec<_> = inputs.iter().map(address).collect();
        let distinct: BTreeMap<_, _> = addresses.iter().copied().zip(inputs).collect();
        let lock = |(address, input): (usize, &&'a Tensor)| (address, input.storage_and_layout().0);
        Self { addresses, guards: distinct.into_iter().map(lock).collect() }
    }

    /// The storage of each input.
    pub fn storages(&self) -> impl Iterator<Item = &Storage> {
        self.addresses.iter().map(|address| &*self.guards[address])
    }
}
