//! Which inputs an output reads along one axis, and with which weights.
//!
//! A position stays a fraction of two whole `f64`s until one last division. A tie, or a distance at
//! which a curve is zero, is therefore met exactly.

use std::ops::Range;

use crate::base::tuning::resize::LONGEST_TABLE;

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

    /// So many outputs on, a position lies a whole number of inputs further. None unless that holds
    /// without rounding for all `outputs`.
    fn period(&self, outputs: usize) -> Option<[usize; 2]> {
        // Scales such as 1.5 leave a few binary places.
        let whole = |value: f64| Some((value * 256.0) as i64).filter(|&whole| whole as f64 == value * 256.0);
        let (slope, divisor, _) = (whole(self.slope)?, whole(self.divisor)?, whole(self.offset)?);
        let (mut common, mut rest) = (divisor, slope);
        while rest > 0 {
            (common, rest) = (rest, common % rest);
        }
        let is_exact = self.numerator(outputs).abs() + self.divisor < (1u64 << 43) as f64;
        is_exact.then(|| [(divisor / common) as usize, (slope / common) as usize])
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
    /// The weight at a distance of `far / unit`. It is exactly zero where that is a whole number other than 0.
    #[inline(always)]
    fn weight(&self, far: f64, unit: f64, inverse_unit: f64) -> f64 {
        let past = |whole: f64| (far - whole * unit) * inverse_unit;
        let t = far * inverse_unit;
        match self.cubic {
            None if far < unit => -past(1.0),
            Some(a) if far < unit => past(1.0) * (((a + 2.0) * t - 1.0) * t - 1.0),
            Some(a) if far < 2.0 * unit => a * past(1.0) * past(2.0) * past(2.0),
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
    /// So many outputs on, the taps repeat so many inputs further, away from the edges.
    pub(super) period: Option<[usize; 2]>,
    filter: Filter,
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
        let (taps, positions) = match filter {
            Filter::Floor(at) | Filter::Ceil(at) => (1, at),
            Filter::Weighted(at, curve) => (ceil(2.0 * curve.radius()) as usize, at),
            Filter::Windows => {
                let is_regular = inputs.is_multiple_of(outputs) || outputs.is_multiple_of(inputs);
                let starts = Positions { slope: inputs as f64, offset: 0.0, divisor: outputs as f64 };
                (inputs.div_ceil(outputs) + usize::from(!is_regular), starts)
            }
        };
        let period = if outputs > LONGEST_TABLE { positions.period(outputs) } else { None };
        Self {
            inputs,
            outputs,
            taps: taps.min(inputs),
            step: positions.slope / positions.divisor,
            period,
            filter,
        }
    }

    /// An axis of `len` that stays as it is.
    pub fn unchanged(len: usize) -> Self {
        Self::new(len, len, Filter::Floor(Positions::SAME))
    }

    /// About how many inputs lie under so many neighbouring `outputs`. Never fewer than under one.
    pub(super) fn span(&self, outputs: usize) -> usize {
        (ceil((outputs - 1) as f64 * self.step) as usize).saturating_add(self.taps).min(self.inputs)
    }

    /// Writes the first input of each of `outputs` and the one after its last, and `self.taps` places for their
    /// weights. An output has at least one tap, and a single tap has a weight of 1.
    pub(super) fn tabulate(&self, outputs: Range<usize>, bounds: &mut [[usize; 2]], weights: &mut [f32]) {
        let single = |input: i64| inside(input, self.inputs)..inside(input, self.inputs) + 1;
        let entries = Entries { outputs, bounds, weights, pitch: self.taps };
        match self.filter {
            Filter::Floor(at) => entries.fill(|output, _| single(floor(at.numerator(output) / at.divisor))),
            Filter::Ceil(at) => entries.fill(|output, _| single(ceil(at.numerator(output) / at.divisor))),
            Filter::Weighted(at, curve) => {
                let weigher = Weigher::new(self.inputs, at, curve);
                entries.fill(|output, weights| weigher.weigh(output, weights));
            }
            Filter::Windows => entries.fill(|output, weights| {
                let [output, inputs, outputs] = [output, self.inputs, self.outputs].map(|len| len as u128);
                let window =
                    (output * inputs / outputs) as usize..((output + 1) * inputs).div_ceil(outputs) as usize;
                weights[..window.len()].fill((1.0 / window.len() as f64) as f32);
                window
            }),
        }
    }
}

/// The part of a table that is to be written.
struct Entries<'a> {
    outputs: Range<usize>,
    bounds: &'a mut [[usize; 2]],
    weights: &'a mut [f32],
    pitch: usize,
}

impl Entries<'_> {
    /// `taps_of` writes the weights of an output, and returns its inputs.
    #[inline(always)]
    fn fill(self, taps_of: impl Fn(usize, &mut [f32]) -> Range<usize>) {
        for (entry, output) in self.outputs.enumerate() {
            let weights = &mut self.weights[entry * self.pitch..][..self.pitch];
            let taps = taps_of(output, weights);
            if taps.len() == 1 {
                weights[0] = 1.0;
            }
            self.bounds[entry] = [taps.start, taps.end];
        }
    }
}

/// A curve on an axis, with all that its outputs have in common.
struct Weigher {
    inputs: usize,
    at: Positions,
    curve: Curve,
    radius: f64,
    /// The most inputs within the radius, counting those beyond the edges.
    reach: i64,
    /// The denominator of a distance.
    unit: f64,
    inverse_unit: f64,
}

impl Weigher {
    fn new(inputs: usize, at: Positions, curve: Curve) -> Self {
        let (radius, unit) = (curve.radius(), at.divisor * curve.shrink[1]);
        Self { inputs, at, curve, radius, reach: ceil(2.0 * radius), unit, inverse_unit: 1.0 / unit }
    }

    /// The taps of `output`, without those at either end whose weight is zero.
    #[inline(always)]
    fn weigh(&self, output: usize, weights: &mut [f32]) -> Range<usize> {
        let (&Self { inputs, at, curve, reach, .. }, numerator) = (self, self.at.numerator(output));
        let below = floor(numerator / at.divisor);
        // The bounds matter only on an axis too long for `f64` to count.
        let rest = (numerator - below as f64 * at.divisor).clamp(0.0, at.divisor);
        if curve.cubic.is_none() && reach == 2 && (0..inputs as i64 - 1).contains(&below) {
            // Plain linear weights are common enough for a shortcut.
            weights[0] = ((at.divisor - rest) * self.inverse_unit) as f32;
            weights[1] = (rest * self.inverse_unit) as f32;
            return below as usize..below as usize + 1 + usize::from(rest > 0.0);
        }
        let lead = 1 + if curve.is_widened() { floor(rest / at.divisor - self.radius) } else { -reach / 2 };
        let weight_of = |tap: i64| {
            let far = ((lead + tap) as f64 * at.divisor - rest).abs() * curve.shrink[0];
            curve.weight(far, self.unit, self.inverse_unit)
        };

        let (lowest, mut total) = (below + lead, 0.0);
        let is_cut = lowest < 0 || reach > inputs as i64 - lowest;
        let mut taps = inside(lowest, inputs)..inside(lowest.saturating_add(reach - 1), inputs) + 1;
        if is_cut {
            weights.fill(0.0);
            let (mut last, mut merged) = (taps.start, 0.0);
            for tap in 0..reach {
                let input = inside(lowest + tap, inputs);
                if input as i64 == lowest + tap || !curve.exclude_outside {
                    // Taps that repeat the edge become one.
                    let weight = weight_of(tap);
                    (last, merged) = (input, if input == last { merged + weight } else { weight });
                    (weights[input - taps.start], total) = (merged as f32, total + weight);
                }
            }
        } else {
            for (tap, slot) in weights.iter_mut().enumerate() {
                let weight = weight_of(tap as i64);
                (*slot, total) = (weight as f32, total + weight);
            }
        }
        if (curve.is_widened() || is_cut && curve.exclude_outside) && total != 0.0 {
            let factor = 1.0 / total;
            weights.iter_mut().for_each(|weight| *weight = (f64::from(*weight) * factor) as f32);
        }

        while taps.len() > 1 && weights[taps.len() - 1] == 0.0 {
            taps.end -= 1;
        }
        while taps.len() > 1 && weights[0] == 0.0 {
            weights.copy_within(1.., 0);
            taps.start += 1;
        }
        taps
    }
}

/// The nearest of so many `inputs`.
#[inline(always)]
fn inside(place: i64, inputs: usize) -> usize {
    place.min(inputs as i64 - 1).max(0) as usize
}

/// `f64::floor` is a library call on the baseline of x86.
#[inline]
fn floor(value: f64) -> i64 {
    let whole = value as i64;
    whole - i64::from(whole as f64 > value)
}

#[inline]
fn ceil(value: f64) -> i64 {
    let whole = value as i64;
    whole.saturating_add(i64::from((whole as f64) < value))
}
