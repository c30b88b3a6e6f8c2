//! Conversion between layouts.

use kernlet::{Context, Layout, Result, ops};

use super::{Call, Family, Operand, Operator, boxed, draw_batch, draw_len, for_each_output};
use crate::common::{LAYOUTS, to_nchw};
use crate::memory::Placed;
use crate::rng::Rng;
use crate::values::{Expected, TYPES, Type, pick, with_element, with_type};

pub const FAMILY: Family = Family { draw, tails, large };

#[derive(Clone, Copy, Debug)]
pub struct ConvertLayout {
    pub element: Type,
    pub from: Layout,
    pub to: Layout,
    pub dims: [usize; 4],
}

impl Operator for ConvertLayout {
    fn inputs(&self) -> Vec<Operand> {
        vec![Operand::images(self.from, self.dims, self.element)]
    }

    fn output(&self) -> Operand {
        Operand::images(self.to, self.dims, self.element)
    }

    fn build(&self, _: &Context, _: &[Placed<'_>]) -> Result<Call> {
        let Self { element, from, to, dims } = *self;
        Ok(Box::new(
            move |cx, x, y| with_element!(element, T => ops::convert_layout::<T>(cx, x[0].view(), from, y.view_mut(), to, dims[1])),
        ))
    }

    fn reference(&self, inputs: &[Vec<f32>], _: &[f32]) -> Vec<Expected> {
        let (x, [_, channels, height, width]) = (to_nchw(&inputs[0], self.from, self.dims), self.dims);
        for_each_output(self.to, self.dims, |image, channel, pixel| {
            Expected::exactly(x[(image * channels + channel) * height * width + pixel].into())
        })
    }
}

fn draw(rng: &mut Rng) -> Box<dyn Operator> {
    let dims = [draw_batch(rng), draw_len(rng, 40), draw_len(rng, 7), draw_len(rng, 40)];
    boxed(ConvertLayout {
        element: pick(rng, &TYPES),
        from: pick(rng, &LAYOUTS),
        to: pick(rng, &LAYOUTS),
        dims,
    })
}

fn tails(rng: &mut Rng) -> Vec<Box<dyn Operator>> {
    let mut calls = Vec::new();
    for (from, to) in LAYOUTS.into_iter().flat_map(|from| LAYOUTS.map(|to| (from, to))) {
        for element in TYPES {
            for len in 1..=33 {
                let other = draw_len(rng, 20);
                let shapes = [[1, len, 1, other], [1, other, rng.usize(1..3), len]];
                calls.extend(shapes.map(|dims| boxed(ConvertLayout { element, from, to, dims })));
            }
        }
    }
    calls
}

fn large(_: &mut Rng) -> Vec<Box<dyn Operator>> {
    vec![boxed(ConvertLayout {
        element: Type::F32,
        from: Layout::Nchw,
        to: Layout::Nchw4,
        dims: [1, 67, 53, 51],
    })]
}
