//! Runs a folder of cases on every target, in every layout, and in place where that applies.
//!
//! `KERNLET_CASES=DIR cargo test --test conformance [-- NAME_FILTER...]`. README.md in this folder
//! describes the format.

mod array;
mod attention;
mod case;
mod conv;
mod elementwise;
#[path = "../common/host/mod.rs"]
mod host;
#[cfg(feature = "int8")]
mod int8;
mod matmul;
mod movement;
mod norm;
mod pool;
mod reduce;
mod resize;
mod rotary;
mod verdict;
mod window;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use kernlet::half::{bf16, f16};
use kernlet::{Context, Extension, Float, Target};
use safetensors::Dtype;

use crate::case::Case;
use crate::verdict::{Attempt, judge};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// The options of Rust's test harness that take a value, which is therefore no filter.
const OPTIONS_WITH_VALUE: [&str; 5] = ["--color", "--format", "--logfile", "--skip", "--test-threads"];

fn attempts<T: Float>(cx: &mut Context, case: &Case) -> Result<Vec<Attempt>> {
    match (case.op.as_str(), case.input(0)?.shape.len()) {
        ("Conv", 3) => conv::ordinary::<T, 1>(cx, case),
        ("Conv", 4) => conv::ordinary::<T, 2>(cx, case),
        ("Conv", 5) => conv::ordinary::<T, 3>(cx, case),
        ("ConvTranspose", 3) => conv::transposed::<T, 1>(cx, case),
        ("ConvTranspose", 4) => conv::transposed::<T, 2>(cx, case),
        ("Resize", 3) => resize::run::<T, 1>(cx, case),
        ("Resize", 4) => resize::run::<T, 2>(cx, case),
        (op, 3) if op.starts_with("Adaptive") => pool::adaptive::<T, 1>(cx, case),
        (op, 4) if op.starts_with("Adaptive") => pool::adaptive::<T, 2>(cx, case),
        (op, 3) if op.ends_with("Pool") => pool::windowed::<T, 1>(cx, case),
        (op, 4) if op.ends_with("Pool") => pool::windowed::<T, 2>(cx, case),
        (op, 5) if op.ends_with("Pool") => pool::windowed::<T, 3>(cx, case),
        ("Pad", _) => movement::pad::<T>(cx, case),
        ("Transpose", _) => movement::transpose::<T>(cx, case),
        ("DepthToSpace" | "SpaceToDepth", _) => movement::blocks::<T>(cx, case),
        ("MatMul" | "Gemm", _) => matmul::run::<T>(cx, case),
        ("Attention", _) => attention::run::<T>(cx, case),
        ("RotaryEmbedding", _) => rotary::run::<T>(cx, case),
        (op, _) if op.ends_with("Normalization") => norm::run::<T>(cx, case),
        (op, _) if op.starts_with("Reduce") || op.starts_with("Arg") => reduce::run::<T>(cx, case),
        _ => elementwise::run::<T>(cx, case),
    }
}

fn check_with(cx: &mut Context, case: &Case) -> Result<()> {
    let attempts = match case.dtype {
        #[cfg(feature = "int8")]
        _ if case.is_int8() => int8::attempts(cx, case),
        Dtype::F16 => attempts::<f16>(cx, case),
        Dtype::BF16 => attempts::<bf16>(cx, case),
        _ => attempts::<f32>(cx, case),
    }?;
    case.attributes.ensure_all_read()?;
    for attempt in attempts {
        judge(case, &attempt).map_err(|cause| format!("{}: {cause}", attempt.form))?;
    }
    Ok(())
}

enum Outcome {
    Passed,
    /// The build lacks the case's operator.
    Skipped,
}

fn check(path: &Path) -> Result<Outcome> {
    let case = Case::load(path)?;
    if case.is_int8() && !cfg!(feature = "int8") {
        return Ok(Outcome::Skipped);
    }
    for target in Target::available() {
        let mut cx = Context::new().with_target(target)?;
        check_with(&mut cx, &case).map_err(|cause| format!("{target}, {cause}"))?;
        if case.is_int8() && cx.uses_extension(Extension::DotProduct) {
            check_with(&mut cx.without_extension(Extension::DotProduct), &case)
                .map_err(|cause| format!("{target} without dot products, {cause}"))?;
        }
    }
    Ok(Outcome::Passed)
}

fn name(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

fn case_files(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = host::list(folder)?;
    files.retain(|path| path.extension().is_some_and(|extension| extension == "safetensors"));
    files.sort();
    if files.is_empty() { Err("it holds no .safetensors file".into()) } else { Ok(files) }
}

fn run() -> Result<ExitCode> {
    let arguments = host::arguments();
    let filters: Vec<_> = (arguments.windows(2))
        .filter(|pair| !pair[1].starts_with('-') && !OPTIONS_WITH_VALUE.contains(&pair[0].as_str()))
        .map(|pair| &pair[1])
        .collect();
    let has_flag = |flag| arguments.iter().any(|argument| argument == flag);

    let chosen_folder = host::var("KERNLET_CASES").map(PathBuf::from);
    let own_folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/conformance/cases");
    let folder = chosen_folder.as_ref().unwrap_or(&own_folder);
    let mut files = case_files(folder).map_err(|cause| format!("{}: {cause}", folder.display()))?;
    files.retain(|path| filters.is_empty() || filters.iter().any(|filter| name(path).contains(*filter)));
    // A plain `cargo test NAME` hands its filter to every test program, so there it may match nothing.
    if files.is_empty() && chosen_folder.is_some() {
        return Err(format!("no case in {} matches {filters:?}", folder.display()).into());
    }
    if has_flag("--ignored") {
        return Ok(ExitCode::SUCCESS);
    }
    if has_flag("--list") {
        files.iter().for_each(|path| host::print(&format!("{}: test", name(path))));
        return Ok(ExitCode::SUCCESS);
    }

    let targets: Vec<_> = Target::available().map(|target| target.to_string()).collect();
    host::print(&format!("targets: {}", targets.join(", ")));
    let (mut passed, mut skipped, mut failed) = (0, 0, 0);
    for path in &files {
        match host::attempt(&name(path), || check(path)).unwrap_or_else(|| Err("panicked".into())) {
            Ok(Outcome::Passed) => passed += 1,
            Ok(Outcome::Skipped) => skipped += 1,
            Err(cause) => {
                host::print(&format!("FAILED {}: {cause}", name(path)));
                failed += 1;
            }
        }
    }
    if skipped > 0 {
        host::print(&format!("{skipped} skipped, which need `--features int8`"));
    }
    host::print(&format!("{passed} passed, {failed} failed"));
    Ok(if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn main() -> ExitCode {
    run().unwrap_or_else(|error| {
        host::print(&format!("error: {error}"));
        ExitCode::FAILURE
    })
}
