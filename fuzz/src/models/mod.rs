//! Arbitrary ONNX models. The tests of `kernlet-onnx` run a fixed sample of them too.

mod operands;
mod recipes;

use std::sync::LazyLock;

use kernlet::half::{bf16, f16};
use kernlet::{Context, TensorRef};
use kernlet_onnx::{Dimension, Element, ElementType, ErrorKind, Input, Model, Outputs, Port, Result};

use self::operands::Operand;
use self::recipes::RECIPES;
use crate::builder::{BOOL, Builder, int, ints, port};
use crate::choices::Choices;

const MEMORY_LIMIT: usize = 4 << 20;
/// A larger tensor is not read again, nor made an operand, which keeps each model quick.
const MOST_ELEMENTS: usize = 20_000;
/// In the order of their codes in ONNX, from 1 on. No tensor here has the codes 8, 14 and 15.
const TYPES: [ElementType; 16] = {
    use ElementType::*;
    [F32, U8, I8, U16, I16, I32, I64, I64, Bool, F16, F64, U32, U64, U64, U64, Bf16]
};

type Ramps = (Vec<f32>, Vec<f16>, Vec<bf16>, Vec<i64>, Vec<bool>, Vec<i8>, Vec<u8>);

/// The elements of every input.
static RAMPS: LazyLock<Ramps> = LazyLock::new(|| {
    let floats = (0..MOST_ELEMENTS).map(|index| (index * 7 % 11) as f32 * 0.37 - 1.5);
    let forms = |x: f32| {
        let byte = (x * 50.0) as i8;
        (x, f16::from_f32(x), bf16::from_f32(x), x.abs() as i64, x > 0.0, byte, byte as u8)
    };
    floats.map(forms).collect()
});

/// What is known of a value.
#[derive(Clone)]
pub struct Tensor {
    ty: i32,
    shape: Vec<usize>,
}

impl Tensor {
    fn is_small(&self) -> bool {
        self.shape.iter().fold(1usize, |product, &len| product.saturating_mul(len.max(1))) <= MOST_ELEMENTS
    }
}

type Named = (String, Tensor);

/// Loads and runs any `bytes`, which must not panic.
pub fn check_file(bytes: &[u8]) {
    for rewrites in [false, true] {
        let shape = |port: &Port| {
            let len = |axis: &Dimension| if let Dimension::Fixed(len) = *axis { len } else { 2 };
            port.shape().unwrap_or_default().iter().map(len).collect()
        };
        let _ = run(bytes, rewrites, shape);
    }
}

/// Builds a graph node by node, and keeps those that run. Nothing may panic, and the rewrites must keep the
/// types and shapes. Returns the model.
pub fn check_graph(choices: &mut Choices<'_>) -> Vec<u8> {
    let mut graph = Graph { builder: Builder::new(), inputs: Vec::new(), values: Vec::new(), choices };
    graph.builder.opset = graph.choices.pick(&[17, 17, 13, 11, 7, 18, 23, 24]);
    for _ in 0..=graph.choices.byte() % 5 {
        graph.follow_recipe();
    }
    let last = graph.values.len().saturating_sub(1);
    let outputs =
        graph.values.iter().enumerate().filter(|&(index, _)| index == last || graph.choices.byte() > 230);
    let outputs: Vec<_> = outputs.map(|(_, (name, _))| &**name).collect();
    match [false, true].map(|rewrites| graph.run(&outputs, rewrites)) {
        [Ok(plain), Ok(rewritten)] => {
            for (plain, rewritten) in plain.iter().zip(rewritten.iter()) {
                let [expected, got] = [plain, rewritten].map(|y| (y.element_type(), y.shape()));
                assert_eq!(expected, got, "{}", graph.describe());
            }
        }
        [Ok(_), Err(error)] => assert!(error.kind() == ErrorKind::Limit, "{error}\n{}", graph.describe()),
        [Err(_), _] => {}
    }
    graph.builder.to_bytes(&outputs)
}

/// Runs a model on inputs that have the `shape` of each port.
fn run(bytes: &[u8], rewrites: bool, shape: impl Fn(&Port) -> Vec<usize>) -> Result<Outputs> {
    let model = Model::options().rewrites(rewrites).memory_limit(MEMORY_LIMIT).from_bytes(bytes)?;
    let input = |port: &Port| match port.element_type().held_as() {
        ElementType::F32 => first_of(&RAMPS.0, &shape(port)).map(Input::from),
        ElementType::F16 => first_of(&RAMPS.1, &shape(port)).map(Input::from),
        ElementType::Bf16 => first_of(&RAMPS.2, &shape(port)).map(Input::from),
        ElementType::I64 => first_of(&RAMPS.3, &shape(port)).map(Input::from),
        ElementType::I8 => first_of(&RAMPS.5, &shape(port)).map(Input::from),
        ElementType::U8 => first_of(&RAMPS.6, &shape(port)).map(Input::from),
        _ => first_of(&RAMPS.4, &shape(port)).map(Input::from),
    };
    let inputs = model.inputs().iter().map(|port| Ok((port.name(), input(port)?)));
    model.runner(Context::new()).run(inputs.collect::<Result<Vec<_>>>()?)
}

/// A view of as many `elements` as fill `shape`.
fn first_of<'a, T: Element>(elements: &'a [T], shape: &[usize]) -> Result<TensorRef<'a, T>> {
    let len = shape.iter().copied().fold(1, usize::saturating_mul);
    Ok(TensorRef::new(&elements[..len.min(elements.len())], shape)?)
}

struct Graph<'c, 'b> {
    builder: Builder,
    inputs: Vec<Named>,
    /// The results of nodes.
    values: Vec<Named>,
    choices: &'c mut Choices<'b>,
}

impl Graph<'_, '_> {
    fn run(&self, outputs: &[&str], rewrites: bool) -> Result<Outputs> {
        let shape =
            |port: &Port| self.inputs.iter().find(|input| input.0 == port.name()).unwrap().1.shape.clone();
        run(&self.builder.to_bytes(outputs), rewrites, shape)
    }

    fn describe(&self) -> String {
        let nodes = self.builder.graph.node.iter();
        nodes.map(|node| format!("{:?} = {}{:?}\n", node.output, node.op_type, node.input)).collect()
    }

    fn follow_recipe(&mut self) {
        let mut x = match self.values.last() {
            Some(last) if self.choices.byte() < 220 => last.clone(),
            _ => self.any_value(),
        };
        let mut results: Vec<Named> = Vec::new();
        for step in self.choices.pick(RECIPES).split(';') {
            let result = (0..8).find_map(|attempt| {
                if attempt > 1 && results.is_empty() {
                    x = self.any_value();
                }
                self.try_step(step, &x, &results)
            });
            results.push(result.unwrap_or_else(|| results.last().unwrap_or(&x).clone()));
        }
    }

    /// Adds a node, and takes it back unless it runs.
    fn try_step(&mut self, step: &str, x: &Named, results: &[Named]) -> Option<Named> {
        let before = (self.builder.clone(), self.inputs.len());
        let names = self.add_node(step, x, results);
        let outputs = self.run(&names.iter().map(|name| &**name).collect::<Vec<_>>(), false);
        let known = |output: &kernlet_onnx::Output| {
            let ty = TYPES.iter().position(|&ty| ty == output.element_type()).unwrap() as i32 + 1;
            (output.name().to_owned(), Tensor { ty, shape: output.shape().into() })
        };
        let values: Vec<Named> = outputs.iter().flat_map(|outputs| outputs.iter().map(known)).collect();
        let first = values.first().filter(|_| values.iter().all(|value| value.1.is_small())).cloned();
        if first.is_some() {
            self.values.extend(values.into_iter().rev());
        } else {
            self.builder = before.0;
            self.inputs.truncate(before.1);
        }
        first
    }

    /// Returns the names of its outputs.
    fn add_node(&mut self, step: &str, x: &Named, results: &[Named]) -> Vec<String> {
        let mut words = step.split_whitespace();
        let operator = self.choices.pick(&words.next().unwrap().split('|').collect::<Vec<_>>());
        let (mut operands, mut attributes, mut more_outputs) = (Vec::<Option<Named>>::new(), Vec::new(), 0);
        for word in words {
            let first = operands.iter().flatten().find(|operand| operand.1.ty != BOOL).unwrap_or(x).1.clone();
            match word.split_once('=') {
                Some((_, "")) if self.choices.flag() => {}
                Some((name, "" | "!")) => attributes.push(self.choices.attribute(name, &first)),
                Some((name, list)) if list.starts_with('[') => attributes.push(ints(name, &parse_list(list))),
                Some((name, number)) => attributes.push(int(name, number.parse().unwrap())),
                None if word == "+" => more_outputs += usize::from(self.choices.byte() < 160),
                None if word == "++" => more_outputs += 2,
                None if word == "absent" || word.ends_with('?') && self.choices.flag() => operands.push(None),
                None if self.choices.rarely() => operands.push(self.choices.flag().then(|| self.any_value())),
                None if word == "x" => operands.push(Some(x.clone())),
                None => operands.push(Some(match word.strip_prefix('$') {
                    Some(place) => self.result(place, results),
                    None => self.new_operand(word.trim_end_matches('?'), &first),
                })),
            }
        }
        if self.choices.rarely() {
            operands.push(Some(self.any_value()));
        }
        while operands.pop_if(|operand| operand.is_none()).is_some() {}
        let names: Vec<_> =
            operands.iter().map(|operand| operand.as_ref().map_or("", |named| &named.0)).collect();
        let name = self.builder.node_with(operator, &names, attributes);
        let outputs = &mut self.builder.graph.node.last_mut().unwrap().output;
        outputs.extend((1..=more_outputs).map(|index| format!("{name}.{index}")));
        outputs.clone()
    }

    /// A step's result, as in `2`, or a later output of it, as in `2.1`.
    fn result(&self, place: &str, results: &[Named]) -> Named {
        let (step, output) = place.split_once('.').unwrap_or((place, "0"));
        let first = &results[step.parse::<usize>().unwrap()];
        let name = format!("{}.{output}", first.0);
        self.values.iter().find(|value| value.0 == name).unwrap_or(first).clone()
    }

    fn new_operand(&mut self, word: &str, first: &Tensor) -> Named {
        if let Some((name, word)) = word.split_once(':') {
            let ty = TYPES.iter().position(|ty| ty.to_string() == name).unwrap() as i32 + 1;
            return self.new_operand(word, &Tensor { ty, ..first.clone() });
        }
        let operand = match word.parse() {
            Ok(number) => Operand(Tensor { ty: first.ty, shape: Vec::new() }, vec![number]),
            Err(_) if word.starts_with('[') => Operand::list(&parse_list(word)),
            Err(_) => self.choices.operand(word, first),
        };
        let is_input = self.choices.byte() < if matches!(word, "like" | "same") { 128 } else { 16 };
        self.add_operand(operand, is_input)
    }

    fn any_value(&mut self) -> Named {
        if !self.values.is_empty() && self.choices.flag() {
            return self.values[usize::from(self.choices.byte()) % self.values.len()].clone();
        }
        let (operand, is_input) = (self.choices.any_operand(), self.choices.byte() < 220);
        self.add_operand(operand, is_input)
    }

    fn add_operand(&mut self, mut operand: Operand, is_input: bool) -> Named {
        if !operand.0.is_small() {
            operand.0.shape.iter_mut().for_each(|len| *len = 3.min(*len));
        }
        if !is_input || operand.0.shape.len() > 6 {
            return (self.builder.initializer(&operand.0.shape, operand.to_proto()), operand.0);
        }
        let (name, is_dynamic) = (format!("input{}", self.inputs.len()), self.choices.byte() < 80);
        let axes: Vec<_> =
            operand.0.shape.iter().map(|&len| if is_dynamic { -1 } else { len as i64 }).collect();
        self.builder.graph.input.push(port(&name, operand.0.ty, Some(&axes)));
        self.inputs.push((name.clone(), operand.0.clone()));
        (name, operand.0)
    }
}

fn parse_list(text: &str) -> Vec<i64> {
    text.trim_matches(['[', ']']).split(',').map(|number| number.parse().unwrap()).collect()
}
