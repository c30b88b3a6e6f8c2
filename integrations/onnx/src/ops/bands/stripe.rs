//! The rows of a chain's output that one thread computes, band by band.

use std::ops::Range;
use std::time::{Duration, Instant};

use kernlet::{Context, Float, TensorMut};

use super::schedule::{Pass, passes};
use super::{Chain, NHWC};
use crate::env::Env;
use crate::value::Value;
use crate::{Element, Result};

pub(super) struct Stripe {
    pub rows: Range<usize>,
    passes: Vec<Pass>,
    /// For the output of each layer but the last.
    buffers: Vec<Buffer>,
    /// Of each layer, if the run is timed.
    pub times: Vec<Duration>,
}

/// Some rows of an image, with the channels last.
struct Buffer {
    value: Value,
    top: usize,
}

impl Stripe {
    pub fn new(
        env: &mut Env<'_>,
        chain: &Chain<'_>,
        rows: Range<usize>,
        bands: usize,
        is_timed: bool,
    ) -> Result<Self> {
        let inner = chain.len() - 1;
        let passes = passes(&chain.stages, chain.stages[inner].cut(rows.clone(), bands));
        let buffers = chain.shapes().take(inner).enumerate().map(|(stage, shape)| {
            let heights =
                passes.iter().filter(|pass| pass.stage == stage).map(|pass| pass.rows.end - pass.top);
            let value = env.allocate(chain.x.ty(), &[1, heights.max().unwrap_or(0), shape[3], shape[1]])?;
            Ok(Buffer { value, top: 0 })
        });
        let buffers = buffers.collect::<Result<_>>()?;
        Ok(Self {
            rows,
            passes,
            buffers,
            times: vec![Duration::ZERO; if is_timed { chain.len() } else { 0 }],
        })
    }

    /// `y` has these rows of each image, with the channels last.
    pub fn run<T: Element + Float>(
        &mut self,
        cx: &mut Context,
        chain: &Chain<'_>,
        mut y: TensorMut<'_, T>,
    ) -> Result<()> {
        for image in 0..y.shape()[0] {
            let part_of = |value, rows| -> Result<_> {
                Ok(Value::view::<T>(value)?.permute(&NHWC)?.narrow(0, image..image + 1)?.narrow(1, rows)?)
            };
            for pass @ Pass { stage: index, rows, .. } in &self.passes {
                let (stage, start) = (&chain.stages[*index], (!self.times.is_empty()).then(Instant::now));
                let ((read, _), (earlier, later)) = (stage.reads(rows), self.buffers.split_at_mut(*index));
                let input = match earlier.last() {
                    Some(buffer) => buffer.value.view()?.narrow(1, below(buffer.top, &read))?,
                    None => part_of(&chain.x, read)?,
                };
                let output = match later.first_mut() {
                    Some(buffer) => buffer.make_room(pass)?,
                    None => {
                        y.view_mut().narrow(0, image..image + 1)?.narrow(1, below(self.rows.start, rows))?
                    }
                };
                let residual = stage.residual.as_ref().map(|residual| part_of(residual, rows.clone()));
                stage.run(cx, rows, input, residual.transpose()?, output)?;
                if let Some(start) = start {
                    self.times[*index] += start.elapsed();
                }
            }
        }
        Ok(())
    }
}

impl Buffer {
    /// Moves the rows that `pass` keeps to the top, and gives the place of the new ones.
    fn make_room<T: Element>(&mut self, pass: &Pass) -> Result<TensorMut<'_, T>> {
        if pass.top < pass.rows.start {
            let (kept, row) =
                (below(self.top, &(pass.top..pass.rows.start)), self.value.strides()[1] as usize);
            self.value.as_mut_slice::<T>()?.copy_within(kept.start * row..kept.end * row, 0);
        }
        self.top = pass.top;
        Ok(self.value.view_mut()?.narrow(1, below(pass.top, &pass.rows))?)
    }
}

/// The `rows`, counted from the one at the `top`.
fn below(top: usize, rows: &Range<usize>) -> Range<usize> {
    rows.start - top..rows.end - top
}
