//! A model as rewrites see it: nodes in the order in which they run, and the values between them.

use std::any::Any;
use std::fmt;

use crate::operator::Operator;
use crate::value::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct ValueId(pub usize);

/// A node's place in the order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct NodeId(usize);

pub(crate) struct Node {
    /// Its name in the file, or else that of its first output.
    pub name: String,
    /// Its operator's name in ONNX, or what a rewrite has called it.
    pub kind: &'static str,
    pub operator: Box<dyn Operator>,
    pub inputs: Vec<Option<ValueId>>,
    pub outputs: Vec<Option<ValueId>>,
}

impl Node {
    pub fn input(&self, index: usize) -> Option<ValueId> {
        *self.inputs.get(index)?
    }

    pub fn output(&self) -> Option<ValueId> {
        *self.outputs.first()?
    }

    /// Sets an input, beyond the last one too.
    pub fn set_input(&mut self, index: usize, value: Option<ValueId>) {
        self.inputs.resize(self.inputs.len().max(index + 1), None);
        self.inputs[index] = value;
    }

    /// The operator, if it is an `Op`.
    pub fn op<Op: Operator>(&self) -> Option<&Op> {
        (&*self.operator as &dyn Any).downcast_ref()
    }

    pub fn op_mut<Op: Operator>(&mut self) -> Option<&mut Op> {
        (&mut *self.operator as &mut dyn Any).downcast_mut()
    }
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} node {:?}", self.kind, self.name)
    }
}

#[derive(Default)]
struct Slot {
    constant: Option<Value>,
    producer: Option<NodeId>,
    /// By nodes, and as an output of the graph.
    uses: usize,
}

/// Every change keeps the counts of uses right, and removes what has lost its last one.
#[derive(Default)]
pub(crate) struct Graph {
    nodes: Vec<Option<Node>>,
    slots: Vec<Slot>,
    pub inputs: Vec<ValueId>,
    outputs: Vec<ValueId>,
    /// The values that may pass from one layer to the next in bands of rows.
    pub links: Vec<ValueId>,
}

impl Graph {
    pub fn add_value(&mut self) -> ValueId {
        self.slots.push(Slot::default());
        ValueId(self.slots.len() - 1)
    }

    pub fn add_constant(&mut self, value: Value) -> ValueId {
        let id = self.add_value();
        self.slots[id.0].constant = Some(value);
        id
    }

    /// Adds a node that runs after all others.
    pub fn push(&mut self, node: Node) {
        self.nodes.push(None);
        self.put(NodeId(self.nodes.len() - 1), node);
    }

    /// Names the results, and removes all that does not lead to them.
    pub fn finish(&mut self, outputs: Vec<ValueId>) {
        outputs.iter().for_each(|output| self.slots[output.0].uses += 1);
        self.outputs = outputs;
        self.prune((0..self.slots.len()).map(ValueId).collect());
    }

    pub fn outputs(&self) -> &[ValueId] {
        &self.outputs
    }

    pub fn value_count(&self) -> usize {
        self.slots.len()
    }

    /// Every place, first to last. A rewrite may have emptied some.
    pub fn node_ids(&self) -> impl DoubleEndedIterator<Item = NodeId> + use<> {
        (0..self.nodes.len()).map(NodeId)
    }

    pub fn node(&self, id: NodeId) -> Option<&Node> {
        self.nodes[id.0].as_ref()
    }

    pub fn constant(&self, value: ValueId) -> Option<&Value> {
        self.slots[value.0].constant.as_ref()
    }

    pub fn uses(&self, value: ValueId) -> usize {
        self.slots[value.0].uses
    }

    /// The node whose first output is `value`.
    pub fn producer(&self, value: ValueId) -> Option<(NodeId, &Node)> {
        let id = self.slots[value.0].producer?;
        Some((id, self.node(id).filter(|node| node.output() == Some(value))?))
    }

    /// The same, if `value` has one use and the node gives nothing else. Its reader can then absorb it.
    pub fn sole_producer(&self, value: ValueId) -> Option<(NodeId, &Node)> {
        let uses =
            |node: &Node| node.outputs.iter().flatten().map(|&output| self.uses(output)).sum::<usize>();
        self.producer(value).filter(|(_, node)| uses(node) == 1)
    }

    /// Lets `change` alter the node at `id`, which then may read any value from before it.
    pub fn edit<R>(&mut self, id: NodeId, change: impl FnOnce(&mut Node) -> R) -> R {
        let mut node = self.take(id);
        let old_inputs = node.inputs.iter().flatten().copied().collect();
        let result = change(&mut node);
        self.put(id, node);
        self.prune(old_inputs);
        result
    }

    /// Computes the outputs of the node at `id`, the last of a pattern, in another way.
    pub fn replace(
        &mut self,
        id: NodeId,
        kind: &'static str,
        operator: impl Operator,
        inputs: &[Option<ValueId>],
    ) {
        self.edit(id, |node| {
            (node.kind, node.operator, node.inputs) = (kind, Box::new(operator), inputs.to_vec())
        });
    }

    /// Lets the [sole producer](Self::sole_producer) of an input of `reader` take its place and its outputs,
    /// once `change` has made it do the work of both.
    pub fn absorb(&mut self, producer: NodeId, reader: NodeId, change: impl FnOnce(&mut Node)) {
        let (mut node, reader_node) = (self.take(producer), self.take(reader));
        let old_inputs = node.inputs.iter().chain(&reader_node.inputs).flatten().copied().collect();
        node.outputs = reader_node.outputs;
        change(&mut node);
        self.put(reader, node);
        self.prune(old_inputs);
    }

    /// Replaces the node at `id` with its constant `results`.
    pub fn fold(&mut self, id: NodeId, results: impl IntoIterator<Item = Value>) {
        let node = self.take(id);
        for (output, result) in node.outputs.iter().zip(results) {
            if let Some(output) = output {
                self.slots[output.0].constant = Some(result);
            }
        }
        self.prune(node.inputs.into_iter().chain(node.outputs).flatten().collect());
    }

    /// The nodes in order, and each value's constant.
    pub fn into_parts(self) -> (Vec<Node>, Vec<Option<Value>>) {
        (
            self.nodes.into_iter().flatten().collect(),
            self.slots.into_iter().map(|slot| slot.constant).collect(),
        )
    }

    fn put(&mut self, id: NodeId, node: Node) {
        node.inputs.iter().flatten().for_each(|input| self.slots[input.0].uses += 1);
        node.outputs.iter().flatten().for_each(|output| self.slots[output.0].producer = Some(id));
        self.nodes[id.0] = Some(node);
    }

    fn take(&mut self, id: NodeId) -> Node {
        let node = self.nodes[id.0].take().expect("there is a node at that place");
        node.inputs.iter().flatten().for_each(|input| self.slots[input.0].uses -= 1);
        node.outputs.iter().flatten().for_each(|output| self.slots[output.0].producer = None);
        node
    }

    /// Removes those of the `suspects` that have no use, and in turn what only they needed.
    fn prune(&mut self, mut suspects: Vec<ValueId>) {
        while let Some(value) = suspects.pop() {
            if self.uses(value) > 0 {
                continue;
            }
            self.slots[value.0].constant = None;
            let is_unused = |node: &Node| node.outputs.iter().flatten().all(|&output| self.uses(output) == 0);
            if let Some(id) = self.slots[value.0].producer.filter(|&id| self.node(id).is_some_and(is_unused))
            {
                suspects.extend(self.take(id).inputs.into_iter().flatten());
            }
        }
    }
}
