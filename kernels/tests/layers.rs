//! The rules of docs/architecture.md that the compiler does not enforce.

use std::fs;
use std::path::{Path, PathBuf};

/// A folder imports only from those before it.
const FOLDERS: [&str; 16] = [
    "base",
    "simd",
    "math",
    "elementwise",
    "stage",
    "gemm",
    "reduce",
    "matmul",
    "norm",
    "rotary",
    "attention",
    "conv",
    "sliding",
    "transposed",
    "resize",
    "int8",
];

fn sources(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { sources(&path) } else { vec![path] }).collect()
}

/// Calls `check` with each line of code, its folder's rank, and its file.
fn for_each_line(check: impl Fn(&str, usize, &Path)) {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    assert_eq!(fs::read_dir(&root).unwrap().count(), FOLDERS.len() + 1, "a folder is not listed");
    for (rank, folder) in FOLDERS.into_iter().enumerate() {
        for path in sources(&root.join(folder)) {
            let text = fs::read_to_string(&path).unwrap();
            text.lines()
                .filter(|line| !line.trim_start().starts_with("//"))
                .for_each(|line| check(line, rank, &path));
        }
    }
}

#[test]
fn a_folder_imports_only_from_those_above_it() {
    for_each_line(|line, rank, path| {
        for (at, prefix) in line.match_indices("crate::") {
            let import = &line[at + prefix.len()..];
            assert!(FOLDERS[..=rank].iter().any(|folder| import.starts_with(folder)), "{path:?}: {line}");
        }
    });
}

#[test]
fn only_simd_names_an_instruction_set() {
    for_each_line(|line, rank, path| {
        let names_one =
            ["target_arch", "::arch", "_mm", "Isa::", "::ISA"].iter().any(|name| line.contains(name));
        assert!(FOLDERS[rank] == "simd" || !names_one, "{path:?}: {line}");
    });
}
