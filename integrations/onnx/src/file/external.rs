//! The files beside a model that hold its weights. A model must not be able to read any other.

use std::collections::HashMap;
use std::fs::File;
use std::io::{Seek, SeekFrom};
use std::path::{Component, Path, PathBuf};

use super::proto::{GraphProto, TensorProto};
use crate::Result;
use crate::error::{ensure, error};

/// The `data_location` of a tensor in another file.
const EXTERNAL: i32 = 1;

/// The real path and the size of each location that a model names.
#[derive(Default)]
pub(super) struct ExternalFiles(HashMap<String, (PathBuf, u64)>);

impl ExternalFiles {
    /// Finds the files of `graph`, which has been read from the path `model`.
    pub fn add(&mut self, graph: &GraphProto, model: Option<&Path>) -> Result<()> {
        let attributes = graph.node.iter().flat_map(|node| &node.attribute);
        let tensors =
            graph.initializer.iter().chain(attributes.filter_map(|attribute| attribute.t.as_deref()));
        for tensor in tensors.filter(|tensor| tensor.is_external()) {
            let location = tensor.location();
            if !self.0.contains_key(location) {
                let found = resolve(Path::new(location), model);
                let found = found.map_err(|error| error.at(format_args!("tensor {:?}", tensor.name)))?;
                self.0.insert(location.into(), found);
            }
        }
        graph.node.iter().flat_map(|node| node.graphs()).try_for_each(|graph| self.add(graph, model))
    }

    /// The sum of their sizes. A file counts once, however many names it has.
    pub fn bytes(&self) -> usize {
        let sizes: HashMap<_, _> = self.0.values().map(|(path, size)| (path, *size)).collect();
        sizes.into_values().fold(0, u64::saturating_add).try_into().unwrap_or(usize::MAX)
    }

    /// The file that holds the `bytes` of an external `tensor`, at their start.
    pub fn open(&self, tensor: &TensorProto, bytes: usize) -> Result<File> {
        let number = |key, default| match tensor.entry(key) {
            Some(text) => {
                text.parse::<u64>().map_err(|_| error!(Invalid, "the {key} of its data is {text:?}"))
            }
            None => Ok(default),
        };
        let (location, offset, length) =
            (tensor.location(), number("offset", 0)?, number("length", bytes as u64)?);
        let (path, size) = &self.0[location];
        ensure!(
            length == bytes as u64,
            Invalid,
            "it takes {bytes} bytes, but its data has a length of {length}"
        );
        ensure!(
            offset.saturating_add(length) <= *size,
            Invalid,
            "{location:?} has {size} bytes, too few for {length} from {offset} on"
        );
        let file = File::open(path).and_then(|mut file| file.seek(SeekFrom::Start(offset)).map(|_| file));
        file.map_err(|cause| error!(Io, "{location:?}: {cause}"))
    }
}

impl TensorProto {
    pub(super) fn is_external(&self) -> bool {
        self.data_location == EXTERNAL
    }

    fn location(&self) -> &str {
        self.entry("location").unwrap_or_default()
    }

    fn entry(&self, key: &str) -> Option<&str> {
        self.external_data.iter().find(|entry| entry.key == key).map(|entry| &*entry.value)
    }
}

/// The real path and the size of the file at `location`.
fn resolve(location: &Path, model: Option<&Path>) -> Result<(PathBuf, u64)> {
    let model =
        model.ok_or_else(|| error!(Io, "its data is in {location:?}, so load the model by its path"))?;
    let is_inside =
        location.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
    ensure!(is_inside, Invalid, "its data is in {location:?}, outside the model's folder");

    let failed = |cause| error!(Io, "{location:?}: {cause}");
    let folder = model.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let folder = folder.canonicalize().map_err(failed)?;
    let path = folder.join(location).canonicalize().map_err(failed)?;
    // In Hugging Face's cache, a model and its data are both links into one folder of blobs.
    let is_beside = || model.canonicalize().is_ok_and(|model| model.parent() == path.parent());
    ensure!(
        path.starts_with(&folder) || is_beside(),
        Invalid,
        "{location:?} links out of the model's folder"
    );
    let metadata = path.metadata().map_err(failed)?;
    // Opening a pipe would wait for ever.
    ensure!(metadata.is_file(), Invalid, "its data is in {location:?}, which is no ordinary file");
    Ok((path, metadata.len()))
}
