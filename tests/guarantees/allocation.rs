//! A warmed-up call allocates nothing, and memory that cannot be had is an error.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Barrier};

use kernlet::half::bf16;
use kernlet::ops::Linear;
use kernlet::{Context, ErrorKind, Executor, Tensor, ThreadPool};

use crate::memory::Placement;
use crate::trial::{Arenas, Trial};

/// The system's allocator, which each thread can have count or refuse its own requests.
struct Watched;

#[global_allocator]
static ALLOCATOR: Watched = Watched;

thread_local! {
    static COUNTER: Cell<Option<&'static AtomicUsize>> = const { Cell::new(None) };
    /// The sum of all requests.
    static BYTES: Cell<usize> = const { Cell::new(0) };
    /// How many more large requests succeed.
    static GRANTS: Cell<usize> = const { Cell::new(usize::MAX) };
}

/// Smaller requests always succeed: an error needs room for its message.
const LARGE: usize = 1024;

impl Watched {
    fn grants(layout: Layout) -> bool {
        COUNTER.get().map(|counter| counter.fetch_add(1, SeqCst));
        BYTES.set(BYTES.get().wrapping_add(layout.size()));
        // A failing test needs memory for its backtrace.
        layout.size() < LARGE
            || std::thread::panicking()
            || GRANTS.replace(GRANTS.get().saturating_sub(1)) > 0
    }
}

// SAFETY: every request goes to the system's allocator, or fails.
unsafe impl GlobalAlloc for Watched {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the layout is the caller's, which is not empty.
        if Self::grants(layout) { unsafe { System.alloc(layout) } } else { std::ptr::null_mut() }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the layout is the caller's, which is not empty.
        if Self::grants(layout) { unsafe { System.alloc_zeroed(layout) } } else { std::ptr::null_mut() }
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: the memory came from the system's allocator, with this layout.
        unsafe { System.dealloc(memory, layout) }
    }
}

/// Runs a test's own preparation, which cannot do without its memory.
pub fn never_refused<T>(prepare: impl FnOnce() -> T) -> T {
    let grants = GRANTS.replace(usize::MAX);
    let prepared = prepare();
    GRANTS.set(grants);
    prepared
}

/// Requires that the second call adds nothing to `counter`, nor does the first with reserved scratch.
fn check_warm(
    arenas: &mut Arenas,
    cx: &mut Context,
    trial: &Trial,
    placement: Placement,
    counter: &AtomicUsize,
) {
    trial.stage(arenas, placement, |inputs, output| {
        let before_building = counter.load(SeqCst);
        let call = trial.operator.build(cx, inputs).unwrap();
        assert!(counter.load(SeqCst) > before_building, "the allocator is not counting");
        let mut allocations = |cx: &mut Context| {
            let before = counter.load(SeqCst);
            call(cx, inputs, output).unwrap();
            counter.load(SeqCst) - before
        };
        cx.release_scratch();
        allocations(cx);
        assert_eq!(allocations(cx), 0, "when warm: {cx:?} {placement:?} {trial:?}");
        let bytes = cx.scratch_bytes();
        cx.release_scratch();
        cx.reserve_scratch(bytes).unwrap();
        assert_eq!(allocations(cx), 0, "with reserved scratch: {cx:?} {placement:?} {trial:?}");
    });
}

#[test]
fn a_warm_call_allocates_nothing() {
    static COUNT: AtomicUsize = AtomicUsize::new(0);
    COUNTER.set(Some(&COUNT));
    let mut arenas = Arenas::new();
    for (index, trial) in Trial::drawn(1, 20).enumerate() {
        let placement = if index % 3 == 0 { Placement::Strided(index as u64) } else { Placement::PLAIN };
        trial.contexts().for_each(|mut cx| check_warm(&mut arenas, &mut cx, &trial, placement, &COUNT));
    }
}

#[test]
fn a_warm_call_allocates_nothing_on_any_thread() {
    static COUNT: AtomicUsize = AtomicUsize::new(0);
    let pool = Arc::new(ThreadPool::new(3).unwrap());
    // The barrier keeps one thread from making all three calls.
    let barrier = Barrier::new(3);
    pool.run(3, &|_| {
        COUNTER.set(Some(&COUNT));
        barrier.wait();
    });
    let (mut arenas, mut cx) = (Arenas::new(), Context::new().with_executor(pool));
    Trial::large().for_each(|trial| check_warm(&mut arenas, &mut cx, &trial, Placement::PLAIN, &COUNT));
}

#[test]
fn each_refused_allocation_is_an_error_that_leaves_the_output() {
    let (mut arenas, mut refusals) = (Arenas::new(), 0);
    for trial in Trial::drawn(2, 30) {
        for grants in 0.. {
            let (mut cx, mut outcome) = (Context::new(), Ok(()));
            let output = trial.stage(&mut arenas, Placement::Strided(refusals), |inputs, output| {
                GRANTS.set(grants);
                outcome = trial.operator.build(&cx, inputs).and_then(|call| call(&mut cx, inputs, output));
                GRANTS.set(usize::MAX);
            });
            let Err(error) = outcome else { break };
            assert_eq!(error.kind(), ErrorKind::Resources, "{error}: {trial:?}");
            trial.assert_equal(&output, &trial.values[0], &error);
            refusals += 1;
        }
    }
    assert!(refusals > 50, "only {refusals} allocations were refused");
}

#[test]
fn a_linear_layer_is_built_in_the_memory_of_its_weights() {
    let (cx, weights) = (Context::new(), Tensor::<bf16>::zeros(&[512, 512]).unwrap());
    for axes in [[0, 1], [1, 0]] {
        let before = BYTES.get();
        Linear::builder(weights.view().permute(&axes).unwrap()).build(&cx).unwrap();
        let share = (BYTES.get() - before) as f64 / size_of_val(weights.as_slice()) as f64;
        assert!((1.0..1.01).contains(&share), "{share}");
    }
}
