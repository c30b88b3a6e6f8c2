//! Loading a model.

use std::path::Path;
use std::sync::Arc;
use std::{fmt, fs};

use kernlet::{Context, Target};

use crate::env::Env;
use crate::error::{ensure, error};
use crate::file::File;
use crate::plan::{Plan, REHEARSAL_BYTES};
use crate::value::{Pool, Value};
use crate::{Port, Result, Runner, rewrite};

/// What the weights may take unless a limit is set, beside a multiple of the model's files. A short file could
/// otherwise have one tensor packed for any number of layers.
const WEIGHT_BYTES: usize = 256 << 20;
const WEIGHT_BYTES_PER_BYTE: usize = 32;
/// The same for the [work](Env::spend) of loading.
const WORK_BYTES: usize = 64 << 20;
const WORK_BYTES_PER_BYTE: usize = 8;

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
    memory_limit: Option<usize>,
    target: Target,
}

impl Default for LoadOptions {
    fn default() -> Self {
        Self { rewrites: true, memory_limit: None, target: Target::best() }
    }
}

impl LoadOptions {
    /// Whether constants are folded and nodes are fused. The default is `true`. Without that, each node runs
    /// as the file has it, and results differ in their last bits.
    pub fn rewrites(self, rewrites: bool) -> Self {
        Self { rewrites, ..self }
    }

    /// The most bytes for the file, for the model's weights, and for the tensors of each runner. kernlet's
    /// scratch, a few megabytes for each thread, is not counted. Nothing limits the time of a run.
    ///
    /// By default only the weights have a limit, of 256 MiB and 32 times the size of the model's files.
    pub fn memory_limit(self, bytes: usize) -> Self {
        Self { memory_limit: Some(bytes), ..self }
    }

    /// The target that the weights are packed for. The default is the best one. Layers with weights may keep
    /// to it whatever a runner's context says, so set both alike.
    pub fn target(self, target: Target) -> Self {
        Self { target, ..self }
    }

    /// Loads a file, and its external weights from its folder or below. A link may lead out of the folder only
    /// if the model is a link to the same place, as in Hugging Face's cache.
    ///
    /// # Errors
    /// If a file cannot be read, is damaged or is beyond a limit, if this CPU lacks the target, or if the model
    /// needs what this crate lacks. The message then lists every missing operator.
    pub fn load(&self, path: impl AsRef<Path>) -> Result<Model> {
        let path = path.as_ref();
        self.read(path)
            .and_then(|bytes| self.build(bytes, Some(path)))
            .map_err(|error| error.at(path.display()))
    }

    /// Loads the bytes of a file.
    ///
    /// # Errors
    /// Those of [`load`](Self::load), or if the model has external weights.
    pub fn from_bytes(&self, bytes: impl Into<Vec<u8>>) -> Result<Model> {
        let bytes = bytes.into();
        self.check_size(bytes.len() as u64)?;
        self.build(bytes, None)
    }

    fn read(&self, path: &Path) -> Result<Vec<u8>> {
        let metadata = fs::metadata(path).map_err(|cause| error!(Io, "{cause}"))?;
        // A device or a pipe may never end.
        ensure!(metadata.is_file(), Io, "this is no ordinary file");
        self.check_size(metadata.len())?;
        fs::read(path).map_err(|cause| error!(Io, "{cause}"))
    }

    fn check_size(&self, size: u64) -> Result<()> {
        let limit = self.memory_limit.unwrap_or(usize::MAX);
        ensure!(size <= limit as u64, Limit, "the file's {size} bytes exceed the memory limit of {limit}");
        Ok(())
    }

    fn build(&self, bytes: Vec<u8>, path: Option<&Path>) -> Result<Model> {
        let memory_limit = self.memory_limit.unwrap_or(usize::MAX);
        let mut cx = Context::new().with_target(self.target)?;
        let mut file = File::parse(bytes, path, memory_limit)?;
        let by_size = |fixed: usize, per_byte| fixed.saturating_add(file.bytes.saturating_mul(per_byte));
        let pool = Pool::counting(self.memory_limit.unwrap_or(by_size(WEIGHT_BYTES, WEIGHT_BYTES_PER_BYTE)));
        let env = &mut Env::new(&mut cx, &pool);
        env.allowance = by_size(WORK_BYTES, WORK_BYTES_PER_BYTE);

        let mut graph = file.take_graph(env, self.rewrites)?;
        if self.rewrites {
            rewrite::apply(&mut graph, env)?;
        }
        let File { inputs, outputs, .. } = file;
        let scratch = Pool::counting(memory_limit.min(REHEARSAL_BYTES));
        let sample = |port: &Port| Value::new(&scratch, port.element_type, &port.sample_shape()?).ok();
        let plan = Plan::new(graph, env, inputs.iter().map(sample).collect())?;
        Ok(Model(Arc::new(Loaded { plan, inputs, outputs, memory_limit })))
    }
}
