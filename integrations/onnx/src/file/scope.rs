//! Turning the names of a graph, and of the graphs around it, into values.

use std::collections::HashMap;

use super::external::ExternalFiles;
use super::proto::{GraphProto, NodeProto};
use super::{NodeSpec, order, tensor};
use crate::env::Env;
use crate::error::{ensure, error};
use crate::graph::{Graph, Node, ValueId};
use crate::{Result, ops};

/// A graph that is being read.
#[derive(Default)]
pub(super) struct Scope {
    pub graph: Graph,
    names: HashMap<String, ValueId>,
    /// For each input of a graph within a node, its value in the graph around it.
    pub captures: Vec<ValueId>,
}

impl Scope {
    pub fn add_input(&mut self, name: &str) -> Result<()> {
        let id = self.graph.add_value();
        self.graph.inputs.push(id);
        self.define(name, id)
    }

    fn define(&mut self, name: &str, id: ValueId) -> Result<()> {
        ensure!(self.names.insert(name.to_owned(), id).is_none(), Invalid, "{name:?} is defined twice");
        Ok(())
    }
}

pub(super) struct Loader<'a, 'e> {
    pub env: &'a mut Env<'e>,
    pub files: &'a ExternalFiles,
    pub opset: i64,
    pub rewrites: bool,
    /// From the model's graph to the one that is being read.
    pub scopes: Vec<Scope>,
}

impl Loader<'_, '_> {
    /// Reads `graph` into a `scope` that has its inputs.
    pub fn read(&mut self, graph: &GraphProto, scope: Scope) -> Result<Scope> {
        self.scopes.push(scope);
        for tensor in &graph.initializer {
            let value = tensor::read(self.env, tensor, self.files);
            let value = value.map_err(|error| error.at(format_args!("tensor {:?}", tensor.name)))?;
            let id = self.scope().graph.add_constant(value);
            self.scope().define(&tensor.name, id)?;
        }
        for node in order::sorted(graph)? {
            self.add(node)
                .map_err(|error| error.at(format_args!("{} node {:?}", node.op_type, node.label())))?;
        }
        let outputs = graph.output.iter().map(|output| self.find(&output.name)).collect::<Result<_>>()?;
        self.scope().graph.finish(outputs);
        Ok(self.scopes.pop().expect("it was pushed above"))
    }

    pub fn scope(&mut self) -> &mut Scope {
        self.scopes.last_mut().expect("a graph is being read")
    }

    fn add(&mut self, proto: &NodeProto) -> Result<()> {
        let inputs = proto.input.iter().map(|name| (!name.is_empty()).then(|| self.find(name)).transpose());
        let inputs = inputs.collect::<Result<_>>()?;
        let (kind, parse) = ops::find(&proto.full_op_type()).expect("missing operators were refused");
        let mut spec = NodeSpec { proto, inputs, loader: self };
        let operator = parse(&mut spec)?;
        let NodeSpec { inputs, .. } = spec;
        let mut node = Node { name: proto.label().to_owned(), kind, operator, inputs, outputs: Vec::new() };
        let scope = self.scope();
        if let (Some(ops::Identity), Some(input), [name]) = (node.op(), node.input(0), &proto.output[..]) {
            return scope.define(name, input);
        }
        for name in &proto.output {
            let id = (!name.is_empty()).then(|| scope.graph.add_value());
            id.map(|id| scope.define(name, id)).transpose()?;
            node.outputs.push(id);
        }
        if node.outputs.iter().any(Option::is_some) {
            scope.graph.push(node);
        }
        Ok(())
    }

    /// The value called `name`. One from further out enters each graph as a constant, or else as an input.
    fn find(&mut self, name: &str) -> Result<ValueId> {
        let home = self.scopes.iter().rposition(|scope| scope.names.contains_key(name));
        let home = home.ok_or_else(|| error!(Invalid, "nothing is called {name:?}"))?;
        for depth in home + 1..self.scopes.len() {
            let id = self.scopes[depth - 1].names[name];
            let (constant, inner) =
                (self.scopes[depth - 1].graph.constant(id).cloned(), &mut self.scopes[depth]);
            if let Some(constant) = constant {
                let id = inner.graph.add_constant(constant);
                inner.define(name, id)?;
            } else {
                inner.add_input(name)?;
                inner.captures.push(id);
            }
        }
        Ok(self.scope().names[name])
    }
}
