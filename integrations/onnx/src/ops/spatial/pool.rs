//! Max and average pools, with a window or over the whole input.

use kernlet::ops;

use super::layout::{layout_for, run_in, spatial_axes};
use super::window::{Window, first};
use crate::Result;
use crate::element::with_float;
use crate::env::Env;
use crate::error::{ensure, error};
use crate::file::NodeSpec;
use crate::operator::{Operands, Operator, Results, one};
use crate::ops::quantized::largest_bytes;
use crate::value::Value;

#[derive(Clone, Copy)]
pub(crate) enum Statistic {
    Max,
    Average,
}

#[derive(Clone, Copy)]
pub(crate) struct Pool {
    statistic: Statistic,
    /// A global pool has none.
    sliding: Option<Sliding>,
}

#[derive(Clone, Copy)]
struct Sliding {
    size: [usize; 3],
    window: Window,
    ceil_mode: bool,
    counts_padding: bool,
}

impl Pool {
    pub fn windowed(node: &NodeSpec<'_, '_, '_>, statistic: Statistic) -> Result<Self> {
        ensure!(!node.has_output(1), Unsupported, "the indices of the maxima are not supported");
        let window = Window::parse(node)?;
        let sliding = Sliding {
            size: window.size.ok_or_else(|| error!(Invalid, "attribute `kernel_shape` is missing"))?,
            window,
            // `VALID` keeps every window inside the input, in ceil mode too.
            ceil_mode: node.flag("ceil_mode", false)? && node.text("auto_pad")? != Some("VALID"),
            counts_padding: node.flag("count_include_pad", false)?,
        };
        Ok(Self { statistic, sliding: Some(sliding) })
    }

    pub fn global(statistic: Statistic) -> Self {
        Self { statistic, sliding: None }
    }

    pub fn builder<const AXES: usize>(&self) -> Result<ops::PoolBuilder<AXES>> {
        let Some(Sliding { size, window, ceil_mode, counts_padding }) = self.sliding else {
            return Ok(match self.statistic {
                Statistic::Max => ops::Pool::global_max(),
                Statistic::Average => ops::Pool::global_average(),
            });
        };
        window.check_axes(AXES)?;
        let builder = match self.statistic {
            Statistic::Max => ops::Pool::max(first(size)),
            Statistic::Average => ops::Pool::average(first(size)),
        };
        Ok(builder
            .stride(first(window.stride))
            .dilation(first(window.dilation))
            .padding(window.pads.for_axes::<AXES>())
            .ceil_mode(ceil_mode)
            .count_padding(counts_padding))
    }

    fn apply<const AXES: usize>(&self, env: &mut Env<'_>, x: Value) -> Result<Value> {
        let layout = layout_for(&x);
        let pool = self.builder::<AXES>()?.layout(layout).build()?;
        with_float!(x.ty(), T => run_in::<T>(env, layout, x, |x| pool.output_shape(x), |cx, x, y| pool.run(cx, x, y)))
    }
}

impl Operator for Pool {
    fn run(&self, env: &mut Env<'_>, operands: &mut Operands) -> Result<Results> {
        let x = operands.take(0)?;
        if x.ty().is_byte() && matches!(self.statistic, Statistic::Max) {
            return one(largest_bytes(env, *self, x)?);
        }
        one(match spatial_axes(&x)? {
            1 => self.apply::<1>(env, x),
            2 => self.apply::<2>(env, x),
            _ => self.apply::<3>(env, x),
        }?)
    }

    fn folds(&self) -> bool {
        false
    }
}
