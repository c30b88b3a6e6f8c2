//! Each engine turns a workload and its operands into a [`Run`](crate::timing::Run).

mod library;
pub mod onednn;
pub mod ours;
pub mod xnnpack;
