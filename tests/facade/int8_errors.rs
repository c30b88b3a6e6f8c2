//! The int8 operators name each mistake, and write nothing.

use kernlet::ErrorKind::{self, Argument, Shape};
use kernlet::ops::Activation;
use kernlet::ops::int8::{self, Conv2d, Input, Linear, Output, Pool2d, Quantization};
use kernlet::{Context, Item, Result, Tensor, TensorMut, TensorRef};

const UNIT: Quantization<u8> = Quantization::new(1.0, 0);
const SHAPE: [usize; 4] = [1, 2, 2, 2];
const BAD_SCALES: [f32; 3] = [-1.0, f32::INFINITY, f32::NAN];

/// Requires that `call` fails with `kind`, names the operator and the cause, and leaves its output as it is.
#[track_caller]
fn refused<T: Item + From<u8>>(
    kind: ErrorKind,
    [operator, cause]: [&str; 2],
    call: impl FnOnce(&mut Context, TensorMut<'_, T>) -> Result<()>,
) {
    let mut output = [T::from(7); 8];
    let error = call(&mut Context::new(), TensorMut::new(&mut output, &SHAPE).unwrap()).expect_err(cause);
    let message = error.to_string();
    assert!(message.starts_with(&format!("{operator}: ")) && message.contains(cause), "{message}");
    assert_eq!((error.kind(), output), (kind, [T::from(7); 8]), "{message}");
}

fn zeros<T: Item>(shape: &[usize]) -> Tensor<T> {
    Tensor::zeros(shape).unwrap()
}

#[test]
fn conversions() {
    let (floats, bytes) = (zeros::<f32>(&SHAPE), zeros::<u8>(&SHAPE));
    for scale in BAD_SCALES.into_iter().chain([0.0]) {
        let cause = &format!("output has scale {scale}");
        refused(Argument, ["int8::quantize", cause], |cx, y| {
            int8::quantize(cx, &floats, Quantization::new(scale, 0u8).view_mut(y))
        });
        refused(Argument, ["int8::quantize_per_axis", cause], |cx, y| {
            int8::quantize_per_axis(cx, &floats, 1, &[1.0, scale], &[0u8; 2], y)
        });
    }
    refused::<f32>(Argument, ["int8::dequantize", "input has scale -1"], |cx, y| {
        int8::dequantize(cx, Quantization::new(-1.0, 0).view(&bytes), y)
    });
    refused(Shape, ["int8::quantize", "[8]"], |cx, y| int8::quantize(cx, &[0.0f32; 8], UNIT.view_mut(y)));
    refused(Shape, ["int8::quantize_per_axis", "scales has 3 values"], |cx, y| {
        int8::quantize_per_axis(cx, &floats, 1, &[1.0; 3], &[0u8; 2], y)
    });
    refused::<f32>(Shape, ["int8::dequantize_per_axis", "zero_points has 1 value"], |cx, y| {
        int8::dequantize_per_axis(cx, &bytes, 3, &[1.0; 2], &[0], y)
    });
    refused::<f32>(Shape, ["int8::dequantize_per_axis", "axis 4"], |cx, y| {
        int8::dequantize_per_axis(cx, &bytes, 4, &[1.0], &[0], y)
    });
    refused(Argument, ["int8::quantize_dynamic", "must be finite"], |cx, y| {
        int8::quantize_dynamic(cx, TensorRef::scalar(&f32::INFINITY).broadcast_to(&SHAPE)?, y).map(drop)
    });
}

#[test]
fn bytewise_operators_and_pools() {
    let (bytes, none) = (zeros::<u8>(&SHAPE), Activation::none());
    let (x, negative) = (UNIT.view(&bytes), Quantization::new(-1.0, 0).view(&bytes));
    for (kind, cause, b, activation, output) in [
        (Shape, "[3]", UNIT.view(&[0; 3]), none, UNIT),
        (Argument, "b has scale -1", negative, none, UNIT),
        (Argument, "output has scale 0", x, none, Quantization::new(0.0, 0)),
        (Argument, "only a clamp", x, Activation::sigmoid(), UNIT),
    ] {
        refused(kind, ["int8::add", cause], |cx, y| int8::add(cx, x, b, activation, output.view_mut(y)));
        refused(kind, ["int8::mul", cause], |cx, y| int8::mul(cx, x, b, activation, output.view_mut(y)));
    }
    refused::<u8>(Shape, ["int8::lookup", "the input has [2]"], |cx, y| {
        int8::lookup(cx, &[0u8; 2], &[0; 256], y)
    });
    for (kind, cause, builder, x) in [
        (Shape, "[1, 2, 1, 1]", Pool2d::global_average(), x),
        (Shape, "does not fit", Pool2d::max([3, 3]), x),
        (Argument, "stride", Pool2d::max([1, 1]).stride([0, 1]), x),
        (Argument, "input has scale -1", Pool2d::average([1, 1]), negative),
        (Argument, "only a clamp", Pool2d::max([1, 1]).activation(Activation::sigmoid()), x),
    ] {
        refused(kind, ["int8::Pool2d", cause], |cx, y| builder.build()?.run(cx, x, UNIT.view_mut(y)));
    }
}

/// The settings of a layer with two inputs and two outputs, and of a call.
#[derive(Clone, Copy)]
struct Layer<'a> {
    scales: &'a [f32],
    zero_points: &'a [i8],
    bias: &'a [i32],
    float_bias: Option<&'a [f32]>,
    activation: Activation,
    input: Quantization<u8>,
    input_shape: &'a [usize],
    residual: Option<Input<'a>>,
}

const LAYERS: [&str; 2] = ["int8::Conv2d", "int8::Linear"];

impl Layer<'_> {
    fn sound() -> Self {
        Self {
            scales: &[1.0],
            zero_points: &[0],
            bias: &[0],
            float_bias: None,
            activation: Activation::none(),
            input: UNIT,
            input_shape: &SHAPE,
            residual: None,
        }
    }

    /// Runs as the one of [`LAYERS`] called `name`.
    fn run(self, name: &str, cx: &mut Context, y: Output<'_>) -> Result<()> {
        let (weights, x) = (zeros::<i8>(&[2, 2, 1, 1]), zeros(self.input_shape));
        let x = self.input.view(&x);
        if name == LAYERS[0] {
            let builder = Conv2d::builder(&weights).scales(self.scales).zero_points(self.zero_points);
            let builder = self.float_bias.into_iter().fold(builder, |builder, bias| builder.float_bias(bias));
            let conv = builder.bias(self.bias).activation(self.activation).build(cx)?;
            return match self.residual {
                None => conv.run(cx, x, y),
                Some(residual) => conv.run_with_residual(cx, x, residual, y),
            };
        }
        let builder = Linear::builder(weights.view().reshape(&[2, 2])?);
        let builder = builder.scales(self.scales).zero_points(self.zero_points);
        let builder = self.float_bias.into_iter().fold(builder, |builder, bias| builder.float_bias(bias));
        let linear = builder.bias(self.bias).activation(self.activation).build(cx)?;
        match self.residual {
            None => linear.run(cx, x, y),
            Some(residual) => linear.run_with_residual(cx, x, residual, y),
        }
    }
}

#[test]
fn layers_that_write_bytes() {
    let (sound, floats, bytes) = (Layer::sound(), zeros::<f32>(&SHAPE), zeros::<u8>(&SHAPE));
    let negative = Quantization::new(-1.0, 0);
    let mistakes = [
        (Shape, "scales has shape [3]", Layer { scales: &[1.0; 3], ..sound }),
        (Shape, "zero_points has shape [0]", Layer { zero_points: &[], ..sound }),
        (Shape, "bias has shape [3]", Layer { bias: &[0; 3], ..sound }),
        (Shape, "float_bias has shape [3]", Layer { float_bias: Some(&[0.0; 3]), ..sound }),
        (Argument, "weights has scale NaN", Layer { scales: &[1.0, f32::NAN], ..sound }),
        (Argument, "float_bias must be finite", Layer { float_bias: Some(&[f32::INFINITY]), ..sound }),
        (Argument, "only a clamp", Layer { activation: Activation::gelu(), ..sound }),
        (Argument, "NaN", Layer { activation: Activation::clamp(f32::NAN, 1.0), ..sound }),
        (Argument, "input has scale -1", Layer { input: negative, ..sound }),
        (Shape, "[1, 3, 2, 3]", Layer { input_shape: &[1, 3, 2, 3], ..sound }),
        (Shape, "[1, 2, 3, 2]", Layer { input_shape: &[1, 2, 3, 2], ..sound }),
        (Shape, "residual has shape [8]", Layer { residual: Some(UNIT.view(&[0; 8]).into()), ..sound }),
        (Argument, "residual has scale -1", Layer { residual: Some(negative.view(&bytes).into()), ..sound }),
        (Argument, "residual holds", Layer { residual: Some(floats.view().into()), ..sound }),
    ];
    for name in LAYERS {
        for (kind, cause, layer) in mistakes {
            refused(kind, [name, cause], |cx, y| layer.run(name, cx, UNIT.view_mut(y).into()));
        }
        refused(Argument, [name, "output has scale 0"], |cx, y| {
            sound.run(name, cx, Quantization::new(0.0, 0u8).view_mut(y).into())
        });
    }
}

#[test]
fn layers_that_write_sums() {
    let (sound, bytes) = (Layer::sound(), zeros::<u8>(&SHAPE));
    for layer in [
        Layer { float_bias: Some(&[1.0]), ..sound },
        Layer { activation: Activation::relu(), ..sound },
        Layer { residual: Some(UNIT.view(&bytes).into()), ..sound },
    ] {
        for name in LAYERS {
            refused::<i32>(Argument, [name, "plain sums"], |cx, y| layer.run(name, cx, y.into()));
        }
    }
    refused::<i32>(Argument, [LAYERS[1], "input of floats"], |cx, y| {
        Linear::builder(&zeros::<i8>(&[2, 2])).build(cx)?.run(cx, zeros::<f32>(&SHAPE).view(), y)
    });
}

#[test]
fn a_linear_layer_on_floats() {
    let (weights, x) = (zeros::<f32>(&[2, 2]), zeros::<f32>(&SHAPE));
    let infinite = TensorRef::new(&[0.0, 0.0, 0.0, f32::INFINITY], &[2, 2]).unwrap();
    for (cause, builder) in [
        ("needs `float_bias`", Linear::from_floats(&weights).bias(&[1])),
        ("take no scales", Linear::from_floats(&weights).scales(&[1.0])),
        ("output 1 are not all finite", Linear::from_floats(infinite)),
    ] {
        refused::<f32>(Argument, [LAYERS[1], cause], |cx, y| builder.build(cx)?.run(cx, x.view(), y));
    }
}

#[test]
fn weights_that_make_no_layer() {
    let weights = zeros::<i8>(&[4, 1, 1, 1]);
    refused::<u8>(Argument, [LAYERS[0], "groups"], |cx, _| {
        Conv2d::builder(&weights).groups(3).build(cx).map(drop)
    });
    refused::<u8>(Shape, [LAYERS[0], "[4]"], |cx, _| Conv2d::builder(&[0i8; 4]).build(cx).map(drop));
    refused::<u8>(Shape, [LAYERS[1], "[4, 1, 1, 1]"], |cx, _| Linear::builder(&weights).build(cx).map(drop));
}
