//! Runs a chain of convolutions a few rows at a time, so that what passes between them stays in the
//! second-level cache. The values are those of running each on the whole image.

mod schedule;
mod stage;
mod stripe;

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use kernlet::{Context, Float, TensorMut};

use self::stage::Stage;
use self::stripe::Stripe;
use super::spatial::Conv;
use crate::element::with_float;
use crate::env::Env;
use crate::value::Value;
use crate::{Element, Result};

/// What a band holds between the layers. It suits a second-level cache of 1 MB, and loses nothing in 2 MB.
const BAND_BYTES: usize = 768 << 10;
/// A thread's part of a tensor stays in cache without bands if it is smaller.
const SMALLEST_LINK: usize = 400 << 10;
/// Each band reads all the weights. Layers with more are bound by arithmetic, and gain nothing.
const MOST_WEIGHT_BYTES: usize = 96 << 10;
/// Thinner bands spend too much on the rows that they share.
const FEWEST_BAND_ROWS: usize = 3;
/// Neighbouring threads both compute the rows that they share.
const FEWEST_STRIPE_ROWS: usize = 8;
/// Each layer adds to those shared rows.
const MOST_LAYERS: usize = 8;

/// The axes of an image with the channels last.
const NHWC: [usize; 4] = [0, 2, 3, 1];

/// At least two layers, and the input of the first.
pub(crate) struct Chain<'a> {
    x: Value,
    stages: Vec<Stage<'a>>,
    /// Of all that passes between the layers, for one image.
    link_bytes: usize,
}

impl<'a> Chain<'a> {
    /// As many of the `layers`, each with its residual, as gain from bands on the input `x`.
    pub fn new<'r>(
        x: &Value,
        threads: usize,
        layers: impl Iterator<Item = (&'a Conv, Option<&'r Value>)>,
    ) -> Option<Self> {
        let (mut stages, mut link_bytes, mut weight_bytes) = (Vec::<Stage<'a>>::new(), 0usize, 0);
        let bytes = |stage: &Stage<'_>| stage.shape[1..].iter().product::<usize>() * x.ty().held_bytes();
        for (conv, residual) in layers.take(MOST_LAYERS) {
            let input = stages.last().map_or(x.shape(), |last| &last.shape);
            let Some(stage) = Stage::new(conv, x.ty(), input, residual) else { break };
            let links = link_bytes.saturating_add(stages.last().map_or(0, bytes));
            weight_bytes += stage.weight_bytes;
            let bands_are_too_thin =
                stages.len() > 1 && links / stage.height() > BAND_BYTES / FEWEST_BAND_ROWS;
            let stripes_are_too_thin = stage.height() < FEWEST_STRIPE_ROWS * threads;
            if bands_are_too_thin || stripes_are_too_thin || weight_bytes > MOST_WEIGHT_BYTES {
                break;
            }
            let fits_the_cache = bytes(&stage) / threads < SMALLEST_LINK;
            stages.push(stage);
            link_bytes = links;
            if fits_the_cache {
                break;
            }
        }
        (link_bytes / threads > BAND_BYTES * 3 / 2 && x.len() > 0).then(|| Self {
            x: x.clone(),
            stages,
            link_bytes,
        })
    }

    pub fn len(&self) -> usize {
        self.stages.len()
    }

    /// Of each layer's output.
    pub fn shapes(&self) -> impl Iterator<Item = &[usize]> {
        self.stages.iter().map(|stage| &stage.shape[..])
    }

    /// The output of the last layer, and each layer's share of the time if the run `is_timed`.
    pub fn run(&self, env: &mut Env<'_>, is_timed: bool) -> Result<(Value, Vec<f64>)> {
        let (ty, last) = (self.x.ty(), &self.stages[self.len() - 1]);
        let y = env.allocate_in_order(ty, &last.shape, &NHWC)?;
        // Each thread takes a stripe through all the layers. Cutting each band anew would lose more to the
        // other threads' caches than the band gains.
        let count = env.cx.threads();
        let bands = self.link_bytes.div_ceil(BAND_BYTES * count);
        let stripes =
            last.cut(0..last.height(), count).map(|rows| Stripe::new(env, self, rows, bands, is_timed));
        let mut stripes = stripes.collect::<Result<Vec<_>>>()?;
        let y = with_float!(ty, T => env.write::<T>(y, |cx, y| self.run_stripes(cx, &mut stripes, y)))?;

        let time =
            |stage: usize| stripes.iter().filter_map(|stripe| stripe.times.get(stage)).sum::<Duration>();
        let total = (0..self.len()).map(time).sum::<Duration>().max(Duration::from_nanos(1));
        Ok((y, (0..self.len()).map(|stage| time(stage).div_duration_f64(total)).collect()))
    }

    fn run_stripes<T: Element + Float>(
        &self,
        cx: &mut Context,
        stripes: &mut [Stripe],
        y: TensorMut<'_, T>,
    ) -> Result<()> {
        let (mut rest, mut tasks) = (y.permute(&NHWC)?, Vec::new());
        for stripe in stripes {
            let rows;
            (rows, rest) = rest.split_at_mut(1, stripe.rows.len())?;
            tasks.push(Mutex::new((stripe, rows, Ok(()))));
        }
        cx.share_out(tasks.len(), |cx, index| {
            let (stripe, y, outcome) = &mut *tasks[index].lock().unwrap_or_else(PoisonError::into_inner);
            *outcome = stripe.run(cx, self, y.view_mut());
        });
        tasks.into_iter().try_for_each(|task| task.into_inner().unwrap_or_else(PoisonError::into_inner).2)
    }
}
