//! Runs a chain of convolutions a few rows at a time, so that what passes between them stays in
//! the second-level cache. The values are those of running each on the whole image.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;
use kernlet::Shape;
use kernlet::ops::Activation;

use crate::builder::Builder;
use crate::folded::Folded;
use crate::network::{Operator, Part, Value};

/// What a band may hold between the convolutions, counting no buffer as reused.
const BAND_BYTES: usize = 1 << 20;

/// The arguments of [`Builder::conv`]: names, stride and activation.
pub type Link<'a> = ([&'a str; 2], usize, Activation);

/// A convolution of a chain, and how far it has got.
struct Stage {
    conv: Folded,
    input: Value,
    output: Value,
    /// The heights of the whole input and output.
    heights: [usize; 2],
    /// The output rows so far, and the first input row that is still in its buffer.
    done: usize,
    kept: usize,
    /// One for each padding above and below.
    operators: HashMap<[usize; 2], Arc<Operator>>,
}

impl Stage {
    /// The input rows under some output `rows`, and the padding above and below them.
    fn reads(&self, rows: Range<usize>) -> (Range<usize>, [usize; 2]) {
        let (window, stride, height) = (self.conv.window(), self.conv.stride, self.heights[0]);
        let (top, end) = (rows.start * stride, (rows.end - 1) * stride + window - window / 2);
        let padding = [(window / 2).saturating_sub(top), end.saturating_sub(height)];
        (top.saturating_sub(window / 2)..end.min(height), padding)
    }
}

impl Builder<'_> {
    /// Applies the `links` in turn. If `residual`, the result is added to `x` where that lies.
    pub fn chain(&mut self, x: Value, links: &[Link], residual: bool) -> Result<Value> {
        let mut stages: Vec<Stage> = Vec::new();
        for (index, &(names, stride, activation)) in links.iter().enumerate() {
            let input = stages.last().map_or(x, |stage| stage.output);
            let conv = self.fold(input, names, stride, activation)?;
            let shape = conv.prepare(self.cx, None)?.output_shape(&self.shapes[input])?;
            let output = if residual && index + 1 == links.len() { x } else { self.value(shape) };
            let heights = [conv.input_size[0], shape[1]];
            stages.push(Stage { conv, input, output, heights, done: 0, kept: 0, operators: HashMap::new() });
        }
        let (last, inner) = stages.split_last().expect("a chain has links");
        let (y, height) = (last.output, last.heights[1]);
        let mut bytes = 0;
        for &Stage { output, .. } in inner {
            bytes += self.shapes[output].elements() * size_of::<f32>();
            self.set_height(output, 0)?;
        }
        // Threads would cut each band anew, and lose more to each other's caches than the band gains.
        let bands = if self.cx.threads() > 1 { 1 } else { bytes.div_ceil(BAND_BYTES).clamp(1, height) };
        for band in 1..=bands {
            self.advance(&mut stages, None, height * band / bands)?;
        }
        Ok(y)
    }

    /// Adds the layers that take the last of the `stages` to row `end` of its output. If that goes
    /// to a band, `first` is the row at its top.
    fn advance(&mut self, stages: &mut [Stage], first: Option<usize>, end: usize) -> Result<()> {
        let Some((stage, earlier)) = stages.split_last_mut().filter(|(stage, _)| stage.done < end) else {
            return Ok(());
        };
        let (rows, padding) = stage.reads(stage.done..end);
        let part = |value, rows: Range<usize>, first| Part {
            value,
            rows: Some(rows.start - first..rows.end - first),
        };
        if let Some(&Stage { done, .. }) = earlier.last() {
            if rows.start < done && rows.start > stage.kept {
                let [from, to] =
                    [stage.kept, rows.start].map(|first| part(stage.input, rows.start..done, first));
                self.push(&stage.conv.name, Arc::new(Operator::Carry), from, to);
            }
            stage.kept = rows.start;
            self.set_height(stage.input, rows.len().max(self.shapes[stage.input][1]))?;
            self.advance(earlier, Some(rows.start), rows.end)?;
        }
        let operator = match stage.operators.entry(padding) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let conv = stage.conv.prepare(self.cx, Some(padding))?;
                let in_place = earlier.first().is_some_and(|head| head.input == stage.output);
                new.insert(Arc::new(if in_place {
                    Operator::ConvInPlace(conv)
                } else {
                    Operator::Conv(conv)
                }))
            }
        };
        let output = part(stage.output, stage.done..end, first.unwrap_or(0));
        self.push(&stage.conv.name, Arc::clone(operator), part(stage.input, rows, stage.kept), output);
        stage.done = end;
        Ok(())
    }

    fn set_height(&mut self, value: Value, height: usize) -> Result<()> {
        let shape = &mut self.shapes[value];
        *shape = Shape::new(&[shape[0], height, shape[2], shape[3]])?;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use kernlet::{Context, Tensor};

    use super::*;
    use crate::{Checkpoint, IMAGE_SHAPE};

    fn wave(len: usize) -> Vec<f32> {
        (0..len).map(|index| (index as f32 * 0.7).sin() * 0.3 + 0.35).collect()
    }

    /// The output of three chains, and the number of calls that it took.
    fn run(mut cx: Context) -> Result<(Vec<f32>, usize)> {
        let convs = [("a", [24, 3, 3, 3]), ("b", [24, 1, 5, 5]), ("c", [40, 24, 1, 1]), ("d", [40, 1, 3, 3])];
        let convs =
            convs.into_iter().chain([("e", [24, 40, 1, 1]), ("f", [64, 24, 1, 1]), ("g", [64, 1, 3, 3])]);
        let mut tensors = HashMap::new();
        for (name, shape) in convs {
            let weights: Vec<f32> = wave(shape.iter().product()).iter().map(|weight| weight - 0.34).collect();
            tensors.insert(format!("{name}.weight"), Tensor::from_slice(&weights, &shape)?);
            for part in ["weight", "bias", "running_mean", "running_var"] {
                tensors.insert(format!("{name}n.{part}"), Tensor::from_slice(&wave(shape[0]), &shape[..1])?);
            }
        }
        let (mut net, image) = Builder::new(&cx, Checkpoint(tensors))?;
        let none = Activation::none();
        let x = net.chain(image, &[(["a", "an"], 2, none), (["b", "bn"], 1, none)], false)?;
        net.chain(x, &[(["c", "cn"], 1, none), (["d", "dn"], 1, none), (["e", "en"], 1, none)], true)?;
        net.chain(x, &[(["f", "fn"], 1, none), (["g", "gn"], 2, none)], false)?;
        let (mut network, mut calls) = (net.finish(), 0);
        let output =
            network.run_observed(&mut cx, &wave(IMAGE_SHAPE.iter().product()), |_, _, _| calls += 1)?;
        Ok((output.to_vec(), calls))
    }

    #[test]
    fn bands_give_the_values_of_whole_layers() -> Result<()> {
        let (banded, whole) = (run(Context::new())?, run(Context::new().with_threads(2)?)?);
        assert!(whole.1 == 7 && banded.1 > 2 * whole.1);
        assert!(whole.0.len() == 56 * 56 * 64 && banded.0 == whole.0);
        Ok(())
    }
}
