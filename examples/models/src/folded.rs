//! A convolution with its batch normalisation folded in, ready to be packed.

use anyhow::{Context as _, Result};
use kernlet::ops::{Activation, Conv2d, Padding};
use kernlet::{Context, Layout, Tensor};

pub struct Folded {
    pub name: String,
    pub weights: Tensor<f32>,
    pub bias: Vec<f32>,
    pub groups: usize,
    pub stride: usize,
    pub activation: Activation,
    pub input_layout: Layout,
    pub input_size: [usize; 2],
}

impl Folded {
    pub fn window(&self) -> usize {
        self.weights.shape()[2]
    }

    /// Pads by half a window, unless `vertical` gives the padding above and below.
    pub fn prepare(&self, cx: &Context, vertical: Option<[usize; 2]>) -> Result<Conv2d> {
        let half = self.window() / 2;
        let [top, bottom] = vertical.unwrap_or([half; 2]);
        Conv2d::builder(&self.weights)
            .bias(&self.bias)
            .groups(self.groups)
            .stride([self.stride; 2])
            .padding(Padding::explicit([top, half, bottom, half]))
            .layout(self.input_layout)
            .output_layout(Layout::Nhwc)
            .activation(self.activation)
            .input_size_hint(self.input_size)
            .build(cx)
            .with_context(|| self.name.clone())
    }
}
