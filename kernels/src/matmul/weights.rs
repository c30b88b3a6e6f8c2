//! A linear layer's weights, which stay in their own type.
//!
//! ```text
//! bias      f32, and a panel's width of zeros
//! panel 0   a row of whole vectors for each input     a thin layer has instead
//! panel 1   ...                                       a row for each output
//! zeros     a cache line, so that a read may pass the last row
//! ```

use std::ops::Range;

use super::matrix::Matrix;
use crate::base::order::matmul::is_thin;
use crate::base::{CACHE_LINE, DType, Float, Image, Scratch, parts, with_float};
use crate::gemm::{MAX_WIDTH, Panel, Panels, best_vectors};
use crate::simd::Target;

/// The rows that are packed for all panels together, where they lie in rows.
const BAND: usize = 16;

/// How the right operand of a product is packed for a target.
#[derive(Clone, Copy, Debug)]
pub struct WeightLayout {
    target: Target,
    dtype: DType,
    depth: usize,
    columns: usize,
    panels: Panels,
}

impl WeightLayout {
    /// For `depth` inputs and `columns` outputs. Panics if either is zero.
    pub fn new(target: Target, dtype: DType, [depth, columns]: [usize; 2]) -> Self {
        assert!(depth > 0 && columns > 0);
        let panels = match dtype {
            // Its vectors are read in pairs.
            DType::Bf16 => {
                Panels::of_vectors([1, columns], target, false, best_vectors(target.capabilities()))
            }
            _ => Panels::new([1, columns], target, false),
        };
        Self { target, dtype, depth, columns, panels }
    }

    /// The inputs and the outputs.
    #[inline(always)]
    pub fn size(&self) -> [usize; 2] {
        [self.depth, self.columns]
    }

    /// The type in which the weights are kept.
    #[inline(always)]
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    #[inline(always)]
    pub(super) fn target(&self) -> Target {
        self.target
    }

    #[inline(always)]
    pub(super) fn panels(&self) -> Panels {
        self.panels
    }

    #[inline(always)]
    pub(super) fn is_thin(&self) -> bool {
        is_thin(self.columns, self.depth)
    }

    #[inline(always)]
    fn bias_bytes(&self) -> usize {
        Scratch::bytes_for::<f32>(self.columns + MAX_WIDTH)
    }

    /// The size of the packed weights and bias. Saturates.
    pub fn bytes(&self) -> usize {
        let columns = if self.is_thin() { self.columns } else { self.panels.total_pitch() };
        columns.saturating_mul(self.depth * self.dtype.size()).saturating_add(self.bias_bytes() + CACHE_LINE)
    }

    /// Packs a matrix of weights and a row of biases into zeros that start on a cache line. Those of a
    /// magnitude below `smallest` become zero. Panics if a size is not the layout's.
    pub fn pack(&self, weights: Image<'_>, bias: Option<Image<'_>>, smallest: f32, packed: &mut [u8]) {
        let weights = Matrix::of(weights, 0);
        assert!(weights.size() == self.size() && packed.len() == self.bytes());
        let (biases, packed) = packed.split_at_mut(self.bias_bytes());
        let biases: &mut [f32] = bytemuck::cast_slice_mut(biases);
        if let Some(bias) = bias {
            Matrix::of(bias, 0).copy_to(self.target, biases, self.columns);
            zero_below(smallest, biases);
        }
        with_float!(self.dtype, T => {
            let packed: &mut [T] = bytemuck::cast_slice_mut(packed);
            self.arrange(weights, packed);
            zero_below(smallest, packed);
        });
    }

    fn arrange<T: Float>(&self, weights: Matrix<'_>, packed: &mut [T]) {
        if self.is_thin() {
            return weights.transposed().copy_to(self.target, packed, self.depth);
        }
        // Either order of the weights is read in long runs.
        for rows in parts(self.depth, if weights.lies_in_rows() { BAND } else { self.depth }) {
            for Panel { channels, pitch, start, .. } in self.panels.all() {
                let to = &mut packed[start * self.depth + rows.start * pitch..];
                weights.part(rows.clone(), channels).copy_to(self.target, to, pitch);
            }
        }
    }

    #[inline(always)]
    pub(super) fn biases<'a>(&self, packed: &'a [u8]) -> &'a [f32] {
        bytemuck::cast_slice(&packed[..self.bias_bytes()])
    }

    /// All weights. Panics unless the layer is thin.
    #[inline]
    pub(super) fn matrix<'a>(&self, packed: &'a [u8]) -> Matrix<'a> {
        assert!(self.is_thin());
        let rows = Matrix::pitched(&packed[self.bias_bytes()..], self.dtype, self.depth, self.depth);
        rows.part(0..self.columns, 0..self.depth).transposed()
    }

    /// Some `rows` of a panel, with their padding. A cache line after them is readable too.
    /// Panics if the layer is thin.
    #[inline]
    pub(super) fn panel<'a>(&self, packed: &'a [u8], panel: &Panel, rows: Range<usize>) -> Matrix<'a> {
        assert!(!self.is_thin());
        let rest = &packed[self.bias_bytes() + panel.start * self.depth * self.dtype.size()..];
        assert!(rows.end * panel.pitch * self.dtype.size() + CACHE_LINE <= rest.len());
        Matrix::pitched(rest, self.dtype, panel.pitch, panel.pitch).part(rows, 0..panel.pitch)
    }
}

fn zero_below<T: Float>(smallest: f32, weights: &mut [T]) {
    if smallest > 0.0 {
        weights
            .iter_mut()
            .filter(|weight| weight.widen().abs() < smallest)
            .for_each(|tiny| *tiny = T::zeroed());
    }
}
