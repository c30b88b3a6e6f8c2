//! A squeeze-and-excitation block that feeds a concatenation: `concat(x * gate(x), conv(x * gate(x)))`.
//!
//! Nothing is copied to concatenate. Each branch writes its own channels of the output, and the second
//! reads the first where it lies.

use kernlet::ops::{self, Activation, Conv2d, Linear, Padding, Pool2d};
use kernlet::{Context, Layout, Result, Tensor};

const CHANNELS: usize = 8;
const SQUEEZED: usize = 2;
const GROWTH: usize = 4;
const CHANNEL_AXIS: usize = 3;

struct Block {
    average: Pool2d,
    squeeze: Linear,
    excite: Linear,
    grow: Conv2d,
}

/// Stands in for trained weights and for an image.
fn waves(shape: &[usize]) -> Result<Tensor> {
    Tensor::from_fn(shape, |index| (index as f32).sin())
}

impl Block {
    fn new(cx: &Context) -> Result<Self> {
        Ok(Self {
            average: Pool2d::global_average().layout(Layout::Nhwc).build()?,
            // In NHWC the channels come last, which is the axis that `Linear` acts on.
            squeeze: Linear::builder(&waves(&[SQUEEZED, CHANNELS])?)
                .activation(Activation::relu())
                .build(cx)?,
            excite: Linear::builder(&waves(&[CHANNELS, SQUEEZED])?)
                .activation(Activation::sigmoid())
                .build(cx)?,
            grow: Conv2d::builder(&waves(&[GROWTH, CHANNELS, 3, 3])?)
                .padding(Padding::all(1))
                .layout(Layout::Nhwc)
                .build(cx)?,
        })
    }

    fn run(&self, cx: &mut Context, x: &Tensor) -> Result<Tensor> {
        let mut gate = Tensor::zeros(&self.average.output_shape(x.shape())?)?;
        let mut squeezed = Tensor::zeros(&self.squeeze.output_shape(gate.shape())?)?;
        self.average.run(cx, x, &mut gate)?;
        self.squeeze.run(cx, &gate, &mut squeezed)?;
        self.excite.run(cx, &squeezed, &mut gate)?;

        let mut shape = x.shape().to_vec();
        shape[CHANNEL_AXIS] += GROWTH;
        let mut y = Tensor::zeros(&shape)?;
        let (mut gated, grown) = y.view_mut().split_at_mut(CHANNEL_AXIS, CHANNELS)?;
        ops::mul(cx, x, &gate, &mut gated)?;
        self.grow.run(cx, &gated, grown)?;
        Ok(y)
    }
}

fn main() -> Result<()> {
    let mut cx = Context::new();
    let y = Block::new(&cx)?.run(&mut cx, &waves(&[2, 5, 6, CHANNELS])?)?;
    println!("{y:?}");
    Ok(())
}

#[test]
fn matches_pytorch() -> Result<()> {
    let mut cx = Context::new();
    let y = Block::new(&cx)?.run(&mut cx, &waves(&[2, 5, 6, CHANNELS])?)?;
    assert_eq!(y.shape(), [2, 5, 6, CHANNELS + GROWTH]);
    for (channel, expected) in [(0, 0.497910), (7, 0.283873), (8, -0.048704), (11, -0.788595)] {
        approx::assert_abs_diff_eq!(y.view().get(&[1, 2, 3, channel]).unwrap(), expected, epsilon = 1e-5);
    }
    Ok(())
}
