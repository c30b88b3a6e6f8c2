//! What convolution and pooling cases share. A 1-D case runs with a height of 1.

use kernlet::ops::Padding;
use kernlet::{Float, Layout, Tensor};

use crate::Result;
use crate::array::{Array, image_size};
use crate::case::Attributes;

pub struct Image<'a> {
    array: &'a Array,
    pub size: [usize; 4],
}

impl<'a> Image<'a> {
    pub fn new(array: &'a Array) -> Result<Self> {
        let size = image_size(&array.shape).ok_or(format!("{:?} is no 1-D or 2-D image", array.shape))?;
        Ok(Self { array, size })
    }

    pub fn tensor<T: Float>(&self, layout: Layout) -> Tensor<T> {
        self.array.arranged(self.size, layout).to_tensor()
    }
}

pub fn pair(attributes: &Attributes, name: &'static str) -> Result<[usize; 2]> {
    match attributes.sizes(name)?.as_deref() {
        None => Ok([1, 1]),
        Some(&[x]) => Ok([1, x]),
        Some(&[y, x]) => Ok([y, x]),
        Some(other) => Err(format!("`{name}` cannot be {other:?}").into()),
    }
}

pub fn padding(attributes: &Attributes) -> Result<Padding> {
    let mode = attributes.text("auto_pad")?.unwrap_or("NOTSET");
    Ok(match (mode, attributes.sizes("pads")?.as_deref()) {
        ("NOTSET" | "VALID", None) => Padding::none(),
        ("SAME_UPPER", None) => Padding::same_upper(),
        ("SAME_LOWER", None) => Padding::same_lower(),
        ("NOTSET", Some(&[left, right])) => Padding::explicit([0, left, 0, right]),
        ("NOTSET", Some(&[top, left, bottom, right])) => Padding::explicit([top, left, bottom, right]),
        (mode, pads) => return Err(format!("unknown padding: {mode} with {pads:?}").into()),
    })
}
