//! A node of the file, as an operator reads its settings.

use std::ops::Range;

use super::proto::{AttributeProto, NodeProto};
use super::scope::{Loader, Scope};
use super::tensor;
use crate::error::{ensure, error};
use crate::graph::ValueId;
use crate::plan::Plan;
use crate::value::Value;
use crate::{Result, rewrite};

/// The values of `AttributeProto.type`.
#[derive(Clone, Copy, Debug)]
enum Kind {
    Float = 1,
    Int = 2,
    String = 3,
    Tensor = 4,
    Graph = 5,
    Floats = 6,
    Ints = 7,
    Strings = 8,
}

pub(crate) struct NodeSpec<'n, 'a, 'e> {
    pub(super) proto: &'n NodeProto,
    pub(super) inputs: Vec<Option<ValueId>>,
    pub(super) loader: &'n mut Loader<'a, 'e>,
}

impl<'n> NodeSpec<'n, '_, '_> {
    pub fn opset(&self) -> i64 {
        self.loader.opset
    }

    pub fn has_input(&self, index: usize) -> bool {
        self.inputs.get(index).is_some_and(Option::is_some)
    }

    pub fn has_output(&self, index: usize) -> bool {
        self.proto.output.get(index).is_some_and(|name| !name.is_empty())
    }

    pub fn output_count(&self) -> usize {
        self.proto.output.len()
    }

    /// An input, if it is an initializer or comes from a `Constant`.
    pub fn constant(&mut self, index: usize) -> Option<&Value> {
        self.loader.scope().graph.constant((*self.inputs.get(index)?)?)
    }

    pub fn set_constant(&mut self, index: usize, value: Value) {
        self.inputs.resize(self.inputs.len().max(index + 1), None);
        self.inputs[index] = Some(self.loader.scope().graph.add_constant(value));
    }

    /// Moves each input to its place among `places`.
    pub fn move_inputs(&mut self, places: &[usize]) -> Result<()> {
        let (given, most) = (std::mem::take(&mut self.inputs), places.len());
        ensure!(given.iter().skip(most).all(Option::is_none), Invalid, "there are more than {most} inputs");
        self.inputs.resize(places.iter().max().map_or(0, |last| last + 1), None);
        places.iter().zip(given).for_each(|(&place, input)| self.inputs[place] = input);
        Ok(())
    }

    /// Makes the attribute `name`, if it is there, the input `index`. Later opsets did that to many.
    pub fn promote(&mut self, name: &str, index: usize) -> Result<()> {
        let Some(attribute) = self.find(name) else { return Ok(()) };
        let (env, is) = (&mut *self.loader.env, |kind: Kind| attribute.r#type == kind as i32);
        let value = match attribute {
            AttributeProto { f, .. } if is(Kind::Float) => env.tensor(&[], &[*f]),
            AttributeProto { i, .. } if is(Kind::Int) => env.tensor(&[], &[*i]),
            AttributeProto { floats, .. } if is(Kind::Floats) => env.tensor(&[floats.len()], floats),
            AttributeProto { ints, .. } if is(Kind::Ints) => env.tensor(&[ints.len()], ints),
            AttributeProto { t: Some(t), .. } if is(Kind::Tensor) => tensor::read(env, t, self.loader.files),
            _ => Err(error!(Invalid, "attribute `{name}` holds no numbers")),
        };
        self.set_constant(index, value?);
        Ok(())
    }

    fn find(&self, name: &str) -> Option<&'n AttributeProto> {
        self.proto.attribute.iter().find(|attribute| attribute.name == name)
    }

    fn get(&self, name: &str, kind: Kind) -> Result<Option<&'n AttributeProto>> {
        let attribute = self.find(name);
        let fits = attribute.is_none_or(|attribute| attribute.r#type == kind as i32);
        ensure!(fits, Invalid, "attribute `{name}` must be of type {kind:?}");
        Ok(attribute)
    }

    pub fn int(&self, name: &str) -> Result<Option<i64>> {
        Ok(self.get(name, Kind::Int)?.map(|attribute| attribute.i))
    }

    pub fn required_int(&self, name: &str) -> Result<i64> {
        self.int(name)?.ok_or_else(|| error!(Invalid, "attribute `{name}` is missing"))
    }

    pub fn flag(&self, name: &str, default: bool) -> Result<bool> {
        Ok(self.int(name)?.map_or(default, |value| value != 0))
    }

    pub fn float(&self, name: &str) -> Result<Option<f32>> {
        Ok(self.get(name, Kind::Float)?.map(|attribute| attribute.f))
    }

    pub fn ints(&self, name: &str) -> Result<Option<&'n [i64]>> {
        Ok(self.get(name, Kind::Ints)?.map(|attribute| &attribute.ints[..]))
    }

    pub fn floats(&self, name: &str) -> Result<Option<&'n [f32]>> {
        Ok(self.get(name, Kind::Floats)?.map(|attribute| &attribute.floats[..]))
    }

    pub fn text(&self, name: &str) -> Result<Option<&'n str>> {
        self.get(name, Kind::String)?.map(|attribute| to_text(name, &attribute.s)).transpose()
    }

    pub fn texts(&self, name: &str) -> Result<Option<Vec<&'n str>>> {
        let texts =
            |attribute: &'n AttributeProto| attribute.strings.iter().map(|s| to_text(name, s)).collect();
        self.get(name, Kind::Strings)?.map(texts).transpose()
    }

    /// The option that the attribute names, or else the first.
    pub fn choice<T: Copy>(&self, name: &str, options: &[(&str, T)]) -> Result<T> {
        let text = self.text(name)?.unwrap_or(options[0].0);
        let chosen = options.iter().find(|option| option.0 == text);
        chosen
            .map(|option| option.1)
            .ok_or_else(|| error!(Unsupported, "`{name}` of {text:?} is not supported"))
    }

    /// The graph in the attribute `name`. What it reads of the graphs around it becomes further inputs of the
    /// node, in the range that is returned.
    pub fn graph(&mut self, name: &str) -> Result<(Plan, Range<usize>)> {
        let graph = self.get(name, Kind::Graph)?.and_then(|attribute| attribute.g.as_deref());
        let graph = graph.ok_or_else(|| error!(Invalid, "attribute `{name}` is missing"))?;
        let Scope { mut graph, captures, .. } = self.loader.read(graph, Scope::default())?;
        if self.loader.rewrites {
            rewrite::apply(&mut graph, self.loader.env)?;
        }
        let start = self.inputs.len();
        self.inputs.extend(captures.into_iter().map(Some));
        Ok((Plan::new(graph, self.loader.env, Vec::new())?, start..self.inputs.len()))
    }
}

fn to_text<'t>(name: &str, bytes: &'t [u8]) -> Result<&'t str> {
    str::from_utf8(bytes).map_err(|_| error!(Invalid, "attribute `{name}` is not UTF-8"))
}
