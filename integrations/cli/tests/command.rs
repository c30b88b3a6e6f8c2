//! The binary, as someone runs it.

#[allow(dead_code, reason = "the tests of kernlet-onnx use the rest")]
#[path = "../../onnx/tests/graphs/builder.rs"]
mod builder;
#[path = "../../onnx/src/file/proto.rs"]
mod proto;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use builder::{Builder, F32, I64, int, port};
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};

/// A new folder with `model.onnx`.
struct Folder(PathBuf);

impl Folder {
    fn new(name: &str, graph: &Builder, outputs: &[&str]) -> Self {
        let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join("command").join(name);
        let _ = fs::remove_dir_all(&path);
        fs::create_dir_all(&path).unwrap();
        fs::write(path.join("model.onnx"), graph.to_bytes(outputs)).unwrap();
        Self(path)
    }

    fn write_input(&self, name: &str, dtype: Dtype, shape: &[usize], bytes: &[u8]) {
        let tensor = TensorView::new(dtype, shape.into(), bytes).unwrap();
        fs::write(self.0.join("in"), safetensors::serialize([(name, tensor)], None).unwrap()).unwrap();
    }

    fn output(&self, name: &str) -> (Dtype, Vec<usize>, Vec<u8>) {
        let bytes = fs::read(self.0.join("out")).unwrap();
        let tensor = SafeTensors::deserialize(&bytes).unwrap().tensor(name).unwrap();
        (tensor.dtype(), tensor.shape().into(), tensor.data().into())
    }

    /// Standard output after a success, and otherwise standard error.
    fn run(&self, arguments: &str) -> Result<String, String> {
        let mut command = Command::new(env!("CARGO_BIN_EXE_kernlet"));
        command
            .current_dir(&self.0)
            .args(["model.onnx", "--outputs", "out"])
            .args(arguments.split_whitespace());
        let run = command.output().unwrap();
        let [out, error] = [run.stdout, run.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        if run.status.success() { Ok(out) } else { Err(error) }
    }

    #[track_caller]
    fn assert_fails(&self, arguments: &str, words: &str) {
        let error = self.run(arguments).unwrap_err();
        assert!(
            error.starts_with("error: ") && error.contains(words) && error.lines().count() == 1,
            "{error}"
        );
        assert!(!self.0.join("out").exists());
    }
}

/// `relu(x) + exp(1)`, for images of any size.
fn images(name: &str) -> Folder {
    let mut graph = Builder::new();
    graph.graph.input.push(port("x", F32, Some(&[-1, 3, -1, -1])));
    let (positive, one) = (graph.node("Relu", &["x"]), graph.scalar(1.0));
    let e = graph.node("Exp", &[&one]);
    let sum = graph.node("Add", &[&positive, &e]);
    Folder::new(name, &graph, &[&sum])
}

#[test]
fn the_last_word_is_the_time() {
    let folder = images("time");
    for arguments in ["", "--runs 4", "--profile", "--runs 3 --profile --threads 2 --target scalar"] {
        let text = folder.run(arguments).unwrap();
        assert!(text.split_whitespace().last().unwrap().parse::<f64>().unwrap() > 0.0);
        assert!(text.contains("x: f32[?, 3, ?, ?], drawn as [1, 3, 224, 224]"), "{text}");
        assert_eq!(text.contains("Add"), arguments.contains("--profile"), "{text}");
        assert!(!text.contains("Exp"));
    }
    let text = folder.run("--profile --no-rewrites --shape x=2x3x4x5").unwrap();
    assert!(text.contains("computed as [2, 3, 4, 5]") && text.contains("Exp"), "{text}");
}

#[test]
fn every_type_is_read_and_written_as_it_is_declared() {
    use Dtype::*;
    let types = [(1, F32), (10, F16), (16, BF16), (11, F64), (9, BOOL)].into_iter();
    let signed = [(3, I8), (5, I16), (6, I32), (7, I64)];
    for (code, dtype) in types.chain(signed).chain([(2, U8), (4, U16), (12, U32), (13, U64)]) {
        let mut graph = Builder::new();
        graph.graph.input.push(port("x", code, Some(&[-1])));
        let float = graph.node_with("Cast", &["x"], [int("to", 1)]);
        let folder = Folder::new("types", &graph, &["x", &float]);
        let (bytes, number) = match dtype {
            F32 => ((-2f32).to_le_bytes().into(), -2.0),
            F64 => ((-2f64).to_le_bytes().into(), -2.0),
            F16 | BF16 => (vec![0, 0xc0], -2.0),
            BOOL => (vec![1], 1.0),
            U64 => (7u64.to_le_bytes().into(), 7.0),
            U8 | U16 | U32 => (vec![0xff; dtype.bitsize() / 8], ((1u64 << dtype.bitsize()) - 1) as f32),
            _ => (vec![0xff; dtype.bitsize() / 8], -1.0),
        };
        folder.write_input("x", dtype, &[1], &bytes);
        folder.run("--inputs in").unwrap();
        assert_eq!(folder.output("x"), (dtype, vec![1], bytes));
        assert_eq!(folder.output(&float).2, number.to_le_bytes(), "{dtype}");
    }
}

#[test]
fn drawn_inputs_fit_together() {
    let mut graph = Builder::new();
    let names = ["input_ids", "attention_mask", "token_type_ids", "position_ids", "lengths"];
    let mut tokens = port("", I64, Some(&[-1, -1]));
    tokens.r#type.as_mut().unwrap().tensor_type.as_mut().unwrap().shape.as_mut().unwrap().dim[1].dim_param =
        "n".into();
    graph
        .graph
        .input
        .extend(names[..4].iter().map(|&name| proto::ValueInfoProto { name: name.into(), ..tokens.clone() }));
    graph.graph.input.push(port("lengths", I64, Some(&[-1])));
    let folder = Folder::new("tokens", &graph, &names);
    folder.run("--shape input_ids=1x3").unwrap();
    let [ids, others @ ..] = names.map(|name| {
        folder.output(name).2.as_chunks().0.iter().copied().map(i64::from_le_bytes).collect::<Vec<_>>()
    });
    assert!(ids.len() == 3 && ids.iter().all(|id| (0..26).contains(id)));
    assert_eq!(others, [&[1, 1, 1][..], &[0, 0, 0], &[0, 1, 2], &[3]]);
}

#[test]
fn an_error_is_one_line_and_leaves_no_file() {
    let folder = images("errors");
    folder.assert_fails("--shape y=1", r#"the model has no input "y", but ["x"]"#);
    folder.assert_fails("--shape x=1x4x2x2", "input x: f32[?, 3, ?, ?], but --shape gives it [1, 4, 2, 2]");
    folder.assert_fails("--shape x=1x3x640x640 --memory-limit 1", "exceed the memory limit of 1048576");
    folder.assert_fails("--inputs absent", "absent: ");
    folder.assert_fails("--inputs model.onnx", "no safetensors file");
    folder.write_input("x", Dtype::I32, &[1, 3, 1, 1], &[0; 12]);
    folder.assert_fails("--inputs in", "input x: f32[?, 3, ?, ?], but got i32[1, 3, 1, 1]");
    folder.write_input("y", Dtype::F32, &[1, 3, 1, 1], &[0; 12]);
    folder.assert_fails("--inputs in", r#"no input "y""#);
    fs::write(folder.0.join("model.onnx"), "Not found").unwrap();
    folder.assert_fails("", "model.onnx: this is no ONNX model");

    let mut graph = Builder::new();
    graph.graph.input = vec![port("a", F32, None), port("b", F32, Some(&[2]))];
    let sum = graph.node("Add", &["a", "b"]);
    let folder = Folder::new("open", &graph, &[&sum]);
    folder.assert_fails("", "input a: f32 has no shape, so set one with --shape");
    folder.assert_fails("--shape a=3", "do not broadcast (the inputs were drawn");
}
