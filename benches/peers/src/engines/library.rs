//! Calls into a peer's shared library by name, so that building needs neither peer.

use std::cell::RefCell;
use std::ffi::c_void;
use std::path::PathBuf;
use std::{env, fmt, ptr};

use anyhow::{Context, Result, bail};

pub type Pointer = *mut c_void;
pub const NULL: Pointer = ptr::null_mut();

/// The address `count` f32 values after `start`.
pub fn skip_floats(start: Pointer, count: usize) -> Pointer {
    start.cast::<f32>().wrapping_add(count).cast()
}

/// The peer lacks the operator. Its column shows `-`.
#[derive(Debug)]
pub struct Unsupported;

impl fmt::Display for Unsupported {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("unsupported")
    }
}

impl std::error::Error for Unsupported {}

/// Turns [`Unsupported`] into `None`, and keeps every other error.
pub fn if_supported<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.is::<Unsupported>() => Ok(None),
        result => result.map(Some),
    }
}

pub struct Library {
    /// Never unloaded, so function pointers stay valid.
    symbols: &'static libloading::Library,
    unsupported_statuses: &'static [i32],
}

impl Library {
    /// Loads `file` from the folder that the install script fills.
    pub fn open(peer: &str, file: &str, unsupported_statuses: &'static [i32]) -> Result<Self> {
        let path = install_folder().context("no home folder: set KERNLET_PEERS")?.join(file);
        // SAFETY: loading runs the initialisers of a library that the user installed for this.
        let symbols = unsafe { libloading::Library::new(&path) }
            .with_context(|| format!("cannot load {peer} (run benches/peers/install)"))?;
        Ok(Self { symbols: Box::leak(Box::new(symbols)), unsupported_statuses })
    }

    /// # Safety
    /// `F` must be the function's pointer type.
    pub unsafe fn function<F: Copy>(&self, name: &str) -> Result<F> {
        // SAFETY: `F` is the symbol's type, and the library is never unloaded, so the copy stays valid.
        Ok(*unsafe { self.symbols.get::<F>(name) }?)
    }

    pub fn check(&self, name: &str, status: i32) -> Result<()> {
        match status {
            0 => Ok(()),
            _ if self.unsupported_statuses.contains(&status) => bail!(Unsupported),
            _ => bail!("{name} failed with status {status}"),
        }
    }
}

fn install_folder() -> Option<PathBuf> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    variable("KERNLET_PEERS").or_else(|| {
        let cache = variable("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")));
        Some(cache?.join("kernlet/peers"))
    })
}

type Destructor = unsafe extern "C" fn(Pointer) -> i32;

/// Objects made by a peer, destroyed in reverse order.
#[derive(Default)]
pub struct Objects(RefCell<Vec<(Pointer, Destructor)>>);

impl Objects {
    /// Runs `constructor` on an out-pointer, and owns what it writes there.
    ///
    /// # Safety
    /// `destructor` must name the function that destroys such an object.
    pub unsafe fn create(
        &self,
        library: &Library,
        destructor: &str,
        constructor: impl FnOnce(*mut Pointer) -> Result<()>,
    ) -> Result<Pointer> {
        // SAFETY: a peer's destructors all take the object and return a status.
        let destructor = unsafe { library.function(destructor) }?;
        let mut object = NULL;
        constructor(&raw mut object)?;
        self.0.borrow_mut().push((object, destructor));
        Ok(object)
    }
}

impl Drop for Objects {
    fn drop(&mut self) {
        for &(object, destructor) in self.0.get_mut().iter().rev() {
            // SAFETY: `create` paired the object with its destructor, and nothing else destroys it.
            unsafe { destructor(object) };
        }
    }
}

/// `call!(library, name, (arguments))` calls a C function that returns a status.
///
/// It needs an `unsafe` block, because the arguments' Rust types are taken as the signature.
macro_rules! call {
    (@inferred $argument:expr) => { _ };
    ($library:expr, $name:expr, ($($argument:expr),* $(,)?)) => {{
        let name: &str = &$name;
        $library
            .function::<unsafe extern "C" fn($(call!(@inferred $argument)),*) -> i32>(name)
            .and_then(|function| $library.check(name, function($($argument),*)))
    }};
}
pub(super) use call;
