//! One line of a workload list.

use crate::problem::{Linear, Problem};
use crate::quantized::QuantizedConv;
use crate::workload::Workload;

#[derive(Debug, PartialEq)]
pub struct Row {
    pub family: String,
    pub name: String,
    pub work: Work,
}

#[derive(Debug, PartialEq)]
pub enum Work {
    /// A convolution, a pool or an elementwise operator, which each peer runs in one fixed way.
    Image(Workload),
    /// Any other operator, for which each peer's ways are raced.
    Raced(Problem),
    /// An 8-bit convolution, for which oneDNN's ways are raced.
    Quantized(QuantizedConv),
    /// A linear layer on floats whose weights are of 8 bits instead.
    QuantizedLinear(Linear),
}

impl Row {
    /// `family/name`, which a filter matches against.
    pub fn label(&self) -> String {
        format!("{}/{}", self.family, self.name)
    }
}
