//! Reads one case file.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use kernlet::half::{bf16, f16};
use kernlet::ops::Activation;
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde_json::{Map, Value};

use crate::array::Array;
use crate::{Result, host};

pub struct Case {
    pub op: String,
    pub attributes: Attributes,
    pub rtol: f64,
    pub atol: f64,
    pub dtype: Dtype,
    pub tensors: HashMap<String, Array>,
    dtypes: HashMap<String, Dtype>,
}

impl Case {
    pub fn load(path: &Path) -> Result<Self> {
        let bytes = host::read(path)?;
        let (_, header) = SafeTensors::read_metadata(&bytes)?;
        let text = header.metadata().as_ref().and_then(|entries| entries.get("case"));
        let json: Value = serde_json::from_str(text.ok_or("the metadata has no `case`")?)?;
        let file = SafeTensors::deserialize(&bytes)?;
        let tensors = file.iter().map(|(name, view)| Ok((name.to_string(), widen(&view)?)));
        Ok(Self {
            op: json["op"].as_str().ok_or("`op` must be a string")?.to_string(),
            attributes: Attributes {
                values: json["attrs"].as_object().ok_or("`attrs` must be an object")?.clone(),
                read: RefCell::default(),
            },
            rtol: json["rtol"].as_f64().ok_or("`rtol` must be a number")?,
            atol: json["atol"].as_f64().ok_or("`atol` must be a number")?,
            dtype: file.tensor("in0")?.dtype(),
            tensors: tensors.collect::<Result<_>>()?,
            dtypes: file.iter().map(|(name, view)| (name.to_string(), view.dtype())).collect(),
        })
    }

    pub fn input(&self, index: usize) -> Result<&Array> {
        Ok(self.optional_input(index).ok_or(format!("`in{index}` is missing"))?)
    }

    /// Whether an operand is a boolean tensor.
    pub fn is_boolean(&self, index: usize) -> bool {
        self.dtype_of(index) == Some(Dtype::BOOL)
    }

    pub fn dtype_of(&self, index: usize) -> Option<Dtype> {
        self.dtypes.get(&format!("in{index}")).copied()
    }

    /// Whether the operator reads or writes bytes.
    pub fn is_int8(&self) -> bool {
        matches!(self.dtype, Dtype::U8 | Dtype::I8) || self.op.ends_with("QuantizeLinear")
    }

    pub fn optional_input(&self, index: usize) -> Option<&Array> {
        self.tensors.get(&format!("in{index}"))
    }

    /// `None` if the call must be refused.
    pub fn expected(&self) -> Option<&Array> {
        self.tensors.get("out")
    }
}

fn widen(view: &TensorView) -> Result<Array> {
    fn values<T: bytemuck::Pod>(view: &TensorView, widen: fn(T) -> f64) -> Vec<f64> {
        bytemuck::pod_collect_to_vec(view.data()).into_iter().map(widen).collect()
    }
    let values = match view.dtype() {
        Dtype::F32 => values::<f32>(view, f64::from),
        Dtype::F16 => values::<f16>(view, f64::from),
        Dtype::BF16 => values::<bf16>(view, f64::from),
        Dtype::BOOL | Dtype::U8 => values::<u8>(view, f64::from),
        Dtype::I8 => values::<i8>(view, f64::from),
        Dtype::I32 => values::<i32>(view, f64::from),
        Dtype::I64 => values(view, |index: i64| index as f64),
        other => return Err(format!("a tensor holds {other}, which no operator takes").into()),
    };
    Ok(Array { shape: view.shape().to_vec(), values })
}

/// An operator's settings. One that goes unread fails the case, as it might change the result.
pub struct Attributes {
    values: Map<String, Value>,
    read: RefCell<BTreeSet<&'static str>>,
}

impl Attributes {
    fn get<'a, T>(&'a self, name: &'static str, parse: impl Fn(&'a Value) -> Option<T>) -> Result<Option<T>> {
        self.read.borrow_mut().insert(name);
        let parsed = |value| parse(value).ok_or_else(|| format!("`{name}` cannot be {value}").into());
        self.values.get(name).map(parsed).transpose()
    }

    pub fn float(&self, name: &'static str, default: f32) -> Result<f32> {
        Ok(self.get(name, Value::as_f64)?.map_or(default, |value| value as f32))
    }

    pub fn integer(&self, name: &'static str, default: i64) -> Result<i64> {
        Ok(self.get(name, Value::as_i64)?.unwrap_or(default))
    }

    pub fn text(&self, name: &'static str) -> Result<Option<&str>> {
        self.get(name, Value::as_str)
    }

    pub fn sizes(&self, name: &'static str) -> Result<Option<Vec<usize>>> {
        self.get(name, |value| serde_json::from_value(value.clone()).ok())
    }

    pub fn integers(&self, name: &'static str) -> Result<Option<Vec<i64>>> {
        self.get(name, |value| serde_json::from_value(value.clone()).ok())
    }

    pub fn floats(&self, name: &'static str) -> Result<Option<Vec<f32>>> {
        self.get(name, |value| serde_json::from_value(value.clone()).ok())
    }

    /// The option that the attribute names, or else the first.
    pub fn choice<T: Copy>(&self, name: &'static str, options: &[(&str, T)]) -> Result<T> {
        let chosen = self.get(name, |value| options.iter().find(|(text, _)| value == text))?;
        Ok(chosen.unwrap_or(&options[0]).1)
    }

    pub fn activation(&self) -> Result<Activation> {
        Ok(match self.text("activation")? {
            None => Activation::none(),
            Some("Relu") => Activation::relu(),
            Some("Relu6") => Activation::relu6(),
            Some("Sigmoid") => Activation::sigmoid(),
            Some("Tanh") => Activation::tanh(),
            Some("HardSwish") => Activation::hard_swish(),
            Some("Swish") => Activation::swish(),
            Some("Gelu") => Activation::gelu(),
            Some(other) => return Err(format!("unknown activation {other}").into()),
        })
    }

    pub fn ensure_all_read(&self) -> Result<()> {
        match self.values.keys().find(|name| !self.read.borrow().contains(name.as_str())) {
            Some(name) => Err(format!("unknown attribute `{name}`").into()),
            None => Ok(()),
        }
    }
}
