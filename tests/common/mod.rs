//! What the integration tests share.
#![allow(dead_code, reason = "each test binary uses a part")]

pub mod bounds;
pub mod functions;
pub mod host;
pub mod samples;

use kernlet::{Context, Float, Layout, Target, Tensor};

pub const LAYOUTS: [Layout; 3] = [Layout::Nchw, Layout::Nhwc, Layout::Nchw4];

/// Half the limit of a tensor's elements, whatever the width of a pointer.
pub const HUGE: usize = 1 << (usize::BITS - 4);
/// A length that leaves room for a few short axes beside it, and whose square overflows.
pub const LONG: usize = HUGE / 32;

/// A context for each target that this machine and this build have.
pub fn every_context() -> impl Iterator<Item = Context> {
    Target::available().map(|target| Context::new().with_target(target).unwrap())
}

/// [`every_context`], but only the best under scripts/test-targets, which has a run for each target.
pub fn contexts() -> impl Iterator<Item = Context> {
    every_context().take(if host::var("KERNLET_EXPECTED_TARGET").is_some() { 1 } else { usize::MAX })
}

/// The best target, or the one that `KERNLET_TARGET` names.
pub fn chosen_context() -> Context {
    let target = host::var("KERNLET_TARGET").map_or(Target::best(), |name| name.parse().unwrap());
    Context::new().with_target(target).unwrap()
}

/// Whether `a * b + c` rounds once. Targets that are alike in this give equal values.
pub fn fuses(target: Target) -> bool {
    !matches!(target, Target::Scalar | Target::Simd128)
}

/// `cx` with `count` threads, except in WebAssembly, which can start none.
pub fn threaded(cx: Context, count: usize) -> Context {
    if cfg!(target_family = "wasm") { cx } else { cx.with_threads(count).unwrap() }
}

/// Values drawn evenly from [-1, 1) and rounded to `T`.
pub fn random<T: Float>(rng: &mut fastrand::Rng, len: usize) -> Vec<T> {
    (0..len).map(|_| T::from_f32(rng.f32() * 2.0 - 1.0)).collect()
}

pub fn widen<T: Float>(values: &[T]) -> Vec<f32> {
    values.iter().map(|value| value.to_f32()).collect()
}

/// The place in a contiguous tensor of `layout` of each element of `dims`, taken in NCHW order.
pub fn places(layout: Layout, [batch, channels, height, width]: [usize; 4]) -> impl Iterator<Item = usize> {
    let plane = height * width;
    (0..batch * channels * plane).map(move |index| {
        let (image, channel, pixel) = (index / plane / channels, index / plane % channels, index % plane);
        match layout {
            Layout::Nhwc => (image * plane + pixel) * channels + channel,
            Layout::Nchw4 => ((image * channels.div_ceil(4) + channel / 4) * plane + pixel) * 4 + channel % 4,
            _ => index,
        }
    })
}

/// A tensor full of NaN, which shows any element that an operator leaves out or should not read.
pub fn poisoned<T: Float>(shape: &[usize]) -> Tensor<T> {
    let mut tensor = Tensor::zeros(shape).unwrap();
    tensor.as_mut_slice().fill(T::from_f32(f32::NAN));
    tensor
}

/// The real channels of contiguous images in NCHW order, found without the library's help.
pub fn to_nchw<T: Float>(values: &[T], layout: Layout, dims: [usize; 4]) -> Vec<T> {
    places(layout, dims).map(|place| values[place]).collect()
}
