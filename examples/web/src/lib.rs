//! kernlet-onnx as a WebAssembly module with no imports. `site/kernlet.js` is its other half.
//!
//! An instance holds one model. JavaScript fills buffers that it gets from [`push_argument`], calls [`load`]
//! or [`run`], and reads the JSON at [`reply`].

mod tensors;

use std::cell::RefCell;
use std::ffi::{CString, c_char};
use std::{mem, panic};

use kernlet_onnx::kernlet::{self, Context, Target};
use kernlet_onnx::{Dimension, ErrorKind, Model, Port, Runner};
use serde_json::{Value, json};

#[derive(Default)]
struct State {
    arguments: Vec<Vec<u8>>,
    loaded: Option<(Model, Runner)>,
    /// The elements that the last reply points to.
    outputs: Vec<Vec<u8>>,
}

thread_local! {
    static STATE: RefCell<State> = RefCell::default();
    /// It lies apart, since a panic leaves the state borrowed.
    static REPLY: RefCell<CString> = RefCell::default();
}

/// An error, as JavaScript learns of it.
struct Failure(ErrorKind, String);

impl From<kernlet_onnx::Error> for Failure {
    fn from(error: kernlet_onnx::Error) -> Self {
        Self(error.kind(), error.to_string())
    }
}

impl From<kernlet::Error> for Failure {
    fn from(error: kernlet::Error) -> Self {
        kernlet_onnx::Error::from(error).into()
    }
}

/// Adds a buffer of `len` bytes to the arguments of the next call, and replies with its address.
#[unsafe(no_mangle)]
pub extern "C" fn push_argument(len: usize) {
    answer(|state| {
        let mut buffer = Vec::new();
        if buffer.try_reserve_exact(len).is_err() {
            state.arguments.clear();
            return Err(Failure(ErrorKind::Limit, format!("cannot allocate {len} bytes")));
        }
        buffer.resize(len, 0);
        let address = buffer.as_mut_ptr().expose_provenance();
        state.arguments.push(buffer);
        Ok(address.into())
    });
}

/// Loads the file in the last argument, and replies with what it declares.
#[unsafe(no_mangle)]
pub extern "C" fn load() {
    // A panic ends in a trap, which says nothing of its cause.
    panic::set_hook(Box::new(|panic| set_reply(&json!({ "panic": panic.to_string() }))));
    answer(|state| {
        let model = Model::from_bytes(state.arguments.pop().unwrap_or_default())?;
        let (inputs, target) = (Value::from_iter(model.inputs().iter().map(describe)), Target::best());
        state.loaded = Some((model.clone(), model.runner(Context::new())));
        Ok(json!({ "inputs": inputs, "target": target.to_string() }))
    });
}

/// Runs the model, and replies with its outputs. Each input, in the model's order, is two arguments: the
/// lengths of its axes, and its elements.
#[unsafe(no_mangle)]
pub extern "C" fn run() {
    answer(|State { arguments, loaded, outputs }| {
        outputs.clear();
        let (model, runner) =
            loaded.as_mut().ok_or(Failure(ErrorKind::Input, "no model is loaded".into()))?;
        let inputs = (model.inputs().iter().zip(mem::take(arguments).as_chunks().0))
            .map(|(port, [shape, elements])| tensors::decode(port, shape, elements))
            .collect::<Result<Vec<_>, _>>()?;
        let names = model.inputs().iter().map(Port::name);
        let results = runner.run(names.zip(inputs.iter().map(|tensor| tensor.input())))?;
        *outputs = results.iter().map(tensors::encode).collect::<Result<_, _>>()?;
        Ok(Value::from_iter(results.iter().zip(outputs).map(|(output, elements)| {
            json!({
                "name": output.name(),
                "type": output.element_type().to_string(),
                "shape": output.shape(),
                "address": elements.as_ptr().expose_provenance(),
            })
        })))
    });
}

/// The outcome of the last call, up to a zero byte: `{"value"}`, `{"kind", "message"}` or `{"panic"}`.
#[unsafe(no_mangle)]
pub extern "C" fn reply() -> *const c_char {
    REPLY.with_borrow(|reply| reply.as_ptr())
}

fn answer(call: impl FnOnce(&mut State) -> Result<Value, Failure>) {
    set_reply(&match STATE.with_borrow_mut(call) {
        Ok(value) => json!({ "value": value }),
        Err(Failure(kind, message)) => json!({ "kind": format!("{kind:?}"), "message": message }),
    });
}

fn set_reply(reply: &Value) {
    REPLY.set(CString::new(reply.to_string()).expect("JSON escapes zero bytes"));
}

fn describe(port: &Port) -> Value {
    let axis = |axis: &Dimension| match axis {
        Dimension::Fixed(len) => json!(len),
        Dimension::Dynamic(name) => json!(name),
    };
    let shape = port.shape().map(|axes| Value::from_iter(axes.iter().map(axis)));
    json!({ "name": port.name(), "type": port.element_type().to_string(), "shape": shape })
}
