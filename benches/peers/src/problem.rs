//! The operators for which the peers' ways are raced, and the sizes of those of transformers.
//!
//! All tensors are dense f32.

use kernlet::Layout;

use crate::spatial::{Convolution, Maps, Permutation, Resizing};
use crate::workload::{Dtype, Function};

/// Added to the variance in every norm.
pub const EPSILON: f32 = 1e-5;

#[derive(Clone, Debug, PartialEq)]
pub enum Problem {
    Linear(Linear),
    MatMul(Product),
    Attention(Attention),
    Softmax(Rows),
    LayerNorm(Rows),
    RmsNorm(Rows),
    GroupNorm(Groups),
    Reduce(Reduction),
    Conv(Box<Convolution>),
    Resize(Resizing),
    Transpose(Permutation),
}

/// `[rows, inputs]` times constant weights `[outputs, inputs]`, plus a bias.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Linear {
    pub rows: usize,
    pub inputs: usize,
    pub outputs: usize,
    pub weight_type: Dtype,
    pub activation: Option<Function>,
}

/// `[batch, rows, inner]` times `[batch, inner, columns]`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Product {
    pub batch: usize,
    pub rows: usize,
    pub inner: usize,
    pub columns: usize,
    /// Whether the right operand is stored as `[batch, columns, inner]`.
    pub transposed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Attention {
    pub batch: usize,
    pub heads: usize,
    pub queries: usize,
    pub keys: usize,
    pub width: usize,
    /// Whether the last query sees every key, and each one before it one key fewer.
    pub causal: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rows {
    pub count: usize,
    pub width: usize,
}

/// An image whose channels are normalised in groups.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Groups {
    /// `[n, c, h, w]`, whatever the layout.
    pub size: [usize; 4],
    pub count: usize,
    pub layout: Layout,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Reduction {
    pub statistic: Statistic,
    pub shape: Vec<usize>,
    pub axis: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Statistic {
    Sum,
    Mean,
    Max,
}

impl Problem {
    /// The shapes in memory of the tensors that each call reads.
    pub fn inputs(&self) -> Vec<Vec<usize>> {
        match *self {
            Self::Linear(linear) => vec![vec![linear.rows, linear.inputs]],
            Self::MatMul(Product { batch, rows, inner, columns, transposed }) => {
                let right = if transposed { [batch, columns, inner] } else { [batch, inner, columns] };
                vec![vec![batch, rows, inner], right.to_vec()]
            }
            Self::Attention(Attention { batch, heads, queries, keys, width, .. }) => {
                [queries, keys, keys].map(|length| vec![batch, heads, length, width]).to_vec()
            }
            Self::Softmax(rows) | Self::LayerNorm(rows) | Self::RmsNorm(rows) => {
                vec![vec![rows.count, rows.width]]
            }
            Self::GroupNorm(ref groups) => vec![groups.maps().shape()],
            Self::Reduce(ref reduction) => vec![reduction.shape.clone()],
            Self::Conv(ref conv) => vec![conv.input.shape()],
            Self::Resize(ref resizing) => vec![resizing.input.shape()],
            Self::Transpose(ref permutation) => vec![permutation.shape.clone()],
        }
    }

    pub fn output(&self) -> Vec<usize> {
        match self {
            Self::Linear(linear) => vec![linear.rows, linear.outputs],
            Self::MatMul(product) => vec![product.batch, product.rows, product.columns],
            Self::Reduce(reduction) => reduction.output(),
            Self::Conv(conv) => conv.output.shape(),
            Self::Resize(resizing) => resizing.output.shape(),
            Self::Transpose(permutation) => permutation.output(),
            _ => self.inputs().swap_remove(0),
        }
    }

    /// The multiply-adds of products and convolutions. Causal attention counts only the visible keys.
    pub fn multiply_adds(&self) -> Option<usize> {
        let per_output = match self {
            Self::Linear(linear) => linear.inputs,
            Self::MatMul(product) => product.inner,
            // Two products, each over the mean number of visible keys.
            Self::Attention(attention) => attention.visible_keys(0) + attention.keys,
            Self::Conv(conv) => return Some(conv.multiply_adds()),
            _ => return None,
        };
        Some(self.output().iter().product::<usize>() * per_output)
    }

    pub fn weight_type(&self) -> Dtype {
        if let Self::Linear(linear) = self { linear.weight_type } else { Dtype::F32 }
    }

    /// The same work with f32 weights, if they are of another type.
    pub fn widened(&self) -> Option<Self> {
        match *self {
            Self::Linear(linear) if linear.weight_type != Dtype::F32 => {
                Some(Self::Linear(Linear { weight_type: Dtype::F32, ..linear }))
            }
            _ => None,
        }
    }
}

impl Attention {
    pub fn scale(&self) -> f32 {
        (self.width as f32).sqrt().recip()
    }

    pub fn visible_keys(&self, query: usize) -> usize {
        if self.causal { query + 1 + self.keys - self.queries } else { self.keys }
    }

    /// What the peers add to their `[queries, keys]` scores, as neither can skip hidden keys.
    pub fn mask(&self) -> Option<Vec<f32>> {
        let row =
            |query| (0..self.keys).map(move |key| if key < self.visible_keys(query) { 0.0 } else { -1e4 });
        self.causal.then(|| (0..self.queries).flat_map(row).collect())
    }

    /// The product of the queries and the keys of `heads` heads.
    pub fn scoring(&self, heads: usize) -> Product {
        Product { batch: heads, rows: self.queries, inner: self.width, columns: self.keys, transposed: true }
    }

    /// The product of the probabilities and the values of `heads` heads.
    pub fn mixing(&self, heads: usize) -> Product {
        Product { batch: heads, rows: self.queries, inner: self.keys, columns: self.width, transposed: false }
    }
}

impl Groups {
    pub fn maps(&self) -> Maps {
        let [batch, channels, height, width] = self.size;
        Maps { batch, channels, size: vec![height, width], layout: self.layout }
    }
}

impl Reduction {
    /// The input's shape, with the reduced axis of length one.
    pub fn output(&self) -> Vec<usize> {
        let mut shape = self.shape.clone();
        shape[self.axis] = 1;
        shape
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn causal_attention_counts_and_masks_the_same_keys() {
        let attention = Attention { batch: 1, heads: 1, queries: 2, keys: 3, width: 5, causal: true };
        assert_eq!(attention.mask().unwrap(), [0.0, 0.0, -1e4, 0.0, 0.0, 0.0]);
        assert_eq!(Problem::Attention(attention).multiply_adds(), Some(2 * (2 + 3) * 5));
    }
}
