//! A convolution, a pool or an elementwise operator, and the shapes that follow from it.

use clap::ValueEnum;
use kernlet::Layout;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Op {
    Conv,
    AveragePool,
    MaxPool,
    Unary(Function),
    Binary(Arithmetic),
    MulAdd,
}

/// A unary operator, or a fused activation.
#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
#[value(rename_all = "lower")]
pub enum Function {
    Relu,
    Relu6,
    Sigmoid,
    Tanh,
    Gelu,
    HardSwish,
    Exp,
    Log,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
#[value(rename_all = "lower")]
pub enum Arithmetic {
    Add,
    Sub,
    Mul,
    Div,
    Min,
    Max,
    SqDiff,
    Mod,
    Pow,
    Atan2,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Dtype {
    F32,
    F16,
    Bf16,
}

/// How an operand's shape relates to the input's.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Broadcast {
    Same,
    Scalar,
    Channel,
}

/// Pairs are `[y, x]`, and sizes `[n, c, h, w]` whatever the layout.
#[derive(Clone, Debug, PartialEq)]
pub struct Workload {
    pub op: Op,
    pub input: [usize; 4],
    pub output: [usize; 4],
    /// Whether the operands are plain slices.
    pub flat: bool,
    pub window: [usize; 2],
    pub stride: [usize; 2],
    pub padding: [usize; 2],
    pub dilation: [usize; 2],
    pub groups: usize,
    pub activation: Option<Function>,
    pub dtype: Dtype,
    pub layout: Layout,
    pub output_layout: Layout,
    pub broadcast: Broadcast,
    /// Whether kernlet runs it through `ops::indirect`.
    pub indirect: bool,
}

impl Op {
    pub fn has_window(self) -> bool {
        matches!(self, Self::Conv | Self::AveragePool | Self::MaxPool)
    }
}

impl Workload {
    /// A convolution's weights, as OIHW.
    pub fn weights(&self) -> [usize; 4] {
        let [height, width] = self.window;
        [self.output[1], self.input[1] / self.groups, height, width]
    }

    /// Whether the layer is 1-D: nothing happens along its height of one.
    pub fn is_line(&self) -> bool {
        self.input[2] == 1 && self.padding[0] == 0
    }

    /// Multiply-adds of a direct convolution, padded taps included.
    pub fn multiply_adds(&self) -> usize {
        let per_output: usize = self.weights()[1..].iter().product();
        self.output.iter().product::<usize>() * per_output
    }

    /// The sizes of the tensors that each call reads.
    pub fn inputs(&self) -> Vec<[usize; 4]> {
        let broadcast = match self.broadcast {
            Broadcast::Same => self.input,
            Broadcast::Scalar => [1; 4],
            Broadcast::Channel => [1, self.input[1], 1, 1],
        };
        match (self.op, self.broadcast) {
            (Op::Binary(_), _) => vec![self.input, broadcast],
            (Op::MulAdd, Broadcast::Scalar) => vec![self.input, self.input, broadcast],
            (Op::MulAdd, _) => vec![self.input, broadcast, broadcast],
            _ => vec![self.input],
        }
    }

    /// The shape in memory of an operand of the given size.
    pub fn shape(&self, size: [usize; 4]) -> Vec<usize> {
        if size == [1; 4] && size != self.input {
            return vec![1];
        }
        shape_in(self.layout, size)
    }

    pub fn output_shape(&self) -> Vec<usize> {
        shape_in(self.output_layout, self.output)
    }

    /// The activation as clamp bounds, if it is none or a clamp.
    pub fn clamp(&self) -> Option<[f32; 2]> {
        match self.activation {
            None => Some([f32::NEG_INFINITY, f32::INFINITY]),
            Some(function) => function.clamp(),
        }
    }

    /// The same work on f32 tensors.
    pub fn in_f32(&self) -> Self {
        Self { dtype: Dtype::F32, ..self.clone() }
    }

    /// The everyday form of a layer in a rarer type or layout, and its name.
    pub fn everyday_form(&self) -> Option<(&'static str, Self)> {
        if !self.op.has_window() {
            None
        } else if self.dtype != Dtype::F32 {
            Some(("f32", self.in_f32()))
        } else if self.output_layout == Layout::Nchw4 {
            let nhwc = Self { layout: Layout::Nhwc, output_layout: Layout::Nhwc, ..self.clone() };
            Some(("NHWC", nhwc))
        } else {
            None
        }
    }
}

fn shape_in(layout: Layout, size: [usize; 4]) -> Vec<usize> {
    layout.shape(size).expect("the parser bounds every size").to_vec()
}

impl Function {
    pub fn clamp(self) -> Option<[f32; 2]> {
        match self {
            Self::Relu => Some([0.0, f32::INFINITY]),
            Self::Relu6 => Some([0.0, 6.0]),
            _ => None,
        }
    }
}
