//! The rules that place a transposed layer's window on its output. They are ONNX's.

use kernlet_kernels::base::{Axis, Window};

use crate::Result;
use crate::error::ensure;
use crate::ops::padding::Side;
use crate::ops::window::WindowSpec;
use crate::tensor::MAX_AXES;

/// How a validated window spreads each input over the output.
#[derive(Clone, Copy, Debug)]
pub(super) struct Spread {
    pub spec: WindowSpec,
    output_padding: [usize; 3],
}

impl Spread {
    pub fn new(mut spec: WindowSpec, output_padding: [usize; 3]) -> Result<Self> {
        ensure!(
            (0..MAX_AXES).all(|axis| output_padding[axis] < spec.stride[axis].max(spec.dilation[axis])),
            Argument,
            "output_padding is {:?}, but must be below the stride {:?} or the dilation {:?}",
            spec.own(&output_padding),
            spec.own(&spec.stride),
            spec.own(&spec.dilation)
        );
        // A single tap has no dilation.
        spec.dilation = [0, 1, 2].map(|axis| if spec.size[axis] == 1 { 1 } else { spec.dilation[axis] });
        Ok(Self { spec, output_padding })
    }

    /// What is cropped before the output, and the length that one input gives, which may be negative.
    fn along(&self, axis: usize) -> (usize, i128) {
        let (full, stride) =
            (self.spec.axis(axis).extent() + self.output_padding[axis], self.spec.stride[axis]);
        match self.spec.padding.along(axis) {
            _ if axis + self.spec.axes < MAX_AXES => (0, 1),
            Side::Explicit([before, after]) => (before, full as i128 - (before + after) as i128),
            Side::Same { upper } => {
                let total = full.saturating_sub(stride);
                (if upper { total / 2 } else { total.div_ceil(2) }, stride as i128)
            }
        }
    }

    /// The window as it slides over the output, with a place for each input.
    pub fn window(&self) -> Window {
        let [y, x] =
            [1, 2].map(|axis| Axis { start: -(self.along(axis).0 as isize), ..self.spec.axis(axis) });
        Window { y, x }
    }

    /// The output's depth, height and width.
    pub fn output(&self, input: [usize; 3]) -> Result<[usize; 3]> {
        let spec = &self.spec;
        let output =
            [0, 1, 2].map(|axis| (input[axis] as i128 - 1) * spec.stride[axis] as i128 + self.along(axis).1);
        ensure!(!input.contains(&0), Shape, "input has a size of {:?}, which is empty", spec.own(&input));
        ensure!(
            output.iter().all(|&len| len > 0),
            Shape,
            "padding crops the output to a size of {:?}, for an input of {:?} with window {:?} and stride {:?}",
            spec.own(&output),
            spec.own(&input),
            spec.own(&spec.size),
            spec.own(&spec.stride)
        );
        ensure!(
            output.iter().all(|&len| len <= isize::MAX as i128),
            TooLarge,
            "an input of {:?} with stride {:?} gives an output of {:?}, which is too large",
            spec.own(&input),
            spec.own(&spec.stride),
            spec.own(&output)
        );
        Ok(output.map(|len| len as usize))
    }
}
