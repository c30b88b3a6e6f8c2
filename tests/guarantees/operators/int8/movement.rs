//! The calls that the operators which move elements are held to, on bytes.

use kernlet::Layout;
use kernlet::ops::PadMode;

use super::{BYTES, tail_lengths};
use crate::common::LAYOUTS;
use crate::operators::layout::ConvertLayout;
use crate::operators::pad::{BlockShuffle, MODES, ORDERS, Pad, Permute, draw_pad, draw_permute};
use crate::operators::{Family, Operator, boxed, draw_batch, draw_len};
use crate::rng::Rng;
use crate::values::{TYPES, Type, pick};

pub const FAMILY: Family = Family { draw, tails, large };

fn draw(rng: &mut Rng) -> Box<dyn Operator> {
    let (element, [from, to]) = (pick(rng, &BYTES), [(); 2].map(|()| pick(rng, &LAYOUTS)));
    let dims = [draw_batch(rng), draw_len(rng, 40), draw_len(rng, 2), draw_len(rng, 20)];
    match rng.u8(..4) {
        0 => {
            let pad = draw_pad(rng);
            let mode = if pad.mode == MODES[0] { PadMode::Constant(77.0) } else { pad.mode };
            boxed(Pad { element, mode, ..pad })
        }
        1 => {
            let others = [element, element, pick(rng, &BYTES), pick(rng, &TYPES)];
            let mut elements = [element, pick(rng, &others)];
            rng.shuffle(&mut elements);
            boxed(Permute { elements, ..draw_permute(rng) })
        }
        2 => boxed(ConvertLayout { element, from, to, dims }),
        _ => {
            let (order, block, inverse) = (pick(rng, &ORDERS), rng.usize(1..=4), rng.bool());
            boxed(BlockShuffle { element, layout: from, order, block, inverse, dims })
        }
    }
}

fn tails(rng: &mut Rng) -> Vec<Box<dyn Operator>> {
    let mut calls = Vec::new();
    for len in tail_lengths() {
        let (element, other) = (pick(rng, &BYTES), pick(rng, &[2, 3, 4, 9, 16, 17, 33, 65]));
        for shape in [[len, other], [other, len]] {
            let ([from, to], dims) = ([(); 2].map(|()| pick(rng, &LAYOUTS)), [1, shape[0], 1, shape[1]]);
            calls.push(boxed(ConvertLayout { element, from, to, dims }));
            calls.push(boxed(Permute::new(element, &shape, &[1, 0])));
        }
        for elements in [[element, Type::F32], [Type::F32, element]] {
            calls.push(boxed(Permute { elements, ..Permute::new(element, &[2, len], &[0, 1]) }));
        }
    }
    calls
}

fn large(_: &mut Rng) -> Vec<Box<dyn Operator>> {
    vec![boxed(ConvertLayout {
        element: Type::U8,
        from: Layout::Nchw,
        to: Layout::Nhwc,
        dims: [1, 67, 73, 71],
    })]
}
