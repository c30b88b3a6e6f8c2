//! One call of each operator, with drawn arguments.

use kernlet::half::f16;
use kernlet::ops::indirect::{self, DepthwiseWeights, Table};
use kernlet::ops::{self, BatchNorm, Conv2d, Linear, Pool2d};
use kernlet::{Context, Float, Layout, Result, Shape, Tensor, TensorMut};

use crate::buffer::{Buffer, LONGEST, product};
use crate::choices::Choices;

/// A call that rightly takes more steps than this is left out, so that a timeout means a fault.
const MOST_WORK: usize = 1 << 22;

type Run<T> = Box<dyn Fn(&mut Context, TensorMut<'_, T>) -> Result<()>>;

pub struct Call<T> {
    pub output: Buffer<T>,
    pub run: Run<T>,
}

pub fn draw<T: Float>(choices: &mut Choices<'_>) -> Option<Call<T>> {
    let families = [
        conv,
        conv,
        conv,
        pool,
        pool,
        linear,
        table,
        elementwise,
        softmax,
        convert_layout,
        views,
        batch_norm,
    ];
    choices.pick(&families)(choices)
}

/// A call that takes `steps` for each element of an output of `shape`.
fn call<T: Float>(
    choices: &mut Choices<'_>,
    shape: &[usize],
    steps: usize,
    run: impl Fn(&mut Context, TensorMut<'_, T>) -> Result<()> + 'static,
) -> Option<Call<T>> {
    let output = Buffer::new(choices, shape);
    (product(&output.shape).saturating_mul(steps) <= MOST_WORK).then(|| Call { output, run: Box::new(run) })
}

/// The right shape if there is one, and otherwise any.
fn or_any(choices: &mut Choices<'_>, shape: Result<Shape>) -> Vec<usize> {
    shape.map_or_else(|_| choices.shape(), |shape| shape.to_vec())
}

fn images<T: Float>(choices: &mut Choices<'_>, layout: Layout, dims: [usize; 4]) -> Buffer<T> {
    let shape = or_any(choices, layout.shape(dims));
    Buffer::new(choices, &shape)
}

/// Weights that are either quick to pack or impossible to.
fn weights<T: Float>(choices: &mut Choices<'_>, shape: &[usize]) -> Option<Buffer<T>> {
    Some(Buffer::finite(choices, shape))
        .filter(|weights| !(4 * LONGEST..1 << 24).contains(&product(&weights.shape)))
}

fn conv<T: Float>(choices: &mut Choices<'_>) -> Option<Call<T>> {
    let ([batch, height, width, groups, inputs, outputs], window) = (choices.sizes(), choices.window());
    let [in_channels, out_channels] = [inputs, outputs].map(|channels| channels.wrapping_mul(groups));
    let w = weights::<T>(choices, &[out_channels, inputs, window[0], window[1]])?;
    let (bias, depth) = (Buffer::<f32>::finite(choices, &[out_channels]), product(w.shape.get(1..)?));
    let (layout, stride, dilation, padding) =
        (choices.layout(), choices.steps(), choices.steps(), choices.padding());
    let output_layout = if choices.flag() { choices.layout() } else { layout };
    let (activation, direct_only, hint) =
        (choices.activation(), choices.flag(), choices.flag().then(|| choices.sizes()));
    let build = move |cx: &Context| {
        let builder = Conv2d::builder(w.view()?).bias(bias.view()?).groups(groups).activation(activation);
        let builder = builder.stride(stride).dilation(dilation).padding(padding).direct_only(direct_only);
        let builder = builder.layout(layout).output_layout(output_layout);
        hint.into_iter().fold(builder, |builder, hint| builder.input_size_hint(hint)).build(cx)
    };
    let x = images::<T>(choices, layout, [batch, in_channels, height, width]);
    let shape = or_any(choices, build(&Context::new()).and_then(|conv| conv.output_shape(&x.shape)));
    let (residual, in_place) = (choices.flag().then(|| Buffer::<T>::new(choices, &shape)), choices.flag());
    call(choices, &shape, depth, move |cx, y| match &residual {
        Some(residual) => build(cx)?.run_with_residual(cx, x.view()?, residual.view()?, y),
        None if in_place => build(cx)?.run_in_place(cx, x.view()?, y),
        None => build(cx)?.run(cx, x.view()?, y),
    })
}

fn linear<T: Float>(choices: &mut Choices<'_>) -> Option<Call<T>> {
    let (input, outputs, activation) = (choices.shape(), choices.size(), choices.activation());
    let features = input.last().copied().unwrap_or(1);
    let (w, x) = (weights::<f32>(choices, &[outputs, features])?, Buffer::<T>::new(choices, &input));
    let (bias, depth) = (Buffer::<T>::finite(choices, &[outputs]), *w.shape.last()?);
    let build =
        move |cx: &Context| Linear::builder(w.view()?).bias(bias.view()?).activation(activation).build(cx);
    let shape = or_any(choices, build(&Context::new()).and_then(|linear| linear.output_shape(&x.shape)));
    call(choices, &shape, depth, move |cx, y| build(cx)?.run(cx, x.view()?, y))
}

fn pool<T: Float>(choices: &mut Choices<'_>) -> Option<Call<T>> {
    let (dims, layout, window) = (choices.sizes(), choices.layout(), choices.window());
    let (builder, taps) = match choices.byte() % 6 {
        0 | 1 => (Pool2d::max(window), product(&window)),
        2 | 3 => (Pool2d::average(window), product(&window)),
        4 => (Pool2d::global_max(), usize::MAX),
        _ => (Pool2d::global_average(), usize::MAX),
    };
    let builder = builder.stride(choices.steps()).dilation(choices.steps()).padding(choices.padding());
    let builder = builder.ceil_mode(choices.flag()).count_padding(choices.flag());
    let pool = builder.layout(layout).activation(choices.activation()).build().ok()?;
    let x = images::<T>(choices, layout, dims);
    let pixels = product(x.shape.get(if layout == Layout::Nhwc { 1..3 } else { 2..4 }).unwrap_or(&[]));
    let shape = or_any(choices, pool.output_shape(&x.shape));
    call(choices, &shape, taps.min(pixels), move |cx, y| pool.run(cx, x.view()?, y))
}

fn table<T: Float>(choices: &mut Choices<'_>) -> Option<Call<T>> {
    let [batch, channels, height, width] = choices.sizes();
    let table = if choices.flag() {
        let builder = Table::window(choices.window()).stride(choices.steps()).dilation(choices.steps());
        builder.padding(choices.padding()).ceil_mode(choices.flag()).build([height, width])
    } else {
        let [taps, step] = choices.sizes();
        let entries: Vec<_> = (0..choices.byte()).map(|_| choices.size().checked_sub(1)).collect();
        Table::with_step(height.wrapping_mul(width), taps, step, &entries)
    };
    let table = table.ok().filter(|table| table.output_rows() <= LONGEST)?;
    choices.has_large_tensor |= table.taps() > LONGEST;
    let (taps, [rows, columns]) = (table.taps(), table.output_size());
    let [input, output] = match choices.flag() {
        true => [vec![batch, height, width, channels], vec![batch, rows, columns, channels]],
        false => [vec![table.input_rows(), channels], vec![table.output_rows(), channels]],
    };
    let (x, w) = (Buffer::<T>::new(choices, &input), weights::<T>(choices, &[channels, taps])?);
    let (bias, activation) = (Buffer::<f32>::finite(choices, &[channels]), choices.activation());
    let multipliers = if choices.flag() { table.mean_multipliers() } else { vec![0.5; choices.size() % 8] };
    let kind = choices.byte() % 3;
    call(choices, &output, taps, move |cx, y| match kind {
        0 => indirect::max_pool(cx, &table, x.view()?, y, activation),
        1 => indirect::average_pool(cx, &table, &multipliers, x.view()?, y, activation),
        _ => {
            let weights = DepthwiseWeights::with_bias(w.view()?, bias.view()?)?;
            indirect::depthwise(cx, &table, &weights, x.view()?, y, activation)
        }
    })
}

fn elementwise<T: Float>(choices: &mut Choices<'_>) -> Option<Call<T>> {
    let shape = choices.shape();
    let [a, b, c] = [(); 3].map(|()| {
        let repeated = if choices.flag() { choices.byte() } else { 0 };
        let lens =
            shape.iter().enumerate().map(|(axis, &len)| if repeated >> axis & 1 == 1 { 1 } else { len });
        Buffer::<T>::new(choices, &lens.skip(repeated.trailing_ones() as usize).collect::<Vec<_>>())
    });
    let (kind, unary, binary, then) =
        (choices.byte() % 8, choices.unary_op(), choices.binary_op(), choices.activation());
    let (halves, value) = (Buffer::<f16>::new(choices, &shape), T::from_f32(choices.number()));
    call(choices, &shape, 1, move |cx, y| match kind {
        0 => ops::unary(cx, unary, a.view()?, y),
        1 => ops::unary_in_place(cx, unary, y),
        2 => ops::binary(cx, binary, a.view()?, b.view()?, y, then),
        3 => ops::binary_in_place(cx, binary, y, b.view()?, then),
        4 => ops::mul_add(cx, a.view()?, b.view()?, c.view()?, y),
        5 => ops::mul_add_in_place(cx, y, b.view()?, c.view()?),
        6 => ops::convert(cx, halves.view()?, y),
        _ => ops::fill(cx, value, y),
    })
}

fn softmax<T: Float>(choices: &mut Choices<'_>) -> Option<Call<T>> {
    let (shape, axis) = (choices.shape(), choices.size().wrapping_sub(1));
    let x = choices.flag().then(|| Buffer::<T>::new(choices, &shape));
    call(choices, &shape, 1, move |cx, y| match &x {
        Some(x) => ops::softmax(cx, x.view()?, y, axis),
        None => ops::softmax_in_place(cx, y, axis),
    })
}

fn convert_layout<T: Float>(choices: &mut Choices<'_>) -> Option<Call<T>> {
    let (dims, from, to) = (choices.sizes(), choices.layout(), choices.layout());
    let (x, shape) = (images::<T>(choices, from, dims), or_any(choices, to.shape(dims)));
    let channels = if choices.rarely() { choices.size() } else { dims[1] };
    call(choices, &shape, 1, move |cx, y| ops::convert_layout(cx, x.view()?, from, y, to, channels))
}

/// Permutes, narrows and reshapes a view, reads what is left, and copies between its halves.
fn views<T: Float>(choices: &mut Choices<'_>) -> Option<Call<T>> {
    let (shape, other) = (choices.shape(), choices.shape());
    let mut axes: Vec<_> = if choices.rarely() { choices.shape() } else { (0..shape.len()).collect() };
    fastrand::Rng::with_seed(choices.byte().into()).shuffle(&mut axes);
    let ([axis, start, end], x) =
        (choices.sizes().map(|size| size.wrapping_sub(1)), Buffer::<T>::new(choices, &shape));
    if let Ok(whole) = x.view() {
        let permuted = whole.permute(&axes).unwrap_or(whole);
        let narrowed = permuted.narrow(axis, start..end).unwrap_or(permuted);
        let view = narrowed.reshape(&other).unwrap_or(narrowed);
        std::hint::black_box((view.get(&other), format!("{view:?}"), Shape::broadcast(&shape, &other).ok()));
        if !(LONGEST..1 << 25).contains(&product(view.shape())) {
            std::hint::black_box(
                view.to_vec().and_then(|data| Tensor::from_slice(&data, &other)?.resize(&shape)).ok(),
            );
        }
    }
    call(choices, &shape, 1, move |cx, y| {
        let (front, back) = y.permute(&axes)?.split_at_mut(axis, start)?;
        ops::convert(cx, &front, back.narrow(axis, 0..start)?)
    })
}

/// Takes slices and no context, so it leaves nothing to compare.
fn batch_norm<T>(choices: &mut Choices<'_>) -> Option<Call<T>> {
    let channels = choices.size() % 64;
    let [mut weights, mut bias, scale, shift, mean, variance] = [9, 1, 1, 1, 1, 1].map(|factor| {
        let len = if choices.rarely() { choices.size() % 64 } else { factor * channels };
        vec![choices.number(); len]
    });
    let norm = BatchNorm::new(&scale, &shift, &mean, &variance, choices.number());
    std::hint::black_box(ops::fold_batch_norm(&mut weights, &mut bias, norm).ok());
    None
}
