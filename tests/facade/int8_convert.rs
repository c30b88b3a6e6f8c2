//! Bytes in the operators that move elements, and quantising.

use std::fmt::Debug;

use fastrand::Rng;
use kernlet::half::{bf16, f16};
use kernlet::ops::int8::{self, Byte, Quantization};
use kernlet::ops::{self, DepthToSpace, PadMode, SpaceToDepth};
use kernlet::{Context, Element, Float, Layout, Result, Tensor, TensorMut, TensorRef};

use crate::common::{LAYOUTS, contexts, places, threaded};

/// Where the elements of a shape lie in a buffer.
#[derive(Debug)]
struct Placement {
    shape: Vec<usize>,
    strides: Vec<isize>,
    len: usize,
}

impl Placement {
    fn dense(shape: &[usize], finest_first: &[usize]) -> Self {
        Self::new(shape, finest_first, || (1, 0))
    }

    /// Any order of axes, sometimes with steps, reversals and gaps.
    fn draw(rng: &mut Rng, shape: &[usize]) -> Self {
        let mut order: Vec<_> = (0..shape.len()).rev().collect();
        if rng.bool() {
            rng.shuffle(&mut order);
        }
        Self::new(shape, &order, || [(2, 0), (-1, 0), (1, 1)].get(rng.usize(..12)).copied().unwrap_or((1, 0)))
    }

    fn new(
        shape: &[usize],
        finest_first: &[usize],
        mut step_and_gap: impl FnMut() -> (isize, usize),
    ) -> Self {
        let (mut strides, mut len) = (vec![0; shape.len()], 1);
        for &axis in finest_first {
            let (step, gap) = step_and_gap();
            strides[axis] = len as isize * step;
            len = len * shape[axis] * step.unsigned_abs() + gap;
        }
        Self { shape: shape.to_vec(), strides, len }
    }

    /// A buffer that holds `values`, and `gap` elsewhere.
    fn scatter<T: Copy>(&self, values: &[T], gap: T) -> Vec<T> {
        let mut offsets = vec![0];
        for (&len, &stride) in self.shape.iter().zip(&self.strides) {
            let along = |at: usize| if stride < 0 { len - 1 - at } else { at } * stride.unsigned_abs();
            offsets = offsets.iter().flat_map(|&offset| (0..len).map(move |at| offset + along(at))).collect();
        }
        let mut buffer = vec![gap; self.len];
        offsets.iter().zip(values).for_each(|(&offset, &value)| buffer[offset] = value);
        buffer
    }
}

/// Checks that `run` turns `input` into `expected` on every target, and leaves the gaps alone.
fn check<A: Element, B: Element>(
    [from, to]: &[Placement; 2],
    input: &[A],
    expected: &[B],
    run: impl Fn(&mut Context, TensorRef<'_, A>, TensorMut<'_, B>) -> Result<()>,
) {
    let gap: B = bytemuck::pod_read_unaligned(&[0x5a; 4][..size_of::<B>()]);
    let (x, expected) = (
        from.scatter(input, bytemuck::pod_read_unaligned(&[0x7b; 4][..size_of::<A>()])),
        to.scatter(expected, gap),
    );
    for cx in contexts() {
        let mut cx = if input.len() > 100_000 { threaded(cx, 3) } else { cx };
        let mut y = vec![gap; to.len];
        let x = TensorRef::with_strides(&x, &from.shape, &from.strides).unwrap();
        run(&mut cx, x, TensorMut::with_strides(&mut y, &to.shape, &to.strides).unwrap()).unwrap();
        let wrong = y.iter().zip(&expected).enumerate().find(|(_, (a, b))| a != b);
        assert_eq!(wrong, None, "{from:?} to {to:?} in {cx:?}");
    }
}

fn draw_placements(rng: &mut Rng) -> [Placement; 2] {
    let mut room = 12_000;
    let mut len = || {
        let lens = [1, 2, 3, 4, 7, 16, 17, 33, 48, 64, 65, 130, 300, 1100, 2100];
        let len = lens[rng.usize(..lens.partition_point(|&len| len <= room))];
        room /= len;
        len
    };
    let mut shape = vec![len(), len(), len(), len()];
    shape.truncate(rng.usize(..=5));
    rng.shuffle(&mut shape);
    [(); 2].map(|()| Placement::draw(rng, &shape))
}

fn bytes<T: Byte>(rng: &mut Rng, shape: &[usize]) -> Vec<T> {
    (0..shape.iter().product()).map(|_| bytemuck::cast(rng.u8(..))).collect()
}

fn saturated<T: Byte>(value: f32) -> T {
    let is_signed = bytemuck::cast::<u8, T>(255).into() < 0;
    if is_signed { bytemuck::cast(value as i8) } else { bytemuck::cast(value as u8) }
}

fn quantized<T: Byte>(x: f32, scale: f32, zero_point: T) -> T {
    if x.is_nan() { zero_point } else { saturated((x / scale).round_ties_even() + zero_point.into() as f32) }
}

#[test]
fn bytes_are_copied_filled_and_saturated_at_any_strides() {
    let rng = &mut Rng::with_seed(1);
    for round in 0..400 {
        let placements = draw_placements(rng);
        let x: Vec<u8> = bytes(rng, &placements[0].shape);
        check(&placements, &x, &x, |cx, x, y| ops::convert(cx, x, y));
        if round % 8 == 0 {
            check(&placements, &x, &vec![-3i8; x.len()], |cx, _, y| ops::fill(cx, -3, y));
            let lowered: Vec<_> = x.iter().map(|&x| x.min(127) as i8).collect();
            check(&placements, &x, &lowered, |cx, x, y| ops::convert(cx, x, y));
            let signed: &[i8] = bytemuck::cast_slice(&x);
            let raised: Vec<_> = signed.iter().map(|&x| x.max(0) as u8).collect();
            check(&placements, signed, &raised, |cx, x, y| ops::convert(cx, x, y));
        }
    }
}

#[test]
fn floats_convert_to_the_nearest_byte_and_back() {
    let placements = [(); 2].map(|()| Placement::dense(&[7], &[0]));
    let x = [0.5f32, 1.5, -2.5, 200.0, f32::NAN, f32::INFINITY, -1e30];
    check(&placements, &x, &[0u8, 2, 0, 200, 0, 255, 0], |cx, x, y| ops::convert(cx, x, y));
    let signed = [0i8, 2, -2, 127, 0, 127, -128];
    check(&placements, &x.map(bf16::from_f32), &signed, |cx, x, y| ops::convert(cx, x, y));
    check(&placements, &signed, &signed.map(f16::from), |cx, x, y| ops::convert(cx, x, y));
}

#[test]
fn bytes_change_layout() {
    let rng = &mut Rng::with_seed(2);
    let sizes = [
        [1, 20],
        [2, 16],
        [3, 5],
        [3, 150],
        [4, 67],
        [7, 18],
        [8, 15],
        [24, 70],
        [40, 40],
        [67, 19],
        [260, 3],
        [64, 270],
    ];
    for [channels, width] in sizes {
        let dims = [1 + width % 2, channels, 1 + channels % 2, width];
        let values: Vec<u8> = bytes(rng, &dims);
        let stored = |layout: Layout, spare: u8| {
            let mut tensor = Tensor::from_fn(&layout.shape(dims).unwrap(), |_| spare).unwrap();
            places(layout, dims).zip(&values).for_each(|(at, &value)| tensor.as_mut_slice()[at] = value);
            tensor
        };
        for (from, to) in LAYOUTS.into_iter().flat_map(|from| LAYOUTS.map(|to| (from, to))) {
            let (x, expected) = (stored(from, 9), stored(to, 0));
            for mut cx in contexts() {
                let mut y = Tensor::from_fn(expected.shape(), |_| 7).unwrap();
                ops::convert_layout(&mut cx, &x, from, &mut y, to, channels).unwrap();
                assert!(y.as_slice() == expected.as_slice(), "{dims:?} from {from} to {to} in {cx:?}");
            }
        }
    }
}

#[test]
fn bytes_are_padded_and_shuffled_as_floats_are() {
    fn moved<T: Element + From<i8>>(cx: &mut Context, x: &[i8], shape: &[usize], layout: Layout) -> Vec<T> {
        let (x, mut results) = (Tensor::from_fn(shape, |at| T::from(x[at])).unwrap(), Vec::new());
        let pads = &[[0, 0], [1, 1], [2, -1], [1, 2], [0, 0]][..shape.len()];
        for mode in [PadMode::Constant(T::from(-7)), PadMode::Reflect, PadMode::Edge, PadMode::Wrap] {
            let mut y = Tensor::zeros(&ops::padded_shape(shape, pads).unwrap()).unwrap();
            ops::pad(cx, &x, pads, mode, &mut y).unwrap();
            results.extend(y.as_slice());
        }
        let (shuffle, unshuffle) = (DepthToSpace::new(2).layout(layout), SpaceToDepth::new(2).layout(layout));
        let mut y = Tensor::zeros(&shuffle.output_shape(shape).unwrap()).unwrap();
        shuffle.run(cx, &x, &mut y).unwrap();
        results.extend(y.as_slice());
        y.resize(&unshuffle.output_shape(shape).unwrap()).unwrap();
        unshuffle.run(cx, &x, &mut y).unwrap();
        results.extend(y.as_slice());
        results
    }
    for (mut cx, layout) in LAYOUTS.into_iter().flat_map(|layout| contexts().map(move |cx| (cx, layout))) {
        let shape = layout.shape([2, 12, 4, 34]).unwrap();
        let x = bytes(&mut Rng::with_seed(3), &shape);
        let widened: Vec<_> = moved::<i8>(&mut cx, &x, &shape, layout).into_iter().map(f32::from).collect();
        assert!(widened == moved::<f32>(&mut cx, &x, &shape, layout), "{layout} in {cx:?}");
    }
}

/// Both directions, for the whole tensor or along `axis`.
fn check_quantizing<F: Float, T: Byte>(rng: &mut Rng, placements: &[Placement; 2], axis: Option<usize>) {
    let shape = &placements[0].shape;
    let (count, inner) = axis.map_or((1, 1), |axis| (shape[axis], shape[axis + 1..].iter().product()));
    let magnitude = [1e-25, 1e25].get(rng.usize(..10)).unwrap_or(&0.1);
    let scales: Vec<_> = (0..count).map(|_| (rng.f32() + 0.01) * magnitude).collect();
    let zero_points: Vec<T> = bytes(rng, &[count]);
    let of = |at: usize| (scales[at / inner % count], zero_points[at / inner % count]);
    let draw = |at| match [f32::NAN, f32::INFINITY, f32::NEG_INFINITY, f32::MAX].get(rng.usize(..100)) {
        Some(&special) => F::from_f32(special),
        None => F::from_f32(rng.i32(-400..400) as f32 * 0.5 * of(at).0),
    };
    let x: Vec<F> = (0..shape.iter().product()).map(draw).collect();
    let q: Vec<T> = x.iter().enumerate().map(|(at, x)| quantized(x.to_f32(), of(at).0, of(at).1)).collect();
    let value = |(at, &q): (usize, &T)| F::from_f32((q.into() - of(at).1.into()) as f32 * of(at).0);
    let y: Vec<F> = q.iter().enumerate().map(value).collect();
    let whole = Quantization::new(scales[0], zero_points[0]);
    check(placements, &x, &q, |cx, x, y| match axis {
        Some(axis) => int8::quantize_per_axis(cx, x, axis, &scales, &zero_points, y),
        None => int8::quantize(cx, x, whole.view_mut(y)),
    });
    check(placements, &q, &y, |cx, x, y| match axis {
        Some(axis) => int8::dequantize_per_axis(cx, x, axis, &scales, &zero_points, y),
        None => int8::dequantize(cx, whole.view(x), y),
    });
}

#[test]
fn quantizing_follows_its_formula_at_any_strides() {
    let rng = &mut Rng::with_seed(4);
    for round in 0..300 {
        let placements = draw_placements(rng);
        let rank = placements[0].shape.len();
        let axis = Some(rng.usize(..=rank)).filter(|&axis| axis < rank);
        match round % 4 {
            0 => check_quantizing::<f32, u8>(rng, &placements, axis),
            1 => check_quantizing::<f32, i8>(rng, &placements, axis),
            2 => check_quantizing::<f16, u8>(rng, &placements, axis),
            _ => check_quantizing::<bf16, i8>(rng, &placements, axis),
        }
    }
    let image = [[2, 1, 0], [0, 2, 1]].map(|order| Placement::dense(&[3, 200, 201], &order));
    check_quantizing::<f32, u8>(rng, &image, Some(0));
}

/// The scales are those for which a quotient can lie closest to where its own rounding decides a tie.
#[test]
fn quotients_beside_a_tie_round_as_a_division_does() {
    let around = |value: f32, reach: i32| {
        (-reach..=reach).map(move |by| f32::from_bits(value.to_bits().wrapping_add_signed(by)))
    };
    let (mut contexts, mut y): (Vec<_>, _) = (contexts().collect(), [0u8; 255 * 5]);
    for scale in (128..256).flat_map(|high| around(high as f32 / 1024.0, 8)) {
        let x: Vec<_> = (0..255).flat_map(|below| around((below as f32 + 0.5) * scale, 2)).collect();
        let expected: Vec<_> = x.iter().map(|&x| quantized(x, scale, 0u8)).collect();
        for cx in &mut contexts {
            int8::quantize(cx, &x[..], Quantization::new(scale, 0).view_mut(&mut y)).unwrap();
            assert!(y[..] == expected, "{scale} in {cx:?}");
        }
    }
}

#[test]
fn dynamic_quantization_spans_the_input_and_zero() {
    let rng = &mut Rng::with_seed(5);
    for round in 0..60 {
        let large = || [(); 2].map(|()| Placement::dense(&[200_001], &[0]));
        let placements = if round == 0 { large() } else { draw_placements(rng) };
        let offset = [-0.3, 0.5, -1.5][round % 3];
        let mut x: Vec<_> = (0..placements[0].shape.iter().product()).map(|_| rng.f32() + offset).collect();
        if x.len() > 2 {
            let (nan, peak) = (rng.usize(..x.len()), [0, x.len() - 1][round % 2]);
            (x[nan], x[peak]) = (f32::NAN, 3.0 * offset);
        }
        let (min, max) = x.iter().fold((0.0, 0.0), |(min, max), x| (x.min(min), x.max(max)));
        let scale = (max - min) / 255.0;
        let zero_point = quantized(-min, scale, 0u8);
        let expected: Vec<_> = x.iter().map(|&x| quantized(x, scale, zero_point)).collect();
        check(&placements, &x, &expected, |cx, x, y| {
            int8::quantize_dynamic(cx, x, y)
                .map(|found| assert_eq!(found, Quantization::new(scale, zero_point)))
        });
    }
    let (cx, mut y) = (&mut Context::new(), [9; 2]);
    assert_eq!(int8::quantize_dynamic(cx, &[f16::ZERO; 2], &mut y).unwrap(), Quantization::new(1.0, 0));
    assert_eq!(y, [0, 0]);
    assert!(int8::quantize_dynamic(cx, &[f32::MIN / 2.0, f32::MAX], &mut y).unwrap().scale().is_finite());
    assert_eq!(y, [0, 255]);
    assert!(int8::quantize_dynamic(cx, &[0.0, 1e-44f32], &mut y).unwrap().scale() > 0.0);
}

#[test]
fn bad_arguments_are_named_and_nothing_is_written() {
    fn says(result: Result<impl Debug>, words: &str) {
        let message = result.unwrap_err().to_string();
        assert!(message.contains(words), "{message}");
    }
    let (cx, x, mut y) = (&mut Context::new(), [1.0f32, 2.0], [9u8; 2]);
    says(int8::quantize(cx, &x, Quantization::new(0.0, 0).view_mut(&mut y)), "scale 0");
    says(int8::quantize(cx, &x[..1], Quantization::new(1.0, 0).view_mut(&mut y)), "shape [2]");
    says(int8::dequantize(cx, Quantization::new(-1.0, 0).view(&y), &mut [0.0f32; 2]), "scale -1");
    says(int8::quantize_per_axis(cx, &x, 1, &x, &[0, 0], &mut y), "no axis 1");
    says(int8::quantize_per_axis(cx, &x, 0, &x, &[0], &mut y), "zero_points has 1");
    says(int8::quantize_per_axis(cx, &x, 0, &[1.0, f32::NAN], &[0, 0], &mut y), "scale NaN");
    says(int8::quantize_dynamic(cx, &[1.0, f32::INFINITY], &mut y), "must be finite");
    assert_eq!(y, [9, 9]);
}
