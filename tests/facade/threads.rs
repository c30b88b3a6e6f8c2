//! Executors and the thread pool.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

use kernlet::ops::{Activation, Conv2d, Padding};
use kernlet::{Context, Executor, Layout, Tensor, ThreadPool};

use crate::common::{LAYOUTS, poisoned, random};

type Job<'a> = &'a (dyn Fn(usize) + Sync);

/// Claims 16 threads, and treats a job as its closure does.
struct Lent<F>(F);

impl<F: Fn(usize, Job<'_>) + Send + Sync> Executor for Lent<F> {
    fn threads(&self) -> usize {
        16
    }

    fn run(&self, workers: usize, job: Job<'_>) {
        self.0(workers, job);
    }
}

fn lending(run: impl Fn(usize, Job<'_>) + Send + Sync + 'static) -> Context {
    Context::new().with_executor(Arc::new(Lent(run)))
}

pub struct Layer {
    conv: Conv2d,
    input: Tensor,
}

impl Layer {
    fn new(dims: [usize; 4], weights: [usize; 4], dilation: usize, layout: Layout) -> Self {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut tensor = |shape: &[usize]| {
            Tensor::from_slice(&random::<f32>(&mut rng, shape.iter().product()), shape).unwrap()
        };
        let conv = Conv2d::builder(&tensor(&weights))
            .groups(dims[1] / weights[1])
            .dilation([dilation; 2])
            .padding(Padding::same_upper())
            .layout(layout)
            .activation(Activation::relu())
            .input_size_hint([dims[2], dims[3]])
            .build(&Context::new())
            .unwrap();
        Self { conv, input: tensor(&layout.shape(dims).unwrap()) }
    }

    pub fn large() -> Self {
        Self::new([1, 64, 20, 20], [128, 64, 1, 1], 1, Layout::Nhwc)
    }

    pub fn run(&self, cx: &mut Context) -> Tensor {
        let mut output = poisoned(&self.conv.output_shape(self.input.shape()).unwrap());
        self.run_into(cx, &mut output);
        output
    }

    pub fn run_into(&self, cx: &mut Context, output: &mut Tensor) {
        self.conv.run(cx, &self.input, output).unwrap();
    }
}

#[test]
fn values_do_not_depend_on_the_thread_count() {
    let mut pools = [2, 3, 7, 16].map(|threads| Context::new().with_threads(threads).unwrap());
    let layers = [
        ([1, 40, 23, 19], [72, 40, 1, 1], 1),
        ([1, 48, 30, 30], [24, 48, 1, 1], 1),
        ([1, 900, 1, 1], [700, 900, 1, 1], 1),
        ([3, 3, 40, 37], [20, 3, 5, 5], 1),
        ([1, 24, 1, 1500], [30, 8, 1, 3], 1),
        ([2, 32, 27, 30], [70, 32, 3, 3], 1),
        ([1, 32, 27, 30], [48, 32, 3, 3], 2),
        ([1, 160, 7, 7], [150, 160, 3, 3], 1),
        ([1, 56, 30, 21], [56, 8, 3, 3], 1),
        ([1, 2040, 2, 3], [2040, 4, 3, 3], 1),
        ([1, 72, 40, 45], [72, 1, 3, 3], 1),
        ([1, 960, 7, 7], [960, 1, 5, 5], 1),
        ([1, 80, 1, 900], [80, 1, 1, 4], 2),
        ([1, 44, 1, 700], [44, 1, 1, 15], 1),
    ];
    for ((dims, weights, dilation), layout) in
        layers.into_iter().flat_map(|layer| LAYOUTS.map(|layout| (layer, layout)))
    {
        let layer = Layer::new(dims, weights, dilation, layout);
        let alone = layer.run(&mut Context::new());
        for cx in &mut pools {
            assert!(
                layer.run(cx) == alone,
                "{dims:?} by {weights:?} in {layout} on {} threads",
                cx.threads()
            );
        }
    }
}

#[test]
fn large_work_is_shared_and_small_work_is_not() {
    let asked = Arc::new(AtomicUsize::new(0));
    let recorded = Arc::clone(&asked);
    let mut cx = lending(move |workers, _| recorded.store(workers, Relaxed));
    Layer::new([1, 8, 4, 4], [8, 8, 1, 1], 1, Layout::Nhwc).run(&mut cx);
    assert_eq!(asked.load(Relaxed), 0);
    Layer::new([1, 256, 14, 14], [256, 256, 3, 3], 1, Layout::Nhwc).run(&mut cx);
    assert_eq!(asked.load(Relaxed), 16);
}

#[test]
fn an_executor_that_skips_repeats_or_invents_calls_changes_nothing() {
    let layer = Layer::large();
    let contexts = [
        lending(|_, _| {}),
        lending(|workers, job| (0..workers).step_by(2).chain([usize::MAX, workers]).for_each(job)),
        lending(|workers, job| {
            thread::scope(|scope| (0..3 * workers).for_each(|call| drop(scope.spawn(move || job(call / 3)))));
        }),
    ];
    for mut cx in contexts {
        assert!(layer.run(&mut cx) == layer.run(&mut Context::new()));
    }
}

#[test]
fn a_context_outlives_a_panic_of_its_executor() {
    let (layer, calls) = (Layer::large(), AtomicUsize::new(0));
    let mut cx = lending(move |_, job| {
        job(1);
        assert!(calls.fetch_add(1, Relaxed) > 0, "the first call fails");
    });
    assert!(catch_unwind(AssertUnwindSafe(|| layer.run(&mut cx))).is_err());
    assert!(layer.run(&mut cx) == layer.run(&mut Context::new()));
}

#[test]
fn one_operator_and_one_pool_serve_many_threads() {
    let (layer, pool) = (Layer::large(), Arc::new(ThreadPool::new(3).unwrap()));
    let expected = layer.run(&mut Context::new());
    thread::scope(|scope| {
        for _ in 0..4 {
            let mut cx = Context::new().with_executor(pool.clone());
            let (layer, expected) = (&layer, &expected);
            scope.spawn(move || assert!((0..5).all(|_| layer.run(&mut cx) == *expected)));
        }
    });
}

#[test]
fn the_pool_makes_each_call_once_and_passes_a_panic_on() {
    let pool = ThreadPool::new(4).unwrap();
    assert!(catch_unwind(AssertUnwindSafe(|| pool.run(4, &|index| assert_ne!(index, 2)))).is_err());
    for workers in (0..7).cycle().take(700) {
        let calls = [const { AtomicUsize::new(0) }; 7];
        pool.run(workers, &|index| _ = calls[index].fetch_add(1, Relaxed));
        assert_eq!(
            calls.map(AtomicUsize::into_inner),
            std::array::from_fn(|index| usize::from(index < workers))
        );
    }
    assert!(ThreadPool::new(0).is_err());
}

/// Successive jobs have one address, and most are taken back just as a thread sees them.
#[test]
fn a_thread_of_the_pool_runs_the_job_that_is_current() {
    let (pool, current) = (ThreadPool::new(2).unwrap(), AtomicUsize::new(0));
    for round in 0..20_000 {
        current.store(round, Relaxed);
        let calls = AtomicUsize::new(0);
        pool.run(2, &|_| {
            (0..round % 16).for_each(|_| std::hint::spin_loop());
            assert_eq!(current.load(Relaxed), round);
            calls.fetch_add(1, Relaxed);
        });
        assert_eq!(calls.into_inner(), 2);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn the_child_of_a_fork_computes_alone_and_drops_its_context() {
    let (layer, mut cx) = (Layer::large(), Context::new().with_threads(3).unwrap());
    let expected = layer.run(&mut cx);
    // SAFETY: the child takes no lock of another thread's but the allocator's, which `fork` resets.
    let child = unsafe { libc::fork() };
    assert!(child >= 0);
    if child == 0 {
        // SAFETY: it only sets a timer, which ends a child that hangs.
        unsafe { libc::alarm(120) };
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            assert!(layer.run(&mut cx) == expected);
            drop(cx);
        }));
        // SAFETY: it ends the child without running any code of the test harness.
        unsafe { libc::_exit(outcome.is_err().into()) };
    }
    let mut status = 0;
    // SAFETY: `status` is a valid place to write.
    assert_eq!(unsafe { libc::waitpid(child, &mut status, 0) }, child);
    assert_eq!(status, 0);
    assert!(layer.run(&mut cx) == expected);
}

#[test]
fn shared_out_tasks_run_once_each_on_one_thread_and_keep_their_scratch() {
    let idle = Context::new().with_executor(Arc::new(Lent(|_: usize, _: Job<'_>| {})));
    for mut cx in [Context::new(), Context::new().with_threads(3).unwrap(), idle] {
        cx = cx.with_target(kernlet::Target::Scalar).unwrap();
        cx.share_out(0, |_, _| panic!("there is no task"));
        let runs = [0; 20].map(AtomicUsize::new);
        cx.share_out(runs.len(), |alone, index| {
            assert_eq!((alone.threads(), alone.target()), (1, kernlet::Target::Scalar));
            alone.reserve_scratch(1000).unwrap();
            runs[index].fetch_add(1, Relaxed);
        });
        assert_eq!((runs.map(AtomicUsize::into_inner), cx.scratch_bytes()), ([1; 20], 1000));
    }
}
