//! Where a resize puts its outputs, and how it weighs the inputs around them. The rules are ONNX's.

use kernlet_kernels::resize::{Curve, Filter, Positions};

/// How an output of a [`Resize`](super::Resize) follows from the inputs around it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Interpolation {
    /// A copy of the input that [`Rounding`] picks.
    Nearest,
    /// A weighted sum of two inputs along each axis.
    #[default]
    Linear,
    /// A weighted sum of four inputs along each axis. It can overshoot them.
    Cubic,
}

/// Where output `i` of a [`Resize`](super::Resize) lies, if input `j` lies at `j`.
///
/// This is ONNX's `coordinate_transformation_mode`. Given a size, the scale is `outputs / inputs`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Coordinates {
    /// `(i + 0.5) / scale - 0.5`: pixels are squares, and the two images start at the same edge.
    #[default]
    HalfPixel,
    /// The same, but the two images share their centre where a scaled length has been rounded down.
    HalfPixelSymmetric,
    /// As `HalfPixel`, but a single output lies at 0.
    PytorchHalfPixel,
    /// `i * (inputs - 1) / (outputs - 1)`: the first pixels coincide, and so do the last. A single output
    /// lies at 0.
    AlignCorners,
    /// `i / scale`. With [`Rounding::Floor`] this is PyTorch's `nearest`.
    Asymmetric,
}

/// Which input [`Interpolation::Nearest`] takes for a position between two. Ties are found exactly.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Rounding {
    /// The nearer one, or the earlier at a tie: ONNX's `round_prefer_floor`.
    #[default]
    HalfDown,
    /// The nearer one, or the later at a tie: ONNX's `round_prefer_ceil`. With [`Coordinates::HalfPixel`]
    /// this is PyTorch's `nearest-exact`.
    HalfUp,
    /// The earlier one.
    Floor,
    /// The later one.
    Ceil,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Modes {
    pub interpolation: Interpolation,
    pub coordinates: Coordinates,
    pub rounding: Rounding,
    pub cubic_coefficient: f32,
    pub exclude_outside: bool,
    pub antialias: bool,
}

impl Default for Modes {
    fn default() -> Self {
        let (interpolation, coordinates, rounding) = Default::default();
        Self {
            interpolation,
            coordinates,
            rounding,
            cubic_coefficient: -0.75,
            exclude_outside: false,
            antialias: false,
        }
    }
}

impl Modes {
    /// The filter of an axis that is not empty, with the `scale` that the user gave, if any.
    pub fn filter(&self, inputs: usize, outputs: usize, scale: Option<f32>) -> Filter {
        let (inputs, outputs) = (inputs as f64, outputs as f64);
        // The scale is `new / old`, and is left undivided to keep it exact.
        let [new, old] = scale.map_or([outputs, inputs], |scale| [scale.into(), 1.0]);
        let [slope, offset, divisor] = match self.coordinates {
            Coordinates::PytorchHalfPixel | Coordinates::AlignCorners if outputs == 1.0 => [0.0, 0.0, 1.0],
            Coordinates::HalfPixel | Coordinates::PytorchHalfPixel => [2.0 * old, old - new, 2.0 * new],
            Coordinates::HalfPixelSymmetric => {
                [2.0 * old, old - new + (inputs * new - outputs * old), 2.0 * new]
            }
            Coordinates::AlignCorners => [inputs - 1.0, 0.0, outputs - 1.0],
            Coordinates::Asymmetric => [old, 0.0, new],
        };
        let moved_by = |inputs: f64| Positions { slope, offset: offset + inputs * divisor, divisor };
        let curve = |cubic| Curve {
            cubic,
            shrink: if self.antialias && new < old { [new, old] } else { [1.0; 2] },
            exclude_outside: self.exclude_outside,
        };
        match (self.interpolation, self.rounding) {
            (Interpolation::Nearest, Rounding::HalfDown) => Filter::Ceil(moved_by(-0.5)),
            (Interpolation::Nearest, Rounding::HalfUp) => Filter::Floor(moved_by(0.5)),
            (Interpolation::Nearest, Rounding::Floor) => Filter::Floor(moved_by(0.0)),
            (Interpolation::Nearest, Rounding::Ceil) => Filter::Ceil(moved_by(0.0)),
            (Interpolation::Linear, _) => Filter::Weighted(moved_by(0.0), curve(None)),
            (Interpolation::Cubic, _) => {
                Filter::Weighted(moved_by(0.0), curve(Some(self.cubic_coefficient.into())))
            }
        }
    }
}
