//! The system, through tests/wasm/runner.mjs. A request that fails ends the test there.

use std::path::{Path, PathBuf};
use std::{io, panic};

#[link(wasm_import_module = "host")]
unsafe extern "C" {
    /// Takes a service's name and operands, with NUL between them. Returns the length of the reply.
    fn request(text: *const u8, len: usize) -> usize;
    fn take_reply(room: *mut u8);
}

fn ask(words: &[&str]) -> Vec<u8> {
    let text = words.join("\0");
    // SAFETY: the runner reads the text alone.
    let mut reply = vec![0; unsafe { request(text.as_ptr(), text.len()) }];
    // SAFETY: the runner writes as many bytes as it has just said.
    unsafe { take_reply(reply.as_mut_ptr()) };
    reply
}

fn ask_for_words(words: &[&str]) -> Vec<String> {
    String::from_utf8_lossy(&ask(words)).split_terminator('\0').map(String::from).collect()
}

pub fn arguments() -> Vec<String> {
    ask_for_words(&["arguments"])
}

pub fn var(name: &str) -> Option<String> {
    ask_for_words(&["var", name]).pop()
}

pub fn list(folder: &Path) -> io::Result<Vec<PathBuf>> {
    Ok(ask_for_words(&["list", &folder.to_string_lossy()]).iter().map(|name| folder.join(name)).collect())
}

pub fn read(path: &Path) -> io::Result<Vec<u8>> {
    Ok(ask(&["read", &path.to_string_lossy()]))
}

pub fn write(path: String, text: String) -> io::Result<()> {
    ask(&["write", &path, &text]);
    Ok(())
}

pub fn print(line: &str) {
    ask(&["print", line]);
}

/// A panic cannot be caught here. It ends the program, and the runner blames `name`.
pub fn attempt<T>(name: &str, work: impl FnOnce() -> T) -> Option<T> {
    ask(&["announce", name]);
    Some(work())
}

#[unsafe(no_mangle)]
extern "C" fn report_panics() {
    panic::set_hook(Box::new(|panic| print(&panic.to_string())));
}
