//! Transposed and 3-D convolution, resizing and transposition. All tensors are dense f32.

use kernlet::Layout;

use crate::workload::{Broadcast, Dtype, Function, Op, Workload};

/// A batch of feature maps with one, two or three spatial axes.
#[derive(Clone, Debug, PartialEq)]
pub struct Maps {
    pub batch: usize,
    pub channels: usize,
    pub size: Vec<usize>,
    /// Channels first or last.
    pub layout: Layout,
}

/// A convolution with a bias. Each list holds one value for each spatial axis.
#[derive(Clone, Debug, PartialEq)]
pub struct Convolution {
    pub transposed: bool,
    pub input: Maps,
    pub output: Maps,
    pub window: Vec<usize>,
    pub stride: Vec<usize>,
    pub dilation: Vec<usize>,
    /// On each side. A transposed convolution crops its output by it.
    pub padding: Vec<usize>,
    pub output_padding: Vec<usize>,
    pub groups: usize,
    pub activation: Option<Function>,
}

/// Resizing with half-pixel centres and no antialiasing.
#[derive(Clone, Debug, PartialEq)]
pub struct Resizing {
    pub input: Maps,
    pub output: Maps,
    /// Whether it takes the nearest pixel. Otherwise it is linear.
    pub nearest: bool,
}

/// Output axis `i` is axis `axes[i]` of an input of this shape.
#[derive(Clone, Debug, PartialEq)]
pub struct Permutation {
    pub shape: Vec<usize>,
    pub axes: Vec<usize>,
}

impl Maps {
    /// The batch, the channels and the spatial size, whatever the layout.
    pub fn dims(&self) -> Vec<usize> {
        [&[self.batch, self.channels], &self.size[..]].concat()
    }

    /// The shape in memory.
    pub fn shape(&self) -> Vec<usize> {
        let mut shape = self.dims();
        if self.layout == Layout::Nhwc {
            shape[1..].rotate_left(1);
        }
        shape
    }

    pub fn pixels(&self) -> usize {
        self.size.iter().product()
    }
}

impl Convolution {
    pub fn taps(&self) -> usize {
        self.window.iter().product()
    }

    /// The input channels of one group.
    pub fn group_inputs(&self) -> usize {
        self.input.channels / self.groups
    }

    /// The output channels of one group.
    pub fn group_outputs(&self) -> usize {
        self.output.channels / self.groups
    }

    /// The shape of the weights, as PyTorch stores them.
    pub fn weights(&self) -> Vec<usize> {
        let channels = if self.transposed {
            [self.input.channels, self.group_outputs()]
        } else {
            [self.output.channels, self.group_inputs()]
        };
        [&channels, &self.window[..]].concat()
    }

    /// The weights as the peers take them: by output channel, then input channel, then tap.
    pub fn filters(&self, weights: &[f32]) -> Vec<f32> {
        if !self.transposed {
            return weights.to_vec();
        }
        let (inputs, outputs, taps) = (self.group_inputs(), self.group_outputs(), self.taps());
        let mut filters = Vec::with_capacity(weights.len());
        for group in weights.chunks(inputs * outputs * taps) {
            for output in 0..outputs {
                filters.extend(group.chunks(taps).skip(output).step_by(outputs).flatten());
            }
        }
        filters
    }

    /// Multiply-adds of the direct algorithm. A transposed convolution counts only real input pixels.
    pub fn multiply_adds(&self) -> usize {
        let positions = if self.transposed { &self.input } else { &self.output };
        positions.batch * positions.pixels() * self.weights().iter().product::<usize>()
    }

    /// The same layer in 2-D, if it is 3-D and its window moves in depth alone. Each plane becomes a row.
    pub fn flattened(&self) -> Option<Workload> {
        if self.window[1..] != [1, 1] || self.stride[1..] != [1, 1] || self.padding[1..] != [0, 0] {
            return None;
        }
        let size = |maps: &Maps| [maps.batch, maps.channels, maps.size[0], maps.size[1] * maps.size[2]];
        Some(Workload {
            op: Op::Conv,
            input: size(&self.input),
            output: size(&self.output),
            flat: false,
            window: [self.window[0], 1],
            stride: [self.stride[0], 1],
            padding: [self.padding[0], 0],
            dilation: [self.dilation[0], 1],
            groups: self.groups,
            activation: self.activation,
            dtype: Dtype::F32,
            layout: self.input.layout,
            output_layout: self.output.layout,
            broadcast: Broadcast::Same,
            indirect: false,
        })
    }
}

impl Permutation {
    pub fn output(&self) -> Vec<usize> {
        self.axes.iter().map(|&axis| self.shape[axis]).collect()
    }

    /// The step through the output that each axis of the input makes.
    pub fn output_strides(&self) -> Vec<usize> {
        let (mut strides, mut stride) = (vec![0; self.axes.len()], 1);
        for &axis in self.axes.iter().rev() {
            strides[axis] = stride;
            stride *= self.shape[axis];
        }
        strides
    }
}

#[cfg(test)]
mod tests {
    use crate::parse::work;
    use crate::problem::Problem;
    use crate::row::Work;

    #[test]
    fn transposed_weights_swap_their_channel_axes_within_each_group() {
        let Work::Raced(Problem::Conv(conv)) = work("deconv w=5 c=4 k=6 g=2") else { panic!() };
        let weights: Vec<_> = (0..12_u8).map(f32::from).collect();
        assert_eq!(conv.filters(&weights), [0_u8, 3, 1, 4, 2, 5, 6, 9, 7, 10, 8, 11].map(f32::from));
        assert_eq!(conv.multiply_adds(), 5 * 12);
    }
}
