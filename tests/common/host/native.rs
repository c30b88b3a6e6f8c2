//! The system, through the standard library.

pub use std::fs::{read, write};
use std::panic::{UnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::{env, fs, io};

pub fn arguments() -> Vec<String> {
    env::args().collect()
}

pub fn var(name: &str) -> Option<String> {
    env::var(name).ok()
}

pub fn list(folder: &Path) -> io::Result<Vec<PathBuf>> {
    fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect()
}

pub fn print(line: &str) {
    println!("{line}");
}

/// `None` if `work` panics.
pub fn attempt<T>(_name: &str, work: impl FnOnce() -> T + UnwindSafe) -> Option<T> {
    catch_unwind(work).ok()
}
