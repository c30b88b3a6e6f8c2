//! The plans of the sliding windows compute any pair of types, and refuse tasks that they were not made for.

use std::panic::{AssertUnwindSafe, catch_unwind};

use half::{bf16, f16};
use kernlet_kernels::base::Arrangement::{self, Interleaved, Planar, Quads};
use kernlet_kernels::base::{Activation, Addend, Axis, CACHE_LINE, Float, Image, ImageMut, Scratch, Window};
use kernlet_kernels::simd::Target;
use kernlet_kernels::sliding::{
    ChannelwiseCall, DepthwiseFilter, DepthwisePlan, Entries, IndirectFormula, IndirectPlan, PoolPlan,
    Pooling,
};
use kernlet_kernels::stage::ChannelwiseTask;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    /// With weights of one, so a sum.
    Depthwise,
    MaxPool,
    IndirectMax,
}

const KINDS: [Kind; 3] = [Kind::Depthwise, Kind::MaxPool, Kind::IndirectMax];

/// A window that is padded by half its size.
fn window(size: [usize; 2], stride: usize) -> Window {
    let [y, x] = size.map(|size| Axis { size, stride, dilation: 1, start: -(size as isize / 2) });
    Window { y: if size[0] == 1 { Axis::POINT } else { y }, x }
}

/// The input pixel under each tap of an output pixel.
fn taps(window: Window, input: [usize; 3], [y, x]: [usize; 2]) -> impl Iterator<Item = Option<[usize; 2]>> {
    (0..window.taps()).map(move |tap| {
        let at = [window.y.position(y, tap / window.x.size), window.x.position(x, tap % window.x.size)];
        let at = at.map(|position| position as usize);
        (at[0] < input[0] && at[1] < input[1]).then_some(at)
    })
}

fn pixels([height, width, _]: [usize; 3]) -> impl Iterator<Item = [usize; 2]> {
    (0..height * width).map(move |pixel| [pixel / width, pixel % width])
}

/// The place of an element in a dense image.
fn place(
    layout: Arrangement,
    [height, width, channels]: [usize; 3],
    [y, x]: [usize; 2],
    channel: usize,
) -> usize {
    let unit = if layout == Interleaved { channels } else { layout.unit() };
    ((channel / unit * height + y) * width + x) * unit + channel % unit
}

/// Makes a plan for `call`, and gives it `task`.
fn run(kind: Kind, target: Target, call: &ChannelwiseCall<'_>, task: ChannelwiseTask<'_>) {
    let with_scratch = |bytes: usize, run: Box<dyn FnOnce(Scratch<'_>) + '_>| {
        let mut memory = vec![0u8; bytes + CACHE_LINE];
        let start = memory.as_ptr().align_offset(CACHE_LINE);
        run(Scratch::new(&mut memory[start..][..bytes]));
    };
    let [input, output] = call.images.map(|image| image.size());
    match kind {
        Kind::Depthwise => {
            let filter = DepthwiseFilter { channels: output[2], multiplier: 1, taps: call.window.taps() };
            let mut packed = vec![0.0; filter.packed_len()];
            filter.pack(&vec![1.0; filter.channels * filter.taps], &vec![0.0; filter.channels], &mut packed);
            let plan = DepthwisePlan::new(target, &filter, &packed, call);
            with_scratch(plan.scratch_bytes(), Box::new(|scratch| plan.run(task, None, scratch)));
        }
        Kind::MaxPool => {
            let plan = PoolPlan::new(target, Pooling::Max, call);
            with_scratch(plan.scratch_bytes(), Box::new(|scratch| plan.run(task, scratch)));
        }
        Kind::IndirectMax => {
            let rows = pixels(output).flat_map(|pixel| taps(call.window, input, pixel));
            let rows: Vec<_> =
                rows.map(|tap| tap.map_or(u32::MAX, |[y, x]| (y * input[1] + x) as u32)).collect();
            let entries = Entries { rows: &rows, taps: call.window.taps(), step: call.window.taps() };
            let plan =
                IndirectPlan::new(target, entries, IndirectFormula::Max, call.images, call.fusion.activation);
            with_scratch(plan.scratch_bytes(), Box::new(|scratch| plan.run(task, scratch)));
        }
    }
}

/// Computes small whole numbers, which every type holds, from `A` to `B`. The output is cut into two
/// tasks, the second one pixel wide, and as much memory again follows it.
fn check_types<A: Float, B: Float>(layout: Arrangement, window: Window, input: [usize; 3]) {
    let size = [input[0].div_ceil(window.y.stride), input[1].div_ceil(window.x.stride), input[2]];
    let mut rng = fastrand::Rng::with_seed(1);
    let mut values: Vec<_> = (0..input.iter().product()).map(|_| A::narrow(rng.i8(-5..=5).into())).collect();
    let len: usize = size.iter().product();
    for kind in KINDS {
        let mut expected = vec![300.0; 2 * len];
        for (pixel, channel) in
            pixels(size).flat_map(|pixel| (0..size[2]).map(move |channel| (pixel, channel)))
        {
            let taps = taps(window, input, pixel)
                .flatten()
                .map(|at| values[place(layout, input, at, channel)].widen());
            expected[place(layout, size, pixel, channel)] =
                if kind == Kind::Depthwise { taps.sum() } else { taps.fold(f32::NEG_INFINITY, f32::max) };
        }
        let input = ImageMut::dense(&mut values, input, layout).into_shared();
        for target in Target::available() {
            let (mut results, mut model) = (vec![B::narrow(300.0); 2 * len], vec![B::narrow(0.0); len]);
            let images = [input, ImageMut::dense(&mut model, size, layout).into_shared()];
            let call = ChannelwiseCall {
                window,
                layout,
                images,
                has_addend: false,
                fusion: Activation::NONE.into(),
            };
            for columns in [0..size[1] - 1, size[1] - 1..size[1]] {
                let origin = [0, columns.start, 0];
                let output = ImageMut::dense(&mut results, size, layout).crop(0..size[0], columns);
                run(kind, target, &call, ChannelwiseTask { input, addend: Addend::None, output, origin });
            }
            let results: Vec<_> = results.into_iter().map(B::widen).collect();
            assert!(results == expected, "{kind:?} on {target:?}: {call:?}");
        }
    }
}

#[test]
fn any_pair_of_types_is_computed_within_the_output() {
    let windows = [([3, 3], 1), ([3, 3], 2), ([5, 5], 1), ([5, 5], 2), ([7, 7], 1), ([1, 3], 1), ([1, 3], 3)];
    for layout in [Interleaved, Planar, Quads] {
        for window in windows.map(|(size, stride)| window(size, stride)) {
            for input in [[5, 37, 4], [5, 4, 4], [5, 7, 68], [1, 1, 20]] {
                check_types::<f32, f16>(layout, window, input);
                check_types::<f16, f32>(layout, window, input);
                check_types::<f16, bf16>(layout, window, input);
                check_types::<bf16, bf16>(layout, window, input);
            }
        }
    }
}

fn zeros<T: Float>(size: [usize; 3], layout: Arrangement) -> ImageMut<'static> {
    ImageMut::dense(vec![T::narrow(0.0); ImageMut::dense_len(size, layout)].leak(), size, layout)
}

#[track_caller]
fn assert_refused(cause: &str, call: impl FnOnce()) {
    let panic = catch_unwind(AssertUnwindSafe(call)).expect_err("the call was accepted");
    let message =
        panic.downcast_ref::<&str>().copied().or(panic.downcast_ref::<String>().map(String::as_str));
    assert!(message.is_some_and(|message| message.contains(cause)), "{message:?}");
}

#[test]
fn a_task_unlike_its_plan_is_refused() {
    let target = Target::available().next().unwrap();
    for (kind, layout) in
        KINDS.into_iter().flat_map(|kind| [Interleaved, Planar, Quads].map(|layout| (kind, layout)))
    {
        let (size, other_layout) = ([4, 20, 32], if layout == Planar { Interleaved } else { Planar });
        let whole = Window { y: Axis { size: 4, ..Axis::POINT }, x: Axis { size: 20, ..Axis::POINT } };
        for (window, outputs) in [(window([3, 3], 1), size), (whole, [1, 1, 32])] {
            let (input, output) =
                (zeros::<f32>(size, layout).into_shared(), || zeros::<f32>(outputs, layout));
            let images = [input, output().into_shared()];
            let call = ChannelwiseCall {
                window,
                layout,
                images,
                has_addend: false,
                fusion: Activation::NONE.into(),
            };
            let give = |input: Image<'_>, addend, output: ImageMut<'_>, origin| {
                run(kind, target, &call, ChannelwiseTask { input, addend, output, origin });
            };
            give(input, Addend::None, output(), [0; 3]);
            for input in [
                zeros::<f16>(size, layout),
                zeros::<f32>(size, other_layout),
                zeros::<f32>([3, 20, 32], layout),
            ] {
                assert_refused("images are unlike", || give(input.view(), Addend::None, output(), [0; 3]));
            }
            for output in [zeros::<f16>(outputs, layout), zeros::<f32>(outputs, other_layout)] {
                assert_refused("images are unlike", || give(input, Addend::None, output, [0; 3]));
            }
            for (channels, origin) in
                [(0..32, [1, 0, 0]), (0..32, [0, 0, 64]), (0..3, [0; 3]), (0..16, [0, 0, 2])]
            {
                assert_refused("no block", || give(input, Addend::None, output().select(channels), origin));
            }
            assert_refused("addend", || give(input, Addend::Output, output(), [0; 3]));
        }
    }
}

#[test]
fn a_window_out_of_range_is_refused() {
    let images = [zeros::<f32>([2, 2, 4], Planar).into_shared(); 2];
    for x in [
        Axis { size: 0, ..Axis::POINT },
        Axis { stride: 0, ..Axis::POINT },
        Axis { stride: usize::MAX, ..Axis::POINT },
        Axis { size: 3, dilation: Axis::LIMIT, ..Axis::POINT },
        Axis { start: isize::MIN, ..Axis::POINT },
    ] {
        let (window, fusion) = (Window { y: Axis::POINT, x }, Activation::NONE.into());
        let call = ChannelwiseCall { window, layout: Planar, images, has_addend: false, fusion };
        let filter = DepthwiseFilter { channels: 4, multiplier: 1, taps: x.size };
        let packed = vec![0.0; filter.packed_len()];
        assert_refused("out of range", || _ = PoolPlan::new(Target::SCALAR, Pooling::Max, &call));
        assert_refused("out of range", || _ = DepthwisePlan::new(Target::SCALAR, &filter, &packed, &call));
    }
}

#[test]
fn a_count_of_taps_saturates() {
    let axis = Axis { size: 1 << (usize::BITS / 2), ..Axis::POINT };
    assert_eq!(Window { y: axis, x: axis }.taps(), usize::MAX);
}
