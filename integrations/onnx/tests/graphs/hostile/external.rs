//! Weights in other files.

use std::fs;
use std::path::{Path, PathBuf};

use kernlet_onnx::ErrorKind::{Invalid, Io};
use kernlet_onnx::{Model, Result};

use super::{assert_refused, bare_tensor};
use crate::builder::Builder;
use crate::proto::{StringStringEntryProto, TensorProto};

/// A new folder with the numbers 0 to 3 in `model/weights`, `model/sub/weights`, `blobs/weights` and `private`.
fn folder(name: &str) -> PathBuf {
    let root = Path::new(env!("CARGO_TARGET_TMPDIR")).join("external").join(name);
    let _ = fs::remove_dir_all(&root);
    for file in ["model/weights", "model/sub/weights", "blobs/weights", "private"].map(|file| root.join(file))
    {
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, [0f32, 1.0, 2.0, 3.0].map(f32::to_le_bytes).concat()).unwrap();
    }
    root
}

/// A model that gives two numbers from the data that these `entries` describe.
fn model(entries: &[[&str; 2]]) -> Vec<u8> {
    let entry = |&[key, value]: &[&str; 2]| StringStringEntryProto { key: key.into(), value: value.into() };
    let (mut graph, external_data) = (Builder::new(), entries.iter().map(entry).collect());
    graph.graph.initializer.push(TensorProto { external_data, data_location: 1, ..bare_tensor("w", &[2]) });
    graph.to_bytes(&["w"])
}

fn read(root: &Path, entries: &[[&str; 2]]) -> Result<Vec<f32>> {
    let path = root.join("model/model.onnx");
    fs::write(&path, model(entries)).unwrap();
    Ok(Builder::new().run(&Model::load(path)?)?[0].as_slice()?.into())
}

#[test]
fn weights_are_read_from_the_folder_and_below() {
    let root = folder("ordinary");
    for location in ["weights", "./weights", "sub/weights"] {
        assert_eq!(read(&root, &[["location", location]]).unwrap(), [0.0, 1.0]);
        assert_eq!(
            read(&root, &[["location", location], ["offset", "8"], ["length", "8"]]).unwrap(),
            [2.0, 3.0]
        );
    }
    assert_refused(Model::from_bytes(model(&[["location", "weights"]])), Io, "load the model by its path");
}

#[test]
fn the_data_must_be_there() {
    let root = folder("short");
    for (entry, words) in [
        (["offset", "9"], "has 16 bytes, too few for 8 from 9 on"),
        (["offset", "18446744073709551615"], "too few"),
        (["offset", "-4"], r#"the offset of its data is "-4""#),
        (["length", "4"], "it takes 8 bytes, but its data has a length of 4"),
    ] {
        assert_refused(read(&root, &[["location", "weights"], entry]), Invalid, words);
    }
    assert_refused(read(&root, &[["location", "absent"]]), Io, r#"tensor "w": "absent""#);
    assert_refused(read(&root, &[["location", "sub"]]), Invalid, "no ordinary file");
    assert_refused(read(&root, &[]), Invalid, "no ordinary file");
    assert_refused(Model::load(&root), Io, "no ordinary file");
}

#[test]
fn a_path_cannot_leave_the_folder() {
    let root = folder("paths");
    for location in ["../private", "sub/../../private", root.join("private").to_str().unwrap()] {
        assert_refused(read(&root, &[["location", location]]), Invalid, "outside the model's folder");
    }
}

#[cfg(unix)]
#[test]
fn a_link_may_leave_the_folder_only_along_with_the_model() {
    let root = folder("links");
    let link = |to, name| std::os::unix::fs::symlink(to, root.join("model").join(name)).unwrap();
    for (to, name) in
        [("sub/weights", "near"), ("../private", "far"), ("..", "up"), ("../blobs/weights", "blob")]
    {
        link(to, name);
    }
    assert_eq!(read(&root, &[["location", "near"]]).unwrap(), [0.0, 1.0]);
    for location in ["far", "up/private", "blob"] {
        assert_refused(read(&root, &[["location", location]]), Invalid, "links out of the model's folder");
    }

    // This is a snapshot in Hugging Face's cache.
    fs::rename(root.join("model/model.onnx"), root.join("blobs/model")).unwrap();
    link("../blobs/model", "model.onnx");
    assert_eq!(read(&root, &[["location", "blob"]]).unwrap(), [0.0, 1.0]);
    assert_refused(read(&root, &[["location", "far"]]), Invalid, "links out");
}
