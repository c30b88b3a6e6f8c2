//! A case's tensors, and their arrangement in each layout by plain index arithmetic.

use kernlet::{Float, Layout, Tensor};

pub const LAYOUTS: [Layout; 3] = [Layout::Nchw, Layout::Nhwc, Layout::Nchw4];

/// A dense tensor of any element type, held in `f64` without loss.
#[derive(Clone)]
pub struct Array {
    pub shape: Vec<usize>,
    pub values: Vec<f64>,
}

impl Array {
    /// An output before the call. No case expects this value, so an unwritten element shows.
    pub fn unwritten(shape: &[usize]) -> Self {
        Self { shape: shape.to_vec(), values: vec![-12288.0; shape.iter().product()] }
    }

    pub fn from_tensor<T: Float>(tensor: &Tensor<T>) -> Self {
        let values = tensor.as_slice().iter().map(|&value| value.to_f32().into()).collect();
        Self { shape: tensor.shape().to_vec(), values }
    }

    pub fn to_tensor<T: Float>(&self) -> Tensor<T> {
        let values: Vec<_> = self.values.iter().map(|&value| T::from_f32(value as f32)).collect();
        Tensor::from_slice(&values, &self.shape).expect("the shape matches the values")
    }

    pub fn to_mask(&self) -> Tensor<bool> {
        Tensor::from_fn(&self.shape, |at| self.values[at] != 0.0).expect("the values fit in memory")
    }

    pub fn to_indices(&self) -> Tensor<i64> {
        Tensor::from_fn(&self.shape, |at| self.values[at] as i64).expect("the values fit in memory")
    }

    /// The same values in `layout`, with NaN in the spare lanes of a channel block.
    pub fn arranged(&self, layout: Layout) -> Self {
        let shape = shape_in(layout, &self.shape);
        let mut values = vec![f64::NAN; shape.iter().product()];
        for (position, &value) in positions(&self.shape, layout).zip(&self.values) {
            values[position] = value;
        }
        Self { shape, values }
    }

    pub fn to_tensor_in<T: Float>(&self, layout: Layout) -> Tensor<T> {
        self.arranged(layout).to_tensor()
    }
}

/// Whether `shape` has channels, and room for NCHW4's further axis.
pub fn has_layouts(shape: &[usize]) -> bool {
    (2..=5).contains(&shape.len())
}

/// What `layout` makes of a shape with channels on axis 1.
pub fn shape_in(layout: Layout, shape: &[usize]) -> Vec<usize> {
    let (n, c, spatial) = (shape[0], shape[1], &shape[2..]);
    match layout {
        Layout::Nhwc => [&[n], spatial, &[c]].concat(),
        Layout::Nchw4 => [&[n, c.div_ceil(4)], spatial, &[4]].concat(),
        _ => shape.to_vec(),
    }
}

/// Where `layout` keeps each element, in NCHW order.
pub fn positions(shape: &[usize], layout: Layout) -> impl Iterator<Item = usize> + use<> {
    let (n, c, pixels) = (shape[0], shape[1], shape[2..].iter().product::<usize>());
    (0..n * c * pixels).map(move |index| {
        let (image, channel, pixel) = (index / pixels / c, index / pixels % c, index % pixels);
        match layout {
            Layout::Nhwc => (image * pixels + pixel) * c + channel,
            Layout::Nchw4 => ((image * c.div_ceil(4) + channel / 4) * pixels + pixel) * 4 + channel % 4,
            _ => index,
        }
    })
}
