//! Each engine turns a workload and its operands into a [`Run`].

mod library;
pub mod onednn;
pub mod ours;
pub mod xnnpack;

use crate::timing::Run;

/// One of the ways in which a peer can do a workload.
pub struct Way<'a> {
    pub name: String,
    pub run: Run<'a>,
}
