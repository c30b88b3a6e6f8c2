//! Writing a model's bytes, and comparing its rewritten form with the plain one.

use kernlet_onnx::kernlet::{Context, Tensor};
use kernlet_onnx::{Model, Outputs};
use prost::Message;

use crate::proto::*;

pub const F32: i32 = 1;
pub const I64: i32 = 7;
pub const BOOL: i32 = 9;

/// A graph whose values are numbered names.
#[derive(Clone)]
pub struct Builder {
    pub graph: GraphProto,
    pub opset: i64,
    /// The drawn tensor of each input that [`Self::input`] has made.
    pub inputs: Vec<(String, Tensor)>,
    rng: fastrand::Rng,
}

pub fn attribute(name: &str, kind: i32) -> AttributeProto {
    AttributeProto { name: name.into(), r#type: kind, ..Default::default() }
}

pub fn float(name: &str, f: f32) -> AttributeProto {
    AttributeProto { f, ..attribute(name, 1) }
}

pub fn int(name: &str, i: i64) -> AttributeProto {
    AttributeProto { i, ..attribute(name, 2) }
}

pub fn text(name: &str, s: &'static str) -> AttributeProto {
    AttributeProto { s: s.into(), ..attribute(name, 3) }
}

pub fn ints(name: &str, ints: &[i64]) -> AttributeProto {
    AttributeProto { ints: ints.into(), ..attribute(name, 7) }
}

/// A negative length is dynamic.
pub fn port(name: &str, elem_type: i32, shape: Option<&[i64]>) -> ValueInfoProto {
    let axis = |&len: &i64| DimensionProto { dim_value: (len >= 0).then_some(len), dim_param: String::new() };
    let shape = shape.map(|shape| TensorShapeProto { dim: shape.iter().map(axis).collect() });
    ValueInfoProto {
        name: name.into(),
        r#type: Some(TypeProto { tensor_type: Some(TensorTypeProto { elem_type, shape }) }),
    }
}

fn signed(shape: &[usize]) -> Vec<i64> {
    shape.iter().map(|&len| len as i64).collect()
}

impl Builder {
    pub fn new() -> Self {
        Self { graph: GraphProto::default(), opset: 17, inputs: Vec::new(), rng: fastrand::Rng::with_seed(1) }
    }

    fn fresh_name(&mut self) -> String {
        format!("v{:x}", self.rng.u32(..))
    }

    fn draw(&mut self, shape: &[usize], range: f32) -> Tensor {
        Tensor::from_fn(shape, |_| (2.0 * self.rng.f32() - 1.0) * range).unwrap()
    }

    /// An input of `f32`, whose values are drawn within ±4.
    pub fn input(&mut self, shape: &[usize]) -> String {
        let (name, tensor) = (self.fresh_name(), self.draw(shape, 4.0));
        self.graph.input.push(port(&name, F32, Some(&signed(shape))));
        self.inputs.push((name.clone(), tensor));
        name
    }

    pub fn initializer(&mut self, shape: &[usize], tensor: TensorProto) -> String {
        let name = self.fresh_name();
        self.graph.initializer.push(TensorProto { name: name.clone(), dims: signed(shape), ..tensor });
        name
    }

    pub fn floats(&mut self, shape: &[usize], values: &[f32]) -> String {
        self.initializer(
            shape,
            TensorProto { data_type: F32, float_data: values.into(), ..Default::default() },
        )
    }

    pub fn scalar(&mut self, value: f32) -> String {
        self.floats(&[], &[value])
    }

    /// Constants that are drawn within ±0.5.
    pub fn weights(&mut self, shape: &[usize]) -> String {
        let values = self.draw(shape, 0.5);
        self.floats(shape, values.as_slice())
    }

    pub fn integers(&mut self, shape: &[usize], values: &[i64]) -> String {
        self.initializer(
            shape,
            TensorProto { data_type: I64, int64_data: values.into(), ..Default::default() },
        )
    }

    pub fn list(&mut self, values: &[i64]) -> String {
        self.integers(&[values.len()], values)
    }

    pub fn node(&mut self, op_type: &str, inputs: &[&str]) -> String {
        self.node_with(op_type, inputs, [])
    }

    pub fn node_with(
        &mut self,
        op_type: &str,
        inputs: &[&str],
        attributes: impl Into<Vec<AttributeProto>>,
    ) -> String {
        let (name, (domain, op_type)) =
            (self.fresh_name(), op_type.rsplit_once('.').unwrap_or(("", op_type)));
        self.graph.node.push(NodeProto {
            domain: domain.into(),
            op_type: op_type.into(),
            input: inputs.iter().map(|&input| input.into()).collect(),
            output: vec![name.clone()],
            attribute: attributes.into(),
            ..Default::default()
        });
        name
    }

    /// `op_type` of `x` and a constant number.
    pub fn with_scalar(&mut self, op_type: &str, x: &str, number: f32) -> String {
        let number = self.scalar(number);
        self.node(op_type, &[x, &number])
    }

    pub fn to_bytes(&self, outputs: &[&str]) -> Vec<u8> {
        let output = outputs.iter().map(|name| port(name, F32, None)).collect();
        let opset_import = vec![OperatorSetIdProto { domain: String::new(), version: self.opset }];
        ModelProto { ir_version: 8, graph: Some(GraphProto { output, ..self.graph.clone() }), opset_import }
            .encode_to_vec()
    }

    pub fn load(&self, outputs: &[&str]) -> kernlet_onnx::Result<Model> {
        Model::from_bytes(self.to_bytes(outputs))
    }

    /// Runs `model` on the drawn inputs.
    pub fn run(&self, model: &Model) -> kernlet_onnx::Result<Outputs> {
        model.runner(Context::new()).run(self.inputs.iter().map(|(name, tensor)| (name, tensor)))
    }

    /// Requires that the rewrites leave these `operators`, and keep the `outputs`.
    #[track_caller]
    pub fn assert_rewritten(&self, outputs: &[&str], operators: &[&str]) {
        let [plain, rewritten] = [false, true]
            .map(|rewrites| Model::options().rewrites(rewrites).from_bytes(self.to_bytes(outputs)).unwrap());
        assert_eq!(rewritten.operators().collect::<Vec<_>>(), operators);
        for (expected, got) in self.run(&plain).unwrap().iter().zip(self.run(&rewritten).unwrap().iter()) {
            assert_eq!(got.shape(), expected.shape());
            let [expected, got] = [expected, got].map(|output| output.as_slice::<f32>().unwrap());
            let largest = expected.iter().fold(0.0, |largest, value| value.abs().max(largest));
            for (index, (expected, got)) in expected.iter().zip(got).enumerate() {
                assert!(
                    (got - expected).abs() <= 2e-5 * largest,
                    "element {index} is {got}, and not {expected}"
                );
            }
        }
    }
}
