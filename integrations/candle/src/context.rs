//! `Module::forward` has no room for a context, so each calling thread keeps one.

use std::cell::Cell;
use std::sync::Arc;

use kernlet::{Context, Rayon};

thread_local! {
    static CONTEXT: Cell<Option<Context>> = const { Cell::new(None) };
}

/// Sets the target and the threads of this thread's later calls, and frees its old scratch memory.
///
/// ```
/// // Compute on the calling thread alone.
/// kernlet_candle::set_context(kernlet::Context::new());
/// ```
pub fn set_context(cx: Context) {
    CONTEXT.set(Some(cx));
}

/// The context is taken, not borrowed: an executor may start another layer on a thread that waits in this one.
pub(crate) fn with_context<R>(work: impl FnOnce(&mut Context) -> R) -> R {
    let mut cx = CONTEXT.take().unwrap_or_else(|| Context::new().with_executor(Arc::new(Rayon::global())));
    let result = work(&mut cx);
    set_context(cx);
    result
}
