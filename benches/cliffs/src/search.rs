//! Random calls, each with its twins.

use fastrand::Rng;

use crate::operand::contiguous_strides;
use crate::pair::Pair;

/// Draws one call, and pairs it with each of its twins.
type Draw = fn(&mut Rng) -> Vec<Pair>;

pub const FAMILIES: [(&str, Draw); 6] = [
    ("dense", dense),
    ("depthwise", depthwise),
    ("pool", pool),
    ("elementwise", elementwise),
    ("softmax", softmax),
    ("copies", copies),
];

/// These keep a call to about a millisecond.
const MAX_ELEMENTS: usize = 1 << 18;
const MAX_DENSE_PRODUCTS: usize = 1 << 25;
const MAX_SLIDING_TAPS: usize = 1 << 22;

/// A number from 1 to `max`, with every order of magnitude equally likely.
fn size(rng: &mut Rng, max: usize) -> usize {
    ((max + 1) as f64).powf(rng.f64()) as usize
}

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

fn join<T: ToString>(numbers: &[T], separator: &str) -> String {
    numbers.iter().map(T::to_string).collect::<Vec<_>>().join(separator)
}

/// The strides of a view of a larger tensor, or of one whose axes are in another order.
fn view(rng: &mut Rng, shape: &[usize]) -> String {
    let (mut whole, axis) = (shape.to_vec(), rng.usize(..shape.len()));
    let mut order: Vec<usize> = (0..shape.len()).collect();
    let mut step = 1;
    match rng.usize(..4) {
        0 => whole[axis] += size(rng, shape[axis]),
        1 => (whole[axis], step) = (2 * shape[axis], 2),
        2 => step = -1,
        _ => rng.shuffle(&mut order),
    }
    let stored = contiguous_strides(&order.iter().map(|&axis| whole[axis]).collect::<Vec<_>>());
    let mut strides = vec![0; shape.len()];
    order.iter().zip(stored).for_each(|(&axis, stride)| strides[axis] = stride);
    strides[axis] *= step;
    join(&strides, ",")
}

/// A batch of images and a window on them.
#[derive(Clone, Copy)]
struct Windowed {
    batch: usize,
    channels: usize,
    /// The input's size, the taps, the stride, the dilation and the padding, down and across.
    axes: [[usize; 5]; 2],
}

impl Windowed {
    /// `taps` bounds the outputs of all channels times the taps of the window.
    fn draw(rng: &mut Rng, channels: usize, taps: usize) -> Self {
        loop {
            let axis = |rng: &mut Rng, len, taps: usize| {
                let (stride, dilation) =
                    (pick(rng, &[1, 1, 1, 1, 2, 2, 3]), pick(rng, &[1, 1, 1, 1, 1, 2, 6]));
                [size(rng, len), taps, stride, dilation, pick(rng, &[0, 1, 1]) * (taps - 1) * dilation / 2]
            };
            let (common, any) =
                (pick(rng, &[1, 2, 3, 3, 3, 5, 7]), [size(rng, 12), size(rng, 12), size(rng, 300)]);
            let axes = match rng.usize(..4) {
                0 => [[1, 1, 1, 1, 0], axis(rng, 8192, any[2])],
                1 => [axis(rng, 256, any[0]), axis(rng, 256, any[1])],
                _ => {
                    let down @ [_, taps, stride, dilation, padding] = axis(rng, 256, common);
                    [down, [size(rng, 256), taps, stride, dilation, padding]]
                }
            };
            let drawn = Self { batch: if rng.bool() { 1 } else { size(rng, 64) }, channels, axes };
            let elements = drawn.batch * channels * axes[0][0] * axes[1][0];
            if elements <= MAX_ELEMENTS && (1..=taps).contains(&drawn.taps()) {
                return drawn;
            }
        }
    }

    fn taps(&self) -> usize {
        let along = |[len, taps, stride, dilation, padding]: [usize; 5]| {
            (len + 2 * padding).saturating_sub((taps - 1) * dilation).div_ceil(stride) * taps
        };
        self.batch * self.channels * along(self.axes[0]) * along(self.axes[1])
    }

    fn call(&self, op: &str, layout: &str) -> String {
        let [x, r, s, d, p] = std::array::from_fn(|at| join(&self.axes.map(|axis| axis[at]), "x"));
        format!("{op} x={}x{}x{x} r={r} s={s} d={d} p={p} layout={layout}", self.batch, self.channels)
    }

    /// The call in one of the layouts comes first in every pair.
    fn twins(&self, rng: &mut Rng, op: &str) -> Vec<Pair> {
        let Self { batch, channels, axes: [down, across] } = *self;
        let (layout, other, shape) = match rng.bool() {
            true => ("nchw", "nhwc", [batch, channels, down[0], across[0]]),
            false => ("nhwc", "nchw", [batch, down[0], across[0], channels]),
        };
        let call = self.call(op, layout);
        let mut pairs = vec![
            Pair::equal(&call, &self.call(op, other)),
            Pair::new(&call, &Self { axes: [across, down], ..*self }.call(op, layout)),
            Pair::varying(&call, &format!("xs={}", view(rng, &shape))),
        ];
        if let ([height, 1, 1, _, 0], 2..) = (down, batch) {
            let rows = Self { batch: 1, channels, axes: [[batch * height, 1, 1, 1, 0], across] };
            pairs.push(Pair::equal(&call, &rows.call(op, layout)));
        }
        pairs
    }
}

fn dense(rng: &mut Rng) -> Vec<Pair> {
    let groups = if rng.usize(..4) == 0 { size(rng, 32) } else { 1 };
    let [inputs, outputs] = [(); 2].map(|()| size(rng, 512 / groups));
    let layer = Windowed::draw(rng, groups * inputs, MAX_DENSE_PRODUCTS / outputs.max(8));
    let op = format!("conv k={} g={groups}", groups * outputs);
    let mut pairs = layer.twins(rng, &format!("{op} direct=true"));
    let call = layer.call(&op, pick(rng, &["nchw", "nhwc"]));
    pairs.extend([format!("{call} hint=true"), call].map(|call| Pair::varying(&call, "direct=true")));
    pairs
}

fn depthwise(rng: &mut Rng) -> Vec<Pair> {
    let (channels, multiplier) = (size(rng, 512), pick(rng, &[1, 1, 1, 1, 2]));
    let op = format!("conv k={} g={channels}", channels * multiplier);
    Windowed::draw(rng, channels, MAX_SLIDING_TAPS).twins(rng, &op)
}

fn pool(rng: &mut Rng) -> Vec<Pair> {
    let (channels, op) = (size(rng, 512), pick(rng, &["maxpool", "avgpool"]));
    Windowed::draw(rng, channels, MAX_SLIDING_TAPS).twins(rng, op)
}

/// Up to four axes, many of them short.
fn shape(rng: &mut Rng) -> Vec<usize> {
    loop {
        let len = |rng: &mut Rng| {
            let max = pick(rng, &[8, 64, MAX_ELEMENTS]);
            size(rng, max)
        };
        let shape: Vec<usize> = (0..rng.usize(1..=4)).map(|_| len(rng)).collect();
        let elements = shape.iter().fold(1, |product: usize, &len| product.saturating_mul(len));
        if (MAX_ELEMENTS / 32..=MAX_ELEMENTS).contains(&elements) {
            return shape;
        }
    }
}

fn typed(rng: &mut Rng, op: &str) -> String {
    format!("{op}{}", pick(rng, &["", "", "", "", " dtype=f16", " dtype=bf16"]))
}

/// A call on contiguous tensors, beside the same with a view as its input and as its output.
fn with_views(rng: &mut Rng, call: &str, shape: &[usize]) -> Vec<Pair> {
    ["xs", "ys"].map(|key| Pair::varying(call, &format!("{key}={}", view(rng, shape)))).into()
}

fn elementwise(rng: &mut Rng) -> Vec<Pair> {
    let (shape, op) = (shape(rng), pick(rng, &["relu", "exp", "add", "add", "add", "muladd"]));
    let call = format!("{} x={}", typed(rng, op), join(&shape, "x"));
    let mut pairs = with_views(rng, &call, &shape);
    if op.ends_with("add") {
        let other: Vec<usize> = shape.iter().map(|&len| pick(rng, &[1, len])).collect();
        pairs.push(Pair::new(&format!("{call} b={}", join(&other, "x")), &call));
    }
    pairs
}

fn softmax(rng: &mut Rng) -> Vec<Pair> {
    let (shape, op) = (shape(rng), typed(rng, "softmax"));
    let call = format!("{op} x={} axis={}", join(&shape, "x"), rng.usize(..shape.len()));
    let long_rows = format!("{op} x={}x512 axis=1", shape.iter().product::<usize>().div_ceil(512));
    let mut pairs = with_views(rng, &call, &shape);
    pairs.push(Pair::new(&call, &long_rows));
    pairs
}

fn copies(rng: &mut Rng) -> Vec<Pair> {
    let (shape, op) = (shape(rng), typed(rng, "copy"));
    with_views(rng, &format!("{op} x={}", join(&shape, "x")), &shape)
}
