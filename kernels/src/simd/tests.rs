//! Each operation against its definition on plain numbers, on every target of this machine.

use half::{bf16, f16};
use pulp::{Simd, WithSimd};

use super::{Capable, Extension, F32s, Kernel, Mask, Span, Target, Vector, shortest_row};
use crate::base::{Float, MAX_LANES};

/// Declares a test whose body runs as a kernel on every target, with its token and its lane count.
macro_rules! on_every_target {
    ($(fn $name:ident($simd:ident: $S:ident, $lanes:ident) $body:block)+) => {$(
        #[test]
        fn $name() {
            struct Check;
            impl WithSimd for Check {
                type Output = ();

                fn with_simd<$S: Simd>(self, $simd: $S) {
                    let $lanes = $S::F32_LANES;
                    $body
                }
            }
            Target::available().for_each(|target| Check.dispatch(target));
        }
    )+};
}

/// The vector whose lanes count from `first`.
fn from<S: Simd>(simd: S, first: usize) -> F32s<S> {
    F32s::load(simd, &std::array::from_fn::<f32, MAX_LANES, _>(|lane| (first + lane) as f32))
}

fn lanes_of<S: Simd>(vector: F32s<S>) -> Vec<f32> {
    let mut lanes = vec![0.0; S::F32_LANES];
    vector.store(&mut lanes);
    lanes
}

#[track_caller]
fn assert_lanes<S: Simd>(vector: F32s<S>, lane: impl Fn(usize) -> usize) {
    assert_eq!(lanes_of(vector), (0..S::F32_LANES).map(|index| lane(index) as f32).collect::<Vec<_>>());
}

fn check_memory<S: Simd, T: Float>(simd: S, target_lanes: usize) {
    let data: Vec<T> = (1..=2 * MAX_LANES).map(|value| T::narrow(value as f32)).collect();
    for len in 0..=target_lanes {
        assert_lanes(F32s::load_partial(simd, &data[..len]), |lane| if lane < len { lane + 1 } else { 0 });
        let mut stored = data.clone();
        F32s::zero(simd).store_partial(&mut stored[1..1 + len]);
        let zeros: Vec<_> = (0..stored.len()).filter(|&at| stored[at].widen() == 0.0).collect();
        assert_eq!(zeros, (1..1 + len).collect::<Vec<_>>());
    }
    let target = Target::available().find(|target| target.lanes() == target_lanes).unwrap();
    for len in shortest_row(target, T::DTYPE)..=data.len() {
        for start in -40..40 {
            // SAFETY: the row is `data`, cut to a length that a span can read.
            let vector = unsafe { Span::<S, T>::new(simd, start, len).read(data.as_ptr()) };
            let place = |lane: usize| lane.wrapping_add_signed(start);
            assert_lanes(vector, |lane| if place(lane) < len { place(lane) + 1 } else { 0 });
        }
    }
}

fn check_rounding<S: Simd, T: Float>(simd: S) {
    // Every tie of both types lies at a multiple of 2^12 in the bits, or is a subnormal f16.
    let ties = (0..1u32 << 20).step_by(7).map(|high| high << 12);
    for value in ties.flat_map(|bits| [bits.wrapping_sub(1), bits, bits + 1]).map(f32::from_bits) {
        let mut stored = [T::narrow(0.0); MAX_LANES];
        F32s::splat(simd, value).store(&mut stored);
        let mut got = [0.0f32];
        F32s::load(simd, &stored).store_partial(&mut got);
        let wanted = T::narrow(value).widen();
        assert!(got[0].to_bits() == wanted.to_bits() || got[0].is_nan() && wanted.is_nan(), "{value:e}");
    }
}

on_every_target! {
    fn loads_and_stores_touch_their_range_alone(simd: S, lanes) {
        check_memory::<S, f32>(simd, lanes);
        check_memory::<S, f16>(simd, lanes);
        check_memory::<S, bf16>(simd, lanes);
    }

    fn half_types_round_to_nearest_even(simd: S, _lanes) {
        check_rounding::<S, f16>(simd);
        check_rounding::<S, bf16>(simd);
    }

    fn lanes_move_by_any_distance(simd: S, lanes) {
        let (low, high) = (from(simd, 0), from(simd, lanes));
        for by in 0..=lanes {
            assert_lanes(high.delayed(low, by), |lane| lanes - by + lane);
            assert_lanes(low.splice(by, high), |lane| if lane < by { lane } else { lanes + lane });
        }
        let reversed = std::array::from_fn(|lane| (lanes - 1).saturating_sub(lane) as u32);
        assert_lanes(low.pick(&reversed), |lane| lanes - 1 - lane);
        assert_lanes(low.unzip(high)[0], |lane| 2 * lane);
        assert_lanes(low.unzip(high)[1], |lane| 2 * lane + 1);
        assert_lanes(low.fold(|a, b| a + b), |_| lanes * (lanes - 1) / 2);
    }

    fn quads_and_halves_move_whole(simd: S, lanes) {
        if S::IS_SCALAR {
            return;
        }
        let (low, high) = (from(simd, 0), from(simd, lanes));
        assert_lanes(low.exchange::<1>(), |lane| lane ^ 1);
        assert_lanes(low.exchange::<2>(), |lane| lane ^ 2);
        assert_lanes(high.after::<1>(low), |lane| lanes - 1 + lane);
        assert_lanes(high.after::<4>(low), |lane| lanes - 4 + lane);
        assert_lanes(low.towards::<3>(from(simd, 4)), |lane| lane + 3);
        assert_lanes(low.add_pairs(), |lane| 4 * (lane % (lanes / 2)) + 1);
        assert_lanes(low.unzip_quads(high)[1], |lane| lane / 4 * 8 + 4 + lane % 4);
        assert_lanes(low.unzip_halves(high)[0], |lane| lane / (lanes / 2) * lanes + lane % (lanes / 2));
    }

    fn transposes_swap_rows_and_columns(simd: S, lanes) {
        let mut rows = std::array::from_fn(|row| from(simd, row * lanes));
        let planes = [rows[0], rows[1], rows[2], rows[3]];
        F32s::transpose(&mut rows);
        (0..lanes).for_each(|row| assert_lanes(rows[row], |lane| lane * lanes + row));
        for (index, woven) in F32s::weave(planes).into_iter().enumerate() {
            assert_lanes(woven, |lane| (index * lanes + lane) % 4 * lanes + (index * lanes + lane) / 4);
        }
        assert_eq!(F32s::unweave(F32s::weave(planes)).map(lanes_of), planes.map(lanes_of));
    }

    fn nan_survives_bounds_and_is_found_in_any_lane(simd: S, lanes) {
        let (one, nan) = (F32s::splat(simd, 1.0), F32s::splat(simd, f32::NAN));
        for kept in [nan.clamp(0.0, 2.0), nan.maximum(one), one.maximum(nan), nan.minimum(one), one.minimum(nan)] {
            assert!(lanes_of(kept).iter().all(|lane| lane.is_nan()));
        }
        assert_eq!(lanes_of(one.at_least(nan))[0].is_nan(), S::CAPABILITIES.bounds_keep_nan);
        for lane in 0..lanes {
            let numbers = one.are_numbers(one.splice(lane, nan.splice(lane + 1, one)));
            assert!(!numbers.all() && numbers.any() == (lanes > 1));
        }
    }

    fn f16_bits_convert_as_the_half_crate_does(simd: S, _lanes) {
        let first = |vector| lanes_of::<S>(vector)[0];
        // Both ends of every exponent, and some mantissas between them.
        for bits in (0..=u16::MAX).filter(|bits| !(4..1020).contains(&(bits % 1024)) || bits % 31 == 0) {
            let number = first(F32s::splat(simd, f32::from_bits(bits.into())).f16_bits_to_number());
            assert_eq!(number.to_bits(), half::f16::from_bits(bits).to_f32().to_bits());
            // Each number, the tie above it, their neighbours, and numbers beyond the range.
            let steps = [0, 1, 0xfff, 0x1000, 0x1001].map(|step| f32::from_bits(number.to_bits() + step));
            for value in steps.into_iter().chain([number * 0.5, number * 1e-30, number * 1e30]) {
                let found = half::f16::from_bits(first(F32s::splat(simd, value).to_f16_bits()).to_bits() as u16);
                let wanted = half::f16::from_f32(value);
                assert!(found.to_bits() == wanted.to_bits() || found.is_nan() && wanted.is_nan(), "{value}");
            }
        }
    }

    fn arithmetic_rounds_as_stated(simd: S, _lanes) {
        let first = |vector| lanes_of::<S>(vector)[0];
        let near_one = F32s::splat(simd, 1.0 + f32::EPSILON);
        let rest = first(near_one.mul_add(near_one, -1.0 - 2.0 * f32::EPSILON));
        if !cfg!(target_feature = "relaxed-simd") {
            assert_eq!(rest != 0.0, S::CAPABILITIES.fused_multiply_add);
        }
        assert_eq!(first(near_one.exact_mul_add(near_one, -(near_one + f32::EPSILON))), f32::EPSILON.powi(2));
        let tie = F32s::splat(simd, -2.5);
        assert_eq!([tie.floor(), tie.ceil(), tie.round()].map(first), [-3.0, -2.0, -2.0]);
        for power in -200..=200 {
            let wanted = (1.25 * 2f64.powi(power)) as f32;
            assert_eq!(first(F32s::splat(simd, 1.25).scale(power as f32)), wanted, "{power}");
        }
        for count in (1..32u8).map(f32::from) {
            assert_eq!(first(F32s::splat(simd, count).reciprocal_of_count()), 1.0 / count);
        }
    }
}

#[test]
fn a_target_runs_on_the_token_that_its_capabilities_describe() {
    struct Describe;
    impl WithSimd for Describe {
        type Output = (super::Capabilities, usize);

        fn with_simd<S: Simd>(self, _: S) -> Self::Output {
            (S::CAPABILITIES, S::F32_LANES)
        }
    }
    for target in Target::available() {
        let capabilities = target.capabilities();
        assert_eq!(Describe.dispatch(target), (capabilities, capabilities.lanes));
        assert!(!target.without(Extension::F16Arithmetic).has(Extension::F16Arithmetic));
    }
}
