//! Broadcasting, strides, tails, threads and work in place. Whatever the shapes, each element must
//! be what the same function gives on flat `f32` slices, whose values `accuracy.rs` checks.

use fastrand::Rng;
use kernlet::half::{bf16, f16};
use kernlet::ops::{self, Activation, BinaryOp, UnaryOp};
use kernlet::{Context, ErrorKind, Float, Shape, TensorMut, TensorRef};

use crate::common::functions::{Function, Op, activations, functions};
use crate::common::{contexts, random, threaded, widen};
use crate::strided::{Strided, assert_same};

#[derive(Clone, Copy, Debug)]
enum Call {
    Unary(UnaryOp),
    Binary(BinaryOp, Option<&'static Function>),
    MulAdd,
}

impl Call {
    fn all() -> Vec<Self> {
        let plain = functions().iter().map(|function| match function.op {
            Op::Unary(op) => Self::Unary(op),
            Op::Binary(op) => Self::Binary(op, None),
        });
        let fused = activations().map(|activation| Self::Binary(BinaryOp::Add, Some(activation)));
        let others = ["relu", "sigmoid", "tanh", "gelu"]
            .map(|name| Self::Binary(BinaryOp::Sub, Some(Function::named(name))));
        plain.chain(fused).chain(others).chain([Self::MulAdd]).collect()
    }

    fn inputs(self) -> usize {
        match self {
            Self::Unary(_) => 1,
            Self::Binary(..) => 2,
            Self::MulAdd => 3,
        }
    }

    /// In place, `y` stands for the first input.
    fn run<T: Float>(self, cx: &mut Context, x: &[TensorRef<T>], y: TensorMut<T>, in_place: bool) {
        let fused =
            |then: Option<&Function>| then.and_then(|then| then.activation).unwrap_or(Activation::none());
        match (self, in_place) {
            (Self::Unary(op), false) => ops::unary(cx, op, x[0], y),
            (Self::Unary(op), true) => ops::unary_in_place(cx, op, y),
            (Self::Binary(op, then), false) => ops::binary(cx, op, x[0], x[1], y, fused(then)),
            (Self::Binary(op, then), true) => ops::binary_in_place(cx, op, y, x[1], fused(then)),
            (Self::MulAdd, false) => ops::mul_add(cx, x[0], x[1], x[2], y),
            (Self::MulAdd, true) => ops::mul_add_in_place(cx, y, x[1], x[2]),
        }
        .unwrap();
    }

    fn expected<T: Float>(self, cx: &Context, inputs: &[Vec<f32>]) -> Vec<T> {
        let cx = &mut Context::new().with_target(cx.target()).unwrap();
        let x: Vec<TensorRef> = inputs.iter().map(TensorRef::from).collect();
        let mut y = inputs[0].clone();
        if let Self::Binary(op, Some(then)) = self {
            Self::Binary(op, None).run(cx, &x, (&mut y).into(), false);
            y = then.run(cx, &y, &y);
        } else {
            self.run(cx, &x, (&mut y).into(), false);
        }
        y.into_iter().map(T::from_f32).collect()
    }

    /// Checks the call on inputs of `shapes`, and in place too if the first has the result's shape.
    fn check<T: Float>(self, cx: &mut Context, rng: &mut Rng, shapes: &[&[usize]], scattered: bool) {
        let shapes = &shapes[..self.inputs()];
        let shape = shapes.iter().fold(Shape::new(&[]).unwrap(), |a, b| Shape::broadcast(&a, b).unwrap());
        let mut make = |shape: &[usize]| Strided::<T>::random(rng, shape, scattered);
        let (inputs, output): (Vec<_>, _) = (shapes.iter().map(|shape| make(shape)).collect(), make(&shape));
        let expanded: Vec<_> = inputs.iter().map(|input| widen(&input.broadcast_to(&shape))).collect();
        let mut want = self.expected::<T>(cx, &expanded);
        // The half types have a `pow` of their own, with fewer digits.
        if let Self::Binary(BinaryOp::Pow, _) = self {
            let [a, b] = [0, 1].map(|index| inputs[index].broadcast_to(&shape));
            ops::pow(cx, &a, &b, &mut want).unwrap();
        }
        let views: Vec<_> = inputs.iter().map(Strided::view).collect();
        for (in_place, mut y) in [(false, output), (true, inputs[0].clone())] {
            if y.view().shape() == &*shape {
                self.run(cx, &views, y.view_mut(), in_place);
                let case = format_args!("{self:?} of {views:?} into {:?} on {cx:?}", y.view());
                assert_same(&y.values(), &want, case);
            }
        }
    }

    fn check_types(self, cx: &mut Context, rng: &mut Rng, shapes: &[&[usize]], scattered: bool) {
        self.check::<f32>(cx, rng, shapes, scattered);
        self.check::<f16>(cx, rng, shapes, scattered);
        self.check::<bf16>(cx, rng, shapes, scattered);
    }
}

#[test]
fn lengths_around_the_vectors() {
    let mut rng = Rng::with_seed(1);
    for mut cx in contexts() {
        for call in Call::all() {
            for len in [0, 1, 3, 4, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65, 130, 191, 511, 512, 1100] {
                call.check_types(&mut cx, &mut rng, &[&[len][..]; 3], false);
            }
        }
    }
}

#[test]
fn scalars_and_channels_on_either_side_in_each_layout() {
    let cases: [[&[usize]; 2]; 15] = [
        [&[601], &[]],
        [&[2, 37], &[1, 1]],
        [&[2, 35, 7, 7], &[35, 1, 1]],
        [&[1, 70, 1, 3], &[1, 70, 1, 1]],
        [&[1, 3, 23, 25], &[3, 1, 1]],
        [&[1, 27, 27, 3], &[3]],
        [&[2, 6, 7, 58], &[2, 1, 1, 58]],
        [&[1, 2, 5, 3], &[3]],
        [&[1, 2, 2, 64], &[64]],
        [&[2, 3, 7, 7, 4], &[3, 1, 1, 4]],
        [&[1, 2, 12, 12, 4], &[2, 1, 1, 4]],
        [&[9, 1], &[1, 21]],
        [&[3, 70, 2, 5], &[2, 1]],
        [&[130, 3, 3], &[130, 1, 3]],
        [&[2, 60, 2, 3, 2], &[60, 1, 3, 1]],
    ];
    let mut rng = Rng::with_seed(2);
    for mut cx in contexts() {
        for call in Call::all().into_iter().filter(|call| call.inputs() > 1) {
            for [full, small] in cases {
                call.check_types(&mut cx, &mut rng, &[full, small, small], false);
                call.check_types(&mut cx, &mut rng, &[small, full, small], false);
                if call.inputs() == 3 {
                    for shapes in [[full, full, small], [full, small, full], [full, small, &[]]] {
                        call.check_types(&mut cx, &mut rng, &shapes, false);
                    }
                }
            }
        }
    }
}

#[test]
fn each_short_row_gets_its_own_value() {
    let mut rng = Rng::with_seed(3);
    for mut cx in contexts() {
        for len in 1..=520 {
            let shapes: [&[usize]; 3] = [&[37, len], &[37, 1], &[37, 1]];
            Call::MulAdd.check::<f32>(&mut cx, &mut rng, &shapes, false);
        }
    }
}

#[test]
fn any_strides_and_broadcasts() {
    let (mut rng, calls) = (Rng::with_seed(4), Call::all());
    for mut cx in contexts() {
        for _ in 0..600 {
            let shape = Strided::<f32>::random_shape(&mut rng);
            let shapes = [(); 3].map(|_| {
                let from = if rng.bool() { 0 } else { rng.usize(..=shape.len()) };
                shape[from..].iter().map(|&len| if rng.u8(..4) == 0 { 1 } else { len }).collect::<Vec<_>>()
            });
            let call = if rng.u8(..6) == 0 { Call::MulAdd } else { calls[rng.usize(..calls.len())] };
            call.check_types(&mut cx, &mut rng, &shapes.each_ref().map(Vec::as_slice), true);
        }
    }
}

#[test]
fn threads_change_no_value() {
    let cases: [[&[usize]; 2]; 4] = [
        [&[300_001], &[300_001]],
        [&[1, 6007, 7, 7], &[6007, 1, 1]],
        [&[2, 211, 223, 3], &[3]],
        [&[1, 3, 151, 157, 4], &[3, 1, 1, 4]],
    ];
    let mut rng = Rng::with_seed(5);
    for (threads, scattered) in [(3, false), (7, true), (16, false)] {
        let mut cx = threaded(Context::new(), threads);
        for [full, small] in cases {
            for call in [Call::MulAdd, Call::Binary(BinaryOp::Atan2, Some(Function::named("gelu")))] {
                call.check::<f32>(&mut cx, &mut rng, &[full, small, small], scattered);
            }
        }
    }
}

#[test]
fn an_output_beyond_the_caches_is_written_whole() {
    let x: Vec<f32> = (0..(1 << 23) + 77).map(|index| index as f32).collect();
    let mut y = vec![0.0; x.len() + 2];
    for (mut cx, addend) in contexts().zip([1.0, 2.0, 3.0]) {
        ops::add(&mut cx, &x, TensorRef::scalar(&addend), &mut y[1..=x.len()]).unwrap();
        assert!(x.iter().zip(&y[1..]).all(|(&x, &y)| y == x + addend));
        assert_eq!([y[0], y[x.len() + 1]], [0.0; 2]);
    }
}

#[test]
fn fill_and_convert_take_any_strides() {
    let mut rng = Rng::with_seed(6);
    for mut cx in contexts() {
        for _ in 0..300 {
            let shape = Strided::<f32>::random_shape(&mut rng);
            let x = Strided::<f32>::random(&mut rng, &shape, true);
            let mut same = Strided::<f32>::random(&mut rng, &shape, true);
            let mut half = Strided::<f16>::random(&mut rng, &shape, true);
            ops::convert(&mut cx, x.view(), same.view_mut()).unwrap();
            assert_same(&same.values(), &x.values(), format_args!("copy of {:?}", x.view()));
            ops::convert(&mut cx, x.view(), half.view_mut()).unwrap();
            let rounded: Vec<_> = x.values().into_iter().map(f16::from_f32).collect();
            assert_same(&half.values(), &rounded, format_args!("conversion of {:?}", x.view()));

            let value = random::<f16>(&mut rng, 1)[0];
            ops::fill(&mut cx, value, half.view_mut()).unwrap();
            assert_same(
                &half.values(),
                &vec![value; rounded.len()],
                format_args!("fill of {:?}", half.view()),
            );
        }
    }
}

/// Copies between a contiguous tensor and a view with `strides`, both ways.
fn check_copies<A: Float, B: Float>(cx: &mut Context, rng: &mut Rng, shape: &[usize], strides: &[isize]) {
    for is_input in [true, false] {
        let x: Strided<A> = if is_input {
            Strided::with_strides(rng, shape, strides)
        } else {
            Strided::random(rng, shape, false)
        };
        let mut y: Strided<B> = if is_input {
            Strided::random(rng, shape, false)
        } else {
            Strided::with_strides(rng, shape, strides)
        };
        ops::convert(cx, x.view(), y.view_mut()).unwrap();
        let want: Vec<B> = widen(&x.values()).into_iter().map(B::from_f32).collect();
        assert_same(&y.values(), &want, format_args!("{:?} into {:?} on {cx:?}", x.view(), y.view()));
    }
}

#[test]
fn short_rows_are_copied_at_each_stride() {
    let mut rng = Rng::with_seed(7);
    for mut cx in contexts() {
        for (rows, len) in
            [3, 15, 16, 17, 50, 1500].into_iter().flat_map(|rows| (1..=9).map(move |len| (rows, len)))
        {
            let transposed = [[1, rows], [1, rows + 1], [-1, rows], [2, 2 * rows]];
            let in_order = [[len + 1, 1], [-len, 1], [len, -1], [-len, -1], [2 * len, 2], [3 * len, -3]];
            for [down, across] in transposed.into_iter().chain(in_order) {
                let (shape, strides) = ([2, rows as usize, len as usize], [3 * rows * len, down, across]);
                check_copies::<f32, f32>(&mut cx, &mut rng, &shape, &strides);
                check_copies::<f16, f16>(&mut cx, &mut rng, &shape, &strides);
                check_copies::<f32, bf16>(&mut cx, &mut rng, &shape, &strides);
            }
        }
    }
}

#[test]
fn bad_arguments_are_named_and_nothing_is_written() {
    let (cx, mut y) = (&mut Context::new(), [7.0f32; 3]);
    let (one, deep) = (TensorRef::scalar(&1.0), TensorRef::new(&[1.0], &[1, 1]).unwrap());
    let nan_clamp = Activation::clamp(0.0, f32::NAN);
    let refusals = [
        (ops::exp(cx, &[0.0; 2], &mut y), "exp: the output has shape [3], but the input has [2]"),
        (ops::exp(cx, one, &mut y), "exp: the output has shape [3], but the input has []"),
        (ops::add(cx, &[0.0; 3], &[0.0; 2], &mut y), "add: shapes [3] and [2] do not broadcast"),
        (ops::add(cx, one, one, &mut y), "add: the output has shape [3], but the inputs broadcast to []"),
        (
            ops::mul(cx, &[0.0; 3], deep, &mut y),
            "mul: the output has shape [3], but the inputs broadcast to [1, 3]",
        ),
        (ops::mul_add_in_place(cx, &mut y, one, &[0.0; 4]), "mul_add_in_place: shapes [3] and [4]"),
        (ops::convert(cx, &[f16::ONE; 4], &mut y), "convert: the output has shape [3]"),
        (ops::softmax(cx, &[0.0; 2], &mut y, 0), "softmax: the output has shape [3]"),
        (ops::softmax_in_place(cx, &mut y, 1), "softmax_in_place: shape [3] has no axis 1"),
    ];
    for (result, start) in refusals {
        let error = result.unwrap_err();
        assert!(error.kind() == ErrorKind::Shape && error.to_string().starts_with(start), "{error:?}");
    }
    let clamp = ops::clamp(cx, &[0.0; 3], &mut y, f32::NAN, 1.0);
    for result in [clamp, ops::binary_in_place(cx, BinaryOp::Add, &mut y, one, nan_clamp)] {
        assert_eq!(result.unwrap_err().kind(), ErrorKind::Argument);
    }
    assert_eq!(y, [7.0; 3]);
}
