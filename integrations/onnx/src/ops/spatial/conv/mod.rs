//! `Conv` and `ConvTranspose`, with the steps that rewrites fuse into them.

mod packed;
mod parameters;
mod residual;
mod shape;

use kernlet::ops::Activation;
pub(crate) use packed::{Addend, Packed};

use super::Affine;
use super::layout::channels_last;
use super::window::{Pads, Window};
use crate::Result;
use crate::element::with_float;
use crate::env::Env;
use crate::error::ensure;
use crate::file::NodeSpec;
use crate::operator::{Operands, Operator, Results, one};
use crate::value::{Dims, Value};

/// A layer that takes these steps in turn, each of them optional but the convolution:
///
/// ```text
/// input_activation, input_map, convolution, sum_map, residual, activation, output_map
///                   └── in the weights and bias ──┘
/// ```
#[derive(Clone)]
pub(crate) struct Conv {
    pub window: Window,
    pub groups: usize,
    pub transposed: Option<Transposed>,
    pub has_bias: bool,
    pub input_activation: Activation,
    /// Only for an ordinary layer without padding.
    pub input_map: Option<Affine>,
    pub sum_map: Option<Affine>,
    pub activation: Activation,
    pub output_map: Option<Affine>,
    /// Constant weights once they are prepared, and their shape.
    pub packed: Option<(Packed, Dims)>,
}

#[derive(Clone, Copy)]
pub(crate) struct Transposed {
    output_padding: [usize; 3],
    crop: Option<Crop>,
}

/// The attribute `output_shape`. It makes the padding depend on the input, so the layer computes every
/// output that it could be asked for, and gives a view of some.
#[derive(Clone, Copy)]
struct Crop {
    size: [usize; 3],
    /// The node's own `output_padding`.
    output_padding: [usize; 3],
    /// Whether an odd output is cut from the end, or else from the start.
    is_upper: bool,
}

pub(super) fn ordinary(node: &mut NodeSpec<'_, '_, '_>) -> Result<Box<dyn Operator>> {
    Ok(Box::new(Conv::parse(node)?))
}

pub(super) fn transposed(node: &mut NodeSpec<'_, '_, '_>) -> Result<Box<dyn Operator>> {
    let mut conv = Conv::parse(node)?;
    let window = &mut conv.window;
    let output_padding = window.read(node, "output_padding", 0)?.unwrap_or([0; 3]);
    conv.transposed = Some(match node.ints("output_shape")?.filter(|shape| !shape.is_empty()) {
        None => Transposed { output_padding, crop: None },
        Some(shape) => {
            // Some exporters put the batch and the channels first.
            let has_channels = window.axes.map_or(shape.len() > 3, |axes| shape.len() == axes + 2);
            let size = window.lengths("output_shape", &shape[if has_channels { 2 } else { 0 }..], 1)?;
            let is_upper = std::mem::replace(&mut window.pads, Pads::NONE) == Pads::SameUpper;
            Transposed {
                output_padding: [0, 1, 2].map(|axis| window.stride[axis].max(window.dilation[axis]) - 1),
                crop: Some(Crop { size, output_padding, is_upper }),
            }
        }
    });
    ensure!(conv.window.axes != Some(3), Unsupported, "three spatial axes are not supported");
    Ok(Box::new(conv))
}

impl Conv {
    pub const WEIGHTS: usize = 1;
    pub const BIAS: usize = 2;
    /// Only a rewrite adds this operand.
    pub const RESIDUAL: usize = 3;

    fn parse(node: &NodeSpec<'_, '_, '_>) -> Result<Self> {
        ensure!(!node.has_input(Self::RESIDUAL), Invalid, "there are more than three inputs");
        Ok(Self { has_bias: node.has_input(Self::BIAS), ..Self::from_attributes(node)? })
    }

    /// An ordinary layer without a bias.
    pub fn from_attributes(node: &NodeSpec<'_, '_, '_>) -> Result<Self> {
        let groups = node.int("group")?.unwrap_or(1);
        ensure!(groups > 0, Invalid, "`group` is {groups}, but must be positive");
        Ok(Self {
            window: Window::parse(node)?,
            groups: groups.try_into().unwrap_or(usize::MAX),
            transposed: None,
            has_bias: false,
            input_activation: Activation::none(),
            input_map: None,
            sum_map: None,
            activation: Activation::none(),
            output_map: None,
            packed: None,
        })
    }

    /// Whether the result is the sum itself, to which more can be added.
    pub fn ends_with_sum(&self) -> bool {
        self.activation == Activation::none() && self.output_map.is_none()
    }

    pub fn crops(&self) -> bool {
        self.transposed.is_some_and(|transposed| transposed.crop.is_some())
    }

    fn run_layer(
        &self,
        env: &mut Env<'_>,
        layer: &Packed,
        shape: &[usize],
        operands: &mut Operands,
    ) -> Result<Value> {
        let x = operands.take(0)?;
        match operands.optional(Self::RESIDUAL) {
            Some(residual) => self.run_with_residual(env, layer, &x, shape, residual),
            None => layer.apply(env, &x, shape, None),
        }
    }
}

impl Operator for Conv {
    fn run(&self, env: &mut Env<'_>, operands: &mut Operands) -> Result<Results> {
        let input = operands.get(0).map_or(&[][..], Value::shape);
        let y = if let Some((layer, weights)) = &self.packed {
            self.run_layer(env, layer, &self.output_shape(input, weights)?, operands)?
        } else {
            let shape = self.output_shape(input, operands.get(Self::WEIGHTS).map_or(&[], Value::shape))?;
            if env.is_rehearsal {
                env.allocate(operands.take(0)?.ty(), &shape)?
            } else {
                let (weights, bias) = (operands.take(Self::WEIGHTS)?, operands.optional(Self::BIAS));
                let layer = self.pack_for_one_run(env, weights, bias)?;
                self.run_layer(env, &layer, &shape, operands)?
            }
        };
        one(self.cropped(y)?)
    }

    fn prepare(
        &mut self,
        env: &mut Env<'_>,
        constants: &mut Operands,
        input: Option<&[usize]>,
    ) -> Result<()> {
        if constants.get(Self::WEIGHTS).is_some() && constants.get(Self::BIAS).is_some() == self.has_bias {
            let (weights, bias) = (constants.take(Self::WEIGHTS)?, constants.optional(Self::BIAS));
            let shape = weights.shape().into();
            self.packed = Some((self.pack(env, weights, bias, input)?, shape));
        }
        Ok(())
    }

    fn folds(&self) -> bool {
        false
    }
}

impl Packed {
    /// A new tensor of the output's `shape`, which a `residual` also has.
    fn apply(
        &self,
        env: &mut Env<'_>,
        x: &Value,
        shape: &[usize],
        residual: Option<&Value>,
    ) -> Result<Value> {
        let y = env.allocate_in_order(x.ty(), shape, &channels_last(shape.len()))?;
        with_float!(x.ty(), T => env.write::<T>(y, |cx, y| {
            let addend = residual.map(Value::view).transpose()?.map_or(Addend::None, Addend::Tensor);
            self.run(cx, x.view()?, addend, y)
        }))
    }
}
