//! Turning the fuzzer's bytes into arguments. Most bytes give a sensible one, so that calls get deep.

use kernlet::Layout;
use kernlet::ops::{Activation, BinaryOp, Padding, UnaryOp};

pub struct Choices<'a> {
    bytes: std::slice::Iter<'a, u8>,
    /// Whether an operand or a table is so large that memory may rightly run out.
    pub has_large_tensor: bool,
}

impl<'a> Choices<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes: bytes.iter(), has_large_tensor: false }
    }

    pub fn byte(&mut self) -> u8 {
        self.bytes.next().copied().unwrap_or(0)
    }

    pub fn flag(&mut self) -> bool {
        self.byte() % 2 == 1
    }

    pub fn rarely(&mut self) -> bool {
        self.byte() >= 248
    }

    pub fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        options[usize::from(self.byte()) % options.len()]
    }

    /// Mostly small, and otherwise zero or beside any power of two, up to `usize::MAX`.
    pub fn size(&mut self) -> usize {
        match usize::from(self.byte()) {
            byte @ 0..128 => 1 + byte % 4,
            byte @ 128..232 => 1 + byte % 52,
            232..244 => 4 * usize::from(self.byte()) + usize::from(self.byte() % 4),
            244..248 => 0,
            _ => {
                let power = 1usize.checked_shl((self.byte() % 65).into()).unwrap_or(0);
                power.wrapping_add_signed(self.pick(&[0, -1, 1]))
            }
        }
    }

    pub fn sizes<const N: usize>(&mut self) -> [usize; N] {
        std::array::from_fn(|_| self.size())
    }

    /// Strides or dilations.
    pub fn steps<const AXES: usize>(&mut self) -> [usize; AXES] {
        if self.flag() { self.sizes() } else { [self.pick(&[1, 1, 2]); AXES] }
    }

    pub fn window<const AXES: usize>(&mut self) -> [usize; AXES] {
        if self.flag() { self.sizes() } else { [self.pick(&[3, 1, 2, 4, 5, 7]); AXES] }
    }

    /// Up to one axis more than a tensor may have.
    pub fn shape(&mut self) -> Vec<usize> {
        (0..self.byte() % 8).map(|_| self.size()).collect()
    }

    /// Mostly one of the axes of `shape`.
    pub fn axis(&mut self, shape: &[usize]) -> usize {
        if self.rarely() { self.size() } else { usize::from(self.byte()) % shape.len().max(1) }
    }

    /// `shape`, perhaps with some axes of length one and without its first ones.
    pub fn broadcast_shape(&mut self, shape: &[usize]) -> Vec<usize> {
        let repeated = if self.flag() { self.byte() } else { 0 };
        let lens =
            shape.iter().enumerate().map(|(axis, &len)| if repeated >> axis & 1 == 1 { 1 } else { len });
        lens.skip(repeated.trailing_ones() as usize).collect()
    }

    pub fn number(&mut self) -> f32 {
        f32::from_le_bytes([0, 0, self.byte(), self.byte()])
    }

    /// Mostly a small positive number, as an epsilon, a scale or a cap should be.
    pub fn setting(&mut self) -> f32 {
        if self.flag() { self.number() } else { self.pick(&[1e-5, 0.125, 1.0, 30.0]) }
    }

    /// Mostly a factor by which a length might be resized.
    pub fn scale(&mut self) -> f32 {
        match self.byte() % 8 {
            0 => self.number(),
            1..4 => f32::from(self.byte()) / 60.0,
            _ => self.pick(&[2.0, 1.0, 0.5, 3.0, 4.0]),
        }
    }

    pub fn layout(&mut self) -> Layout {
        self.pick(&[Layout::Nchw, Layout::Nhwc, Layout::Nchw4])
    }

    pub fn padding<const AXES: usize>(&mut self) -> Padding {
        match self.byte() % 5 {
            0 => Padding::none(),
            1 => Padding::same_upper(),
            2 => Padding::same_lower(),
            3 => Padding::all(self.size()),
            _ if self.rarely() => Padding::explicit(self.sizes()),
            _ => Padding::sides::<AXES>(self.sizes(), self.sizes()),
        }
    }

    pub fn activation(&mut self) -> Activation {
        match self.byte() % 8 {
            0..4 => Activation::none(),
            4 => Activation::clamp(self.number(), self.number()),
            5 => Activation::hard_sigmoid(self.number(), self.number()),
            6 => self.pick(&[Activation::leaky_relu, Activation::elu])(self.number()),
            _ => self.pick(&[
                Activation::relu(),
                Activation::sigmoid(),
                Activation::tanh(),
                Activation::fast_tanh(),
                Activation::gelu(),
                Activation::gelu_tanh(),
                Activation::swish(),
                Activation::softplus(),
                Activation::mish(),
                Activation::hard_swish(),
            ]),
        }
    }

    pub fn unary_op(&mut self) -> UnaryOp {
        use UnaryOp::*;
        let (alpha, beta) = (self.number(), self.number());
        match self.byte() % 3 {
            0 => self.pick(&[
                Clamp { min: alpha, max: beta },
                LeakyRelu { alpha },
                Elu { alpha },
                HardSigmoid { alpha, beta },
            ]),
            1 => {
                self.pick(&[Relu, Sigmoid, Tanh, FastTanh, Gelu, GeluTanh, Swish, Softplus, Mish, HardSwish])
            }
            _ => self.pick(&[Exp, Log, Sin, Cos, Erf, Abs, Neg, Sqrt, Rsqrt, Reciprocal, Floor, Ceil, Round]),
        }
    }

    pub fn binary_op(&mut self) -> BinaryOp {
        use BinaryOp::*;
        self.pick(&[
            Add,
            Sub,
            Mul,
            Div,
            Min,
            Max,
            SquaredDifference,
            FloorDiv,
            FloorMod,
            Fmod,
            Pow,
            Atan2,
            Prelu,
        ])
    }
}
