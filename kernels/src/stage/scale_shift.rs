//! `activation(x) * scale + shift`, in place, on sums of `f32` that are still in cache.

use crate::base::Arrangement::{Interleaved, Planar, Quads};
use crate::base::{Activation, DType, Grid, ImageMut, ScaleShift};
use crate::elementwise::{Function, Operator, activate};
use crate::simd::Target;

/// Activates `image`, and then scales and shifts its channels if there are `values`. With any, it panics
/// unless they suit the image, and that is of `f32`.
#[inline]
pub(crate) fn finish(
    target: Target,
    activation: Activation,
    values: Option<ScaleShift<'_>>,
    image: ImageMut<'_>,
) {
    match values {
        None => activate(target, activation, image),
        Some(values) => on_image(target, activation, values, image),
    }
}

fn on_image(target: Target, activation: Activation, values: ScaleShift<'_>, image: ImageMut<'_>) {
    assert!(image.dtype() == DType::F32 && values.suits(image.channels()));
    let mut image = if image.can_flatten() { image.flatten() } else { image };
    let ([height, width, channels], strides) = (image.size(), image.strides());
    let is_even = image.is(Interleaved) || strides.quad == strides.lane.wrapping_mul(4);
    if !is_even && !image.is(Quads) {
        // Whole quads lie in long runs, which a last, partial quad must not spoil.
        let whole = if image.view().select(0..channels / 4 * 4).is(Quads) { channels / 4 * 4 } else { 0 };
        for part in
            (whole..channels).map(|channel| channel..channel + 1).chain((whole > 0).then_some(0..whole))
        {
            on_image(target, activation, values.select(part.clone()), image.reborrow().select(part));
        }
        return;
    }
    if values.is_uniform() && height == 1 && (image.is(Planar) || channels > 1) {
        // Channels that share their values need no rows of their own.
        return image.for_each_rows(|mut rows| {
            let size = [1, rows.count(), rows.row_len()];
            // SAFETY: the grid is `rows`, which are borrowed exclusively, and there is one value.
            unsafe { on_grid(target, activation, size, rows.grid(), (values, [0; 3])) }
        });
    }
    let step = isize::from(!values.is_uniform());
    let mut run = |size, strides, steps, row: usize| {
        let grid = Grid { first: image.address_mut::<f32>(row, 0, 0).cast(), dtype: DType::F32, strides };
        // SAFETY: each call below names elements of `image`, and steps through the values with its channels.
        unsafe { on_grid(target, activation, size, grid, (values, steps)) }
    };
    if !is_even && values.is_uniform() {
        run([height, channels / 4, 4 * width], [strides.row, strides.quad, 1], [0; 3], 0);
    } else if !is_even {
        (0..height).for_each(|row| run([channels / 4, width, 4], [strides.quad, 4, 1], [4, 0, 1], row));
    } else if strides.column == 1 || channels == 1 {
        run([height, channels, width], [strides.row, strides.lane, strides.column], [0, step, 0], 0);
    } else {
        run([height, width, channels], [strides.row, strides.column, strides.lane], [0, 0, step], 0);
    }
}

/// # Safety
/// `sums` is writable for `size` and meets no element twice, and `steps` stay within the values.
unsafe fn on_grid(
    target: Target,
    activation: Activation,
    size: [usize; 3],
    sums: Grid,
    (values, steps): (ScaleShift<'_>, [isize; 3]),
) {
    let last: usize = (0..3).map(|axis| size[axis].saturating_sub(1) * steps[axis] as usize).sum();
    debug_assert!(size.contains(&0) || last < values.scale().len());
    let [scale, shift] = [values.scale(), values.shift()].map(|values| Grid {
        first: values.as_ptr().cast_mut().cast(),
        dtype: DType::F32,
        strides: steps,
    });
    // Hard-swish is so cheap that a second pass would double its time.
    let (first_pass, function) = match activation {
        Activation::HardSwish => (Activation::NONE, Function::HardSwishMulAdd),
        other => (other, Function::MulAdd),
    };
    // SAFETY: both passes work in place on `sums`, and only read the values.
    unsafe {
        if first_pass != Activation::NONE {
            Operator::activating(first_pass).run(target, size, &[sums], &sums);
        }
        Operator::new(function).run(target, size, &[sums, scale, shift], &sums);
    }
}
