//! What the bounds of the elementwise functions allow, alone and after another operator.

use kernlet::ops::Activation;

use crate::common::functions::{Function, activations};
use crate::rng::Rng;
use crate::values::{Expected, LAST_STEPS, pick};

/// The result of `function`, within its documented bound. A unary function ignores `b`.
pub fn expected(function: &Function, a: f64, b: f64) -> Expected {
    if !function.is_specified_at(a) {
        return Expected::UNSPECIFIED;
    }
    let value = (function.exact)(a, b);
    Expected::within(value, 1.0, function.bound.allowed(value))
}

/// The activation that an operator applies to its result.
#[derive(Clone, Copy, Debug)]
pub struct Fused(Option<&'static Function>);

impl Fused {
    pub const NONE: Self = Self(None);

    pub fn named(name: &str) -> Self {
        Self(Some(Function::named(name)))
    }

    /// None, one that kernels apply in registers, and one that takes a pass of its own.
    pub fn of_each_kind() -> [Self; 3] {
        [Self::NONE, Self::named("narrow_clamp"), Self::named("sigmoid")]
    }

    /// Favours none and the clamps, which kernels apply in registers.
    pub fn draw(rng: &mut Rng) -> Self {
        match rng.u8(..4) {
            0 | 1 => Self::NONE,
            2 => Self::named(pick(rng, &["relu", "narrow_clamp"])),
            _ => Self(Some(pick(rng, &activations().collect::<Vec<_>>()))),
        }
    }

    pub fn activation(self) -> Activation {
        self.0.map_or(Activation::none(), |function| function.activation.unwrap())
    }

    /// Allows the activation's own error, and what it makes of the error in its input.
    pub fn after(self, before: Expected) -> Expected {
        let Some(function) = self.0.filter(|_| before.slack.is_finite()) else { return before };
        if (before.value as f32).is_infinite() {
            return expected(function, before.value * f64::INFINITY, 0.0);
        }
        let mut result = expected(function, before.value, 0.0);
        if function.name == "sigmoid" {
            result = result.at_most(LAST_STEPS * result.value.max(1e-4));
        }
        let moved = |by: f64| ((function.exact)(before.value + by, 0.0) - result.value).abs();
        Expected { slack: result.slack + moved(-before.slack).max(moved(before.slack)), ..result }
    }
}
