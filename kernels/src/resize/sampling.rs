//! Which inputs an output reads along one axis, and with which weights.
//!
//! A position stays a fraction of two whole `f64`s until one last division. A tie, or a distance at
//! which a curve is zero, is therefore met exactly.

use std::ops::Range;

/// Output `i` lies at `(slope * i + offset) / divisor`, where input `j` lies at `j`.
#[derive(Clone, Copy, Debug)]
pub struct Positions {
    /// Not negative.
    pub slope: f64,
    /// Where the first output lies, times the divisor.
    pub offset: f64,
    /// Positive.
    pub divisor: f64,
}

impl Positions {
    const SAME: Self = Self { slope: 1.0, offset: 0.0, divisor: 1.0 };

    #[inline]
    fn numerator(&self, output: usize) -> f64 {
        self.slope * output as i64 as f64 + self.offset
    }
}

/// A weight for each distance from an output.
#[derive(Clone, Copy, Debug)]
pub struct Curve {
    /// The coefficient of Keys's cubic, or none for a triangle.
    pub cubic: Option<f64>,
    /// The numerator and the denominator of a factor, at most 1, that distances are multiplied by.
    pub shrink: [f64; 2],
    /// Whether taps outside the input are dropped. Otherwise they repeat its edge.
    pub exclude_outside: bool,
}

impl Curve {
    #[inline]
    fn weight(&self, distance: f64) -> f64 {
        let t = distance;
        match self.cubic {
            None if t < 1.0 => 1.0 - t,
            Some(a) if t < 1.0 => (t - 1.0) * (((a + 2.0) * t - 1.0) * t - 1.0),
            Some(a) if t < 2.0 => a * (t - 1.0) * (t - 2.0) * (t - 2.0),
            _ => 0.0,
        }
    }

    fn is_widened(&self) -> bool {
        self.shrink[0] < self.shrink[1]
    }

    /// The distance, in inputs, from which on weights are zero.
    fn radius(&self) -> f64 {
        let radius = if self.cubic.is_some() { 2.0 } else { 1.0 };
        radius * self.shrink[1] / self.shrink[0]
    }
}

/// How an output finds its taps.
#[derive(Clone, Copy, Debug)]
pub enum Filter {
    /// The input at or before its position.
    Floor(Positions),
    /// The input at or after its position.
    Ceil(Positions),
    /// The inputs around its position.
    Weighted(Positions, Curve),
    /// Every input that its share of the axis touches, with equal weights.
    Windows,
}

/// One axis of a call.
#[derive(Clone, Copy, Debug)]
pub struct Sampling {
    pub(super) inputs: usize,
    pub(super) outputs: usize,
    /// The most taps of an output.
    pub(super) taps: usize,
    /// The distance between outputs, in inputs.
    pub(super) step: f64,
    filter: Filter,
    radius: f64,
}

impl Sampling {
    /// Panics if there are no inputs or no outputs.
    pub fn new(inputs: usize, outputs: usize, filter: Filter) -> Self {
        assert!(inputs > 0 && outputs > 0);
        let filter = match filter {
            Filter::Weighted(at, curve)
                if at.slope == at.divisor && at.offset == 0.0 && !curve.is_widened() =>
            {
                Filter::Floor(at)
            }
            Filter::Windows if inputs == outputs => Filter::Floor(Positions::SAME),
            other => other,
        };
        let (taps, step, radius) = match filter {
            Filter::Floor(at) | Filter::Ceil(at) => (1, at.slope / at.divisor, 0.0),
            Filter::Weighted(at, curve) => {
                (ceil(2.0 * curve.radius()) as usize, at.slope / at.divisor, curve.radius())
            }
            Filter::Windows => {
                let is_regular = inputs.is_multiple_of(outputs) || outputs.is_multiple_of(inputs);
                (inputs.div_ceil(outputs) + usize::from(!is_regular), inputs as f64 / outputs as f64, 0.0)
            }
        };
        Self { inputs, outputs, taps: taps.min(inputs), step, filter, radius }
    }

    /// An axis of `len` that stays as it is.
    pub fn unchanged(len: usize) -> Self {
        Self::new(len, len, Filter::Floor(Positions::SAME))
    }

    /// About how many inputs lie under so many neighbouring `outputs`. Never fewer than under one.
    pub(super) fn span(&self, outputs: usize) -> usize {
        (ceil((outputs - 1) as f64 * self.step) as usize).saturating_add(self.taps).min(self.inputs)
    }

    /// The inputs of `output`: at least one, and at most `self.taps`, which is also the length of `weights`.
    /// Their weights come first there. A single tap has a weight of 1.
    #[inline]
    pub(super) fn taps_of(&self, output: usize, weights: &mut [f32]) -> Range<usize> {
        let single = |input: i64| self.nearest_inside(input)..self.nearest_inside(input) + 1;
        let taps = match &self.filter {
            Filter::Floor(at) => single(floor(at.numerator(output) / at.divisor)),
            Filter::Ceil(at) => single(ceil(at.numerator(output) / at.divisor)),
            Filter::Weighted(at, curve) => self.weigh(at.numerator(output), at.divisor, curve, weights),
            Filter::Windows => {
                let [output, inputs, outputs] = [output, self.inputs, self.outputs].map(|len| len as u128);
                let window =
                    (output * inputs / outputs) as usize..((output + 1) * inputs).div_ceil(outputs) as usize;
                weights[..window.len()].fill((1.0 / window.len() as f64) as f32);
                window
            }
        };
        if taps.len() == 1 {
            weights[0] = 1.0;
        }
        taps
    }

    #[inline]
    fn nearest_inside(&self, input: i64) -> usize {
        input.min(self.inputs as i64 - 1).max(0) as usize
    }

    /// The taps around `numerator / divisor`, without those at either end whose weight is zero.
    #[inline]
    fn weigh(&self, numerator: f64, divisor: f64, curve: &Curve, weights: &mut [f32]) -> Range<usize> {
        let below = floor(numerator / divisor);
        // The bounds matter only on an axis too long for `f64` to count.
        let rest = (numerator - below as f64 * divisor).max(0.0).min(divisor);
        let lowest = below + floor(rest / divisor - self.radius) + 1;
        let (mut taps, mut total, mut merged) = (0..0, 0.0, 0.0);
        for place in lowest..lowest.saturating_add(ceil(2.0 * self.radius)) {
            let distance = ((place - below) as f64 * divisor - rest).abs() * curve.shrink[0];
            let (weight, input) =
                (curve.weight(distance / (divisor * curve.shrink[1])), self.nearest_inside(place));
            if weight == 0.0 || curve.exclude_outside && input as i64 != place {
                continue;
            }
            if taps.is_empty() {
                taps = input..input;
            }
            // Taps that repeat the edge become one.
            merged = if input < taps.end { merged + weight } else { weight };
            for skipped in taps.end..input {
                weights[skipped - taps.start] = 0.0;
            }
            weights[input - taps.start] = merged as f32;
            (taps.end, total) = (input + 1, total + weight);
        }
        if (curve.is_widened() || curve.exclude_outside) && total != 0.0 {
            let factor = 1.0 / total;
            weights[..taps.len()]
                .iter_mut()
                .for_each(|weight| *weight = (f64::from(*weight) * factor) as f32);
        }
        if taps.is_empty() { self.nearest_inside(lowest)..self.nearest_inside(lowest) + 1 } else { taps }
    }
}

/// `f64::floor` is a library call on the baseline of x86.
#[inline]
fn floor(value: f64) -> i64 {
    let whole = value as i64;
    whole.saturating_sub(i64::from(whole as f64 > value))
}

#[inline]
fn ceil(value: f64) -> i64 {
    let whole = value as i64;
    whole.saturating_add(i64::from((whole as f64) < value))
}
