//! The coordinates of each lane, which tell where padding lies and what an average is divided by.

use pulp::Simd;

use super::FURTHEST;
use crate::base::MAX_LANES;
use crate::simd::{F32s, Vector, counting};

/// The output pixel in each lane, as a run goes by.
#[derive(Clone, Copy)]
pub(super) struct LanePixels<S: Simd> {
    pub rows: F32s<S>,
    pub columns: F32s<S>,
    /// The rows and the columns from one vector to the next.
    pub steps: [f32; 2],
    /// The column at which a run enters the next row.
    pub wrap: f32,
}

impl<S: Simd> LanePixels<S> {
    #[inline(always)]
    pub fn new(simd: S, unit: usize, width: usize, one_run: bool) -> Self {
        let wrap = if one_run { width as f32 } else { 2.0 * FURTHEST as f32 };
        let lanes = F32s::load(simd, bytemuck::cast_slice::<_, f32>(&const { counting::<MAX_LANES>(0, 1) }));
        let pixels = (lanes.bits_to_number() / unit as f32).floor();
        let (rows, step) = ((pixels / wrap).floor(), (S::F32_LANES / unit) as f32);
        let whole_rows = (step / wrap).floor();
        Self { rows, columns: pixels - rows * wrap, steps: [whole_rows, step - whole_rows * wrap], wrap }
    }

    #[inline(always)]
    pub fn advance<const STRIDE: usize>(&mut self) {
        self.columns = self.columns + self.steps[1];
        if STRIDE == 1 {
            let (stays, rows) = (self.columns.less(self.wrap), self.rows + self.steps[0]);
            self.columns = F32s::select(stays, self.columns, self.columns - self.wrap);
            self.rows = F32s::select(stays, rows, rows + 1.0);
        }
    }
}
