//! Loading a model.

use std::path::Path;
use std::sync::Arc;
use std::{fmt, fs};

use kernlet::{Context, Target};

use crate::env::Env;
use crate::error::{ensure, error};
use crate::file::{self, File};
use crate::plan::Plan;
use crate::value::{Pool, Value};
use crate::{Port, Result, Runner, rewrite};

/// A loaded model, with its graph rewritten and its weights packed.
///
/// It is immutable, and a clone shares its weights.
#[derive(Clone)]
pub struct Model(pub(crate) Arc<Loaded>);

pub(crate) struct Loaded {
    pub plan: Plan,
    pub inputs: Vec<Port>,
    pub outputs: Vec<Port>,
    pub memory_limit: usize,
}

impl Model {
    /// Loads a file with the default [`LoadOptions`].
    ///
    /// # Errors
    /// Those of [`LoadOptions::load`].
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Self::options().load(path)
    }

    /// Loads the bytes of a file with the default [`LoadOptions`].
    ///
    /// # Errors
    /// Those of [`LoadOptions::from_bytes`].
    pub fn from_bytes(bytes: impl Into<Vec<u8>>) -> Result<Self> {
        Self::options().from_bytes(bytes)
    }

    /// The default options, to change before loading.
    pub fn options() -> LoadOptions {
        LoadOptions::default()
    }

    /// What a run must be given.
    pub fn inputs(&self) -> &[Port] {
        &self.0.inputs
    }

    /// What a run gives.
    pub fn outputs(&self) -> &[Port] {
        &self.0.outputs
    }

    /// The operator of each node that is left after the rewrites, in the order in which they run. The names
    /// of fused operators may change between releases.
    pub fn operators(&self) -> impl Iterator<Item = &str> {
        self.0.plan.nodes().map(|node| node.kind)
    }

    /// A runner on the threads of `cx`.
    pub fn runner(&self, cx: Context) -> Runner {
        Runner::new(self.clone(), cx)
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Model")
            .field("inputs", &self.inputs())
            .field("outputs", &self.outputs())
            .finish_non_exhaustive()
    }
}

/// How to load a [`Model`].
///
/// ```no_run
/// let model = kernlet_onnx::Model::options().memory_limit(1 << 30).load("upload.onnx")?;
/// # Ok::<(), kernlet_onnx::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use = "call `load` or `from_bytes` to get the model"]
pub struct LoadOptions {
    rewrites: bool,
    memory_limit: usize,
    target: Target,
}

impl Default for LoadOptions {
    fn default() -> Self {
        Self { rewrites: true, memory_limit: usize::MAX, target: Target::best() }
    }
}

impl LoadOptions {
    /// Whether constants are folded and nodes are fused. The default is `true`. Without that, each node runs
    /// as the file has it, and results differ in their last bits.
    pub fn rewrites(self, rewrites: bool) -> Self {
        Self { rewrites, ..self }
    }

    /// The most bytes for the file, for the model's weights, and for the tensors of each runner. The default
    /// is no limit. kernlet's scratch, a few megabytes for each thread, is not counted.
    pub fn memory_limit(self, bytes: usize) -> Self {
        Self { memory_limit: bytes, ..self }
    }

    /// The target that the weights are packed for. The default is the best one. Layers with weights may keep
    /// to it whatever a runner's context says, so set both alike.
    pub fn target(self, target: Target) -> Self {
        Self { target, ..self }
    }

    /// Loads a file, and its external weights from the same folder.
    ///
    /// # Errors
    /// If a file cannot be read, is damaged or is beyond a limit, if this CPU lacks the target, or if the model
    /// needs what this crate lacks. The message then lists every missing operator.
    pub fn load(&self, path: impl AsRef<Path>) -> Result<Model> {
        let path = path.as_ref();
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        self.read(path)
            .and_then(|bytes| self.build(bytes, Some(folder)))
            .map_err(|error| error.at(path.display()))
    }

    /// Loads the bytes of a file.
    ///
    /// # Errors
    /// Those of [`load`](Self::load), or if the model has external weights.
    pub fn from_bytes(&self, bytes: impl Into<Vec<u8>>) -> Result<Model> {
        self.build(bytes.into(), None)
    }

    fn read(&self, path: &Path) -> Result<Vec<u8>> {
        let (size, limit) =
            (fs::metadata(path).map_err(|cause| error!(Io, "{cause}"))?.len(), self.memory_limit);
        ensure!(size <= limit as u64, Limit, "the file's {size} bytes exceed the memory limit of {limit}");
        fs::read(path).map_err(|cause| error!(Io, "{cause}"))
    }

    fn build(&self, bytes: Vec<u8>, folder: Option<&Path>) -> Result<Model> {
        let Self { rewrites, memory_limit, target } = *self;
        let (mut cx, pool) = (Context::new().with_target(target)?, Pool::counting(memory_limit));
        let env = &mut Env::new(&mut cx, &pool);
        let File { mut graph, inputs, outputs } = file::read(env, bytes, folder, rewrites)?;
        if rewrites {
            rewrite::apply(&mut graph, env)?;
        }
        let sample = |port: &Port| Value::new(&pool, port.element_type, &port.sample_shape()?).ok();
        let plan = Plan::new(graph, env, inputs.iter().map(sample).collect())?;
        Ok(Model(Arc::new(Loaded { plan, inputs, outputs, memory_limit })))
    }
}
