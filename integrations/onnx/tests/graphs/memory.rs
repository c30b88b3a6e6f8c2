//! What a runner keeps between its runs: its buffers, and the places of concatenated parts.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use kernlet_onnx::kernlet::{Context, Tensor};
use kernlet_onnx::{Model, Outputs, Runner};

use crate::builder::{Builder, F32, int, ints, port};

/// Counts each thread's blocks of a page or more.
struct Counting;

thread_local! {
    static LARGE_BLOCKS: Cell<usize> = const { Cell::new(0) };
    static LARGE_BYTES: Cell<isize> = const { Cell::new(0) };
}

fn count(layout: Layout, sign: isize) {
    if layout.size() >= 4096 {
        LARGE_BLOCKS.set(LARGE_BLOCKS.get() + usize::from(sign > 0));
        LARGE_BYTES.set(LARGE_BYTES.get().wrapping_add(sign * layout.size() as isize));
    }
}

// SAFETY: every call goes on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout, 1);
        // SAFETY: `GlobalAlloc` forbids our caller a layout of size zero, which is all that `System` asks.
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        count(layout, 1);
        // SAFETY: as in `alloc`, the layout's size is not zero.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        count(layout, -1);
        // SAFETY: our caller had the block from `alloc` or `alloc_zeroed` with this layout, so `System` made it.
        unsafe { System.dealloc(block, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// A graph with the input `x`, which has 16 channels of any size.
fn on_images() -> Builder {
    let mut graph = Builder::new();
    graph.graph.input.push(port("x", F32, Some(&[1, 16, -1, -1])));
    graph
}

fn image(height: usize, width: usize) -> Tensor {
    Tensor::from_fn(&[1, 16, height, width], |index| (index % 251) as f32 / 100.0 - 1.0).unwrap()
}

fn run(runner: &mut Runner, x: &Tensor) -> Outputs {
    runner.run([("x", x)]).unwrap()
}

/// Holds the input and two tensors of its size at once, and gives a sixteenth of one.
fn funnel() -> Vec<u8> {
    let mut graph = on_images();
    let (a, b, weights) =
        (graph.node("Abs", &["x"]), graph.node("Neg", &["x"]), graph.weights(&[1, 16, 1, 1]));
    let largest = graph.node("Max", &[&a, &b, "x"]);
    let y = graph.node("Conv", &[&largest, &weights]);
    graph.to_bytes(&[&y])
}

#[test]
fn a_repeated_run_allocates_no_large_block() {
    let (mut runner, x) = (Model::from_bytes(funnel()).unwrap().runner(Context::new()), image(64, 64));
    let mut outputs = run(&mut runner, &x);
    let mut before = 0;
    for round in 0..40 {
        // The last outputs live through the run, as in a caller's loop.
        drop(std::mem::replace(&mut outputs, run(&mut runner, &x)));
        before = if round == 0 { LARGE_BLOCKS.get() } else { before };
    }
    assert_eq!(LARGE_BLOCKS.get(), before);
}

#[test]
fn changing_sizes_take_the_memory_of_the_largest() {
    let largest = size_of_val(image(99, 64).as_slice());
    let model = Model::options().memory_limit(largest * 7 / 2).from_bytes(funnel()).unwrap();
    let (mut runner, mut rng) = (model.runner(Context::new()), fastrand::Rng::with_seed(1));
    for height in (1..100).chain((0..60).map(|_| rng.usize(..100))).filter(|&height| height > 0) {
        assert_eq!(run(&mut runner, &image(height, 64))[0].shape(), [1, 1, height, 64]);
    }
}

#[cfg(not(target_family = "wasm"))]
#[test]
fn the_memory_of_an_earlier_run_does_not_fail_a_later_one() {
    // Only the second run has a large output, which needs a block of its own to become contiguous.
    let mut graph = on_images();
    graph.graph.input.push(port("y", F32, Some(&[1, 16, -1, -1])));
    let (mean, turned) = (graph.node("GlobalAveragePool", &["x"]), graph.node("Transpose", &["y"]));
    let [tiny, half, large] = [1, 45, 90].map(|height| image(height, 64));
    let limit = size_of_val(large.as_slice()) * 11 / 10;
    let model = Model::options().memory_limit(limit).from_bytes(graph.to_bytes(&[&mean, &turned])).unwrap();
    let mut runner = model.runner(Context::new());
    for (x, y) in [(&large, &tiny), (&tiny, &half)] {
        assert_eq!(runner.profile([("x", x), ("y", y)]).unwrap().1.len(), 2);
    }
}

#[test]
fn one_large_input_is_not_paid_for_ever_after() {
    let mut runner = Model::from_bytes(funnel()).unwrap().runner(Context::new());
    let (small, start) = (image(16, 16), LARGE_BYTES.get());
    let kept = run(&mut runner, &image(400, 400));
    let after_large = LARGE_BYTES.get() - start;
    (0..40).for_each(|_| drop(run(&mut runner, &small)));
    assert!(LARGE_BYTES.get() - start < after_large / 2);
    drop(runner);
    assert!(LARGE_BYTES.get() - start < 2 * size_of_val(kept[0].as_slice::<f32>().unwrap()) as isize);
}

/// Runs on changing sizes, and requires the bits that a new runner gives.
#[track_caller]
fn assert_history_is_forgotten(model: &Model) {
    let mut runner = model.runner(Context::new());
    let sizes = [[20, 20], [20, 20], [20, 20], [10, 40], [10, 40], [30, 20], [1, 1], [30, 20], [30, 20]];
    let runs = sizes.map(|[height, width]| (run(&mut runner, &image(height, width)), image(height, width)));
    for (outputs, x) in runs {
        for (got, expected) in outputs.iter().zip(run(&mut model.runner(Context::new()), &x).iter()) {
            assert_eq!(got.shape(), expected.shape());
            assert!(got.as_slice::<f32>().unwrap() == expected.as_slice::<f32>().unwrap());
        }
    }
}

#[test]
fn parts_are_written_in_place_whatever_ran_before() {
    for axis in 0..4 {
        let mut graph = on_images();
        let weights = graph.weights(&[16, 16, 1, 1]);
        let a = graph.node("Conv", &["x", &weights]);
        let b = graph.node_with("MaxPool", &[&a], [ints("kernel_shape", &[3, 3]), ints("pads", &[1; 4])]);
        let (c, d) = (graph.node("Abs", &[&b]), graph.node("Neg", &["x"]));
        let whole = graph.node_with("Concat", &[&a, &b, "x", &c, &a, &d], [int("axis", axis)]);
        let other = graph.node_with("Concat", &[&c, &b], [int("axis", axis)]);
        // These would overwrite a part and the whole, if either thought itself alone.
        let (after, twice) = (graph.node("Exp", &[&b]), graph.node("Neg", &[&whole]));
        assert_history_is_forgotten(&graph.load(&[&after, &twice, &other, &c]).unwrap());
    }
}

#[test]
fn a_part_may_keep_its_size_while_another_changes() {
    let mut graph = on_images();
    let (rows, columns) = (graph.list(&[1, 16, -1, 1]), graph.list(&[1, 16, 1, -1]));
    let (flat, tall) = (graph.node("Reshape", &["x", &columns]), graph.node("Reshape", &["x", &rows]));
    let [start, end, axis] = [0, 100, 3].map(|number| graph.list(&[number]));
    let fixed = graph.node("Slice", &[&flat, &start, &end, &axis]);
    let (a, b) = (graph.node("Abs", &[&fixed]), graph.node("Neg", &[&flat]));
    let whole = graph.node_with("Concat", &[&a, &b], [int("axis", 3)]);
    assert_history_is_forgotten(&graph.load(&[&whole, &tall]).unwrap());
}

#[test]
fn a_concatenation_in_place_needs_no_memory_for_its_parts() {
    let mut graph = on_images();
    let (a, b) = (graph.node("Abs", &["x"]), graph.node("Neg", &["x"]));
    let whole = graph.node_with("Concat", &[&a, &b], [int("axis", 1)]);
    let (mut runner, x) = (graph.load(&[&whole, &b, "x"]).unwrap().runner(Context::new()), image(32, 32));
    let is_shared = |outputs: Outputs| {
        let [whole, b] = [0, 1].map(|index| outputs[index].as_slice::<f32>().unwrap());
        std::ptr::eq(&whole[b.len()..], b)
    };
    assert_eq!([0; 3].map(|_| is_shared(run(&mut runner, &x))), [false, true, true]);
}
