//! Reading a model file into a graph. The file is not trusted.

mod census;
mod external;
mod node;
mod order;
mod proto;
mod scope;
mod tensor;

use std::collections::{BTreeSet, HashSet};
use std::ops::RangeInclusive;
use std::path::Path;

pub(crate) use node::NodeSpec;
use prost::Message;

use self::external::ExternalFiles;
use self::proto::{GraphProto, ModelProto, ValueInfoProto};
use self::scope::{Loader, Scope};
use crate::env::Env;
use crate::error::{ensure, error};
use crate::graph::Graph;
use crate::value::MAX_RANK;
use crate::{Dimension, ElementType, Port, Result, ops};

/// Older opsets define many operators otherwise, and so may newer ones.
const OPSETS: RangeInclusive<i64> = 7..=29;
/// A run searches the inputs for each name that it is given.
const MAX_INPUTS: usize = 4096;
/// What parsing may take, beside a multiple of the file's size.
const PARSED_BYTES: usize = 64 << 20;
const PARSED_BYTES_PER_BYTE: usize = 8;

/// A model that is parsed, and has no operator that we lack.
pub(crate) struct File {
    pub inputs: Vec<Port>,
    pub outputs: Vec<Port>,
    /// Of the model and its external weights.
    pub bytes: usize,
    graph: GraphProto,
    opset: i64,
    external: ExternalFiles,
}

impl File {
    /// Parses `bytes`, which may have been read from a `path`, in at most `limit` bytes more.
    pub fn parse(bytes: Vec<u8>, path: Option<&Path>, limit: usize) -> Result<Self> {
        let (size, parsed) = (bytes.len(), census::parsed_bytes(&bytes)?);
        let limit = size.saturating_mul(PARSED_BYTES_PER_BYTE).saturating_add(PARSED_BYTES).min(limit);
        ensure!(
            parsed <= limit,
            Limit,
            "parsing the file's {size} bytes takes {parsed}, beyond the limit of {limit}"
        );
        let model = ModelProto::decode(prost::bytes::Bytes::from(bytes)).map_err(census::damaged)?;
        let mut graph =
            model.graph.ok_or_else(|| error!(Invalid, "this is no ONNX model: it has no graph"))?;

        let mut missing = BTreeSet::new();
        find_missing_operators(&graph, &mut missing);
        ensure!(
            missing.is_empty(),
            Unsupported,
            "unsupported operators: {}",
            Vec::from_iter(missing).join(", ")
        );
        let opset = model.opset_import.iter().find(|set| is_standard(&set.domain));
        let opset = opset.ok_or_else(|| error!(Invalid, "the model names no opset"))?.version;
        let (oldest, newest) = OPSETS.into_inner();
        ensure!(
            OPSETS.contains(&opset),
            Unsupported,
            "the model has opset {opset}, but only {oldest} to {newest} are supported"
        );

        // Old exporters list the weights among the inputs.
        let weights: HashSet<_> = graph.initializer.iter().map(|tensor| &tensor.name).collect();
        graph.input.retain(|input| !weights.contains(&input.name));
        let count = graph.input.len();
        ensure!(count <= MAX_INPUTS, Limit, "the model has {count} inputs, but the limit is {MAX_INPUTS}");
        let inputs = graph.input.iter().map(port).collect::<Result<_>>()?;
        let outputs = graph.output.iter().map(port).collect::<Result<_>>()?;

        let mut external = ExternalFiles::default();
        external.add(&graph, path)?;
        Ok(Self { inputs, outputs, bytes: size.saturating_add(external.bytes()), graph, opset, external })
    }

    /// Reads the weights and the nodes, and lets go of the file. `rewrites` is for the graphs within nodes.
    pub fn take_graph(&mut self, env: &mut Env<'_>, rewrites: bool) -> Result<Graph> {
        let mut scope = Scope::default();
        self.inputs.iter().try_for_each(|input| scope.add_input(&input.name))?;
        let mut loader =
            Loader { env, files: &self.external, opset: self.opset, rewrites, scopes: Vec::new() };
        Ok(loader.read(&std::mem::take(&mut self.graph), scope)?.graph)
    }
}

fn is_standard(domain: &str) -> bool {
    matches!(domain, "" | "ai.onnx")
}

fn find_missing_operators(graph: &GraphProto, missing: &mut BTreeSet<String>) {
    for node in &graph.node {
        let name = node.full_op_type();
        if ops::find(&name).is_none() {
            missing.insert(name.escape_debug().to_string());
        }
        node.graphs().for_each(|graph| find_missing_operators(graph, missing));
    }
}

impl proto::NodeProto {
    /// The operator's name, after its domain unless that is the standard one.
    fn full_op_type(&self) -> String {
        if is_standard(&self.domain) {
            self.op_type.clone()
        } else {
            format!("{}.{}", self.domain, self.op_type)
        }
    }
}

fn port(info: &ValueInfoProto) -> Result<Port> {
    let name = &info.name;
    let tensor = info.r#type.as_ref().and_then(|ty| ty.tensor_type.as_ref());
    let tensor = tensor.ok_or_else(|| error!(Unsupported, "{name:?} is not declared as a tensor"))?;
    let element_type = ElementType::from_code(tensor.elem_type.into())
        .map_err(|error| error.at(format_args!("{name:?}")))?;
    let dimension = |axis: &proto::DimensionProto| match axis.dim_value.map(usize::try_from) {
        Some(Ok(len)) => Dimension::Fixed(len),
        _ => Dimension::Dynamic(axis.dim_param.clone()),
    };
    let rank = tensor.shape.as_ref().map_or(0, |shape| shape.dim.len());
    ensure!(rank <= MAX_RANK, Limit, "{name:?} has {rank} axes, but the limit is {MAX_RANK}");
    let shape = tensor.shape.as_ref().map(|shape| shape.dim.iter().map(dimension).collect());
    Ok(Port { name: name.clone(), element_type, shape })
}
