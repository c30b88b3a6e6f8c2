//! Reading a model file into a graph. The file is not trusted.

mod node;
mod order;
mod proto;
mod scope;
mod tensor;

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

pub(crate) use node::NodeSpec;
use prost::Message;

use self::proto::{GraphProto, ModelProto, ValueInfoProto};
use self::scope::{Loader, Scope};
use crate::env::Env;
use crate::error::{ensure, error};
use crate::graph::Graph;
use crate::{Dimension, ElementType, Port, Result, ops};

/// Older opsets define many operators otherwise.
const OLDEST_OPSET: i64 = 7;

pub(crate) struct File {
    pub graph: Graph,
    pub inputs: Vec<Port>,
    pub outputs: Vec<Port>,
}

/// Reads a model whose external data lies in `folder`. `rewrites` is for the graphs within nodes.
pub(crate) fn read(env: &mut Env<'_>, bytes: Vec<u8>, folder: Option<&Path>, rewrites: bool) -> Result<File> {
    let model = ModelProto::decode(prost::bytes::Bytes::from(bytes))
        .map_err(|cause| error!(Invalid, "this is no ONNX model, or a damaged one: {cause}"))?;
    let graph =
        model.graph.as_ref().ok_or_else(|| error!(Invalid, "this is no ONNX model: it has no graph"))?;
    let mut missing = BTreeSet::new();
    find_missing_operators(graph, &mut missing);
    ensure!(missing.is_empty(), Unsupported, "unsupported operators: {}", Vec::from_iter(missing).join(", "));
    let opset = model.opset_import.iter().find(|set| is_standard(&set.domain));
    let opset = opset.ok_or_else(|| error!(Invalid, "the model names no opset"))?.version;
    ensure!(
        opset >= OLDEST_OPSET,
        Unsupported,
        "the model has opset {opset}, but the oldest supported is {OLDEST_OPSET}"
    );

    // Old exporters list the weights among the inputs.
    let weights: HashSet<_> = graph.initializer.iter().map(|tensor| &tensor.name).collect();
    let inputs: Vec<_> = graph.input.iter().filter(|input| !weights.contains(&input.name)).collect();
    let mut scope = Scope::default();
    inputs.iter().try_for_each(|input| scope.add_input(&input.name))?;
    let inputs = inputs.into_iter().map(port).collect::<Result<_>>()?;
    let outputs = graph.output.iter().map(port).collect::<Result<_>>()?;
    let graph = Loader { env, folder, opset, rewrites, scopes: Vec::new() }.read(graph, scope)?.graph;
    Ok(File { graph, inputs, outputs })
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
    let shape = tensor.shape.as_ref().map(|shape| shape.dim.iter().map(dimension).collect());
    Ok(Port { name: name.clone(), element_type, shape })
}
