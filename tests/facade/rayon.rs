//! Operators on rayon's threads.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Barrier, Condvar, Mutex};
use std::thread;
use std::time::Duration;

use kernlet::{Context, Executor, Rayon};
use rayon_core::{ThreadPool, ThreadPoolBuilder};

use crate::threads::Layer;

/// The system's allocator, with a count of each thread's requests.
struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

thread_local! {
    static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
}

// SAFETY: every request goes to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: `GlobalAlloc` rules out an empty layout.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: `alloc` got the memory from the system's allocator, with this layout.
        unsafe { System.dealloc(memory, layout) }
    }
}

/// A barrier for one use that gives up in the end, so that a fault fails a test and does not hang it.
struct Meeting {
    absent: Mutex<usize>,
    complete: Condvar,
}

impl Meeting {
    fn of(threads: usize) -> Self {
        Self { absent: Mutex::new(threads), complete: Condvar::new() }
    }

    fn attend(&self) {
        let mut absent = self.absent.lock().unwrap();
        *absent -= 1;
        self.complete.notify_all();
        let patience = Duration::from_secs(120);
        let (absent, _) = self.complete.wait_timeout_while(absent, patience, |absent| *absent > 0).unwrap();
        assert_eq!(*absent, 0, "a thread never came");
    }
}

fn pool_of(threads: usize) -> Arc<ThreadPool> {
    Arc::new(ThreadPoolBuilder::new().num_threads(threads).build().unwrap())
}

#[test]
fn lends_its_global_pool_or_a_given_one() {
    let (layer, pool) = (Layer::large(), pool_of(3));
    let [mut global, mut given] = [Rayon::global(), Rayon::new(pool.clone())]
        .map(|rayon| Context::new().with_executor(Arc::new(rayon)));
    assert_eq!(given.threads(), 3);
    let expected = layer.run(&mut Context::new());
    assert!(layer.run(&mut global) == expected && layer.run(&mut given) == expected);
    assert!(pool.install(|| layer.run(&mut given)) == expected);
}

#[test]
fn a_busy_pool_is_neither_awaited_nor_flooded_and_helps_again_when_free() {
    let (layer, pool) = (Layer::large(), pool_of(3));
    let rayon = Arc::new(Rayon::new(pool.clone()));
    let mut cx = Context::new().with_executor(rayon.clone());
    let expected = layer.run(&mut Context::new());

    let (blocked, released) = (Barrier::new(4), Meeting::of(4));
    let (output, allocations) = pool.in_place_scope(|scope| {
        scope.spawn_broadcast(|_, _| {
            blocked.wait();
            released.attend();
        });
        blocked.wait();
        let mut output = layer.run(&mut cx);
        output.as_mut_slice().fill(f32::NAN);
        let before = ALLOCATIONS.get();
        (0..10).for_each(|_| layer.run_into(&mut cx, &mut output));
        let allocations = ALLOCATIONS.get() - before;
        released.attend();
        (output, allocations)
    });
    assert!(output == expected);
    // Each job in rayon's queue is an allocation.
    assert_eq!(allocations, 0);

    for _ in 0..20 {
        let all_at_once = Meeting::of(3);
        rayon.run(3, &|_| all_at_once.attend());
    }
}

#[test]
fn makes_each_call_once_for_many_callers_and_passes_a_panic_on() {
    let rayon = Rayon::new(pool_of(3));
    assert!(catch_unwind(AssertUnwindSafe(|| rayon.run(4, &|index| assert_ne!(index, 2)))).is_err());
    let call_often = || {
        for workers in (0..7).cycle().take(700) {
            let calls = [const { AtomicUsize::new(0) }; 7];
            rayon.run(workers, &|index| _ = calls[index].fetch_add(1, Relaxed));
            let expected = std::array::from_fn(|index| usize::from(index < workers));
            assert_eq!(calls.map(AtomicUsize::into_inner), expected);
        }
    };
    thread::scope(|scope| (0..3).for_each(|_| drop(scope.spawn(call_often))));
}
