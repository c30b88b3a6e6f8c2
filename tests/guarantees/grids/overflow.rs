//! Calls in which a product of two sizes passes 2^32, though every tensor is small enough for WebAssembly.

use kernlet::{Context, Layout};

use super::{Checked, run};
use crate::common::LAYOUTS;
use crate::kernels::last_kernel;
use crate::limits::MAX_WINDOW;
use crate::memory::Placement;
use crate::operators::conv::Conv;
use crate::operators::geometry::Geometry;
use crate::operators::pool::{Pool, kinds_and_layouts};
use crate::rng::Rng;
use crate::values::Type;

/// Windows whose stride or dilation, times the length of a row, is no address.
fn far_windows() -> impl Iterator<Item = Geometry> {
    [1, 2, 3, 5].into_iter().flat_map(|window| {
        let (near, far) = (Geometry::square([3, 300], window, 1), (MAX_WINDOW - 1) / window.max(2));
        let dilated = |dilation: [usize; 2]| {
            let padding = [0, 1, 0, 1].map(|axis| window / 2 * dilation[axis]);
            Geometry { dilation, padding, ..near }
        };
        let strided =
            [[MAX_WINDOW, 1], [1, MAX_WINDOW], [MAX_WINDOW; 2]].map(|stride| Geometry { stride, ..near });
        // An even window has an output for each step of its dilation.
        let dilated =
            [[far, 1], [1, far], [far; 2]].map(dilated).into_iter().filter(move |_| window % 2 == 1);
        strided.into_iter().chain(dilated)
    })
}

/// The groups, and the input and output channels of each.
const LAYERS: [(usize, [usize; 2]); 4] = [(1, [3, 9]), (1, [17, 2]), (2, [4, 4]), (70, [1, 1])];

#[test]
fn convolutions_with_far_windows() {
    let rng = &mut Rng::with_seed(1);
    for (geometry, layout) in far_windows().flat_map(|geometry| LAYOUTS.map(|layout| (geometry, layout))) {
        for (groups, channels) in LAYERS {
            let element = if rng.u8(..4) == 0 { Type::F16 } else { Type::F32 };
            Conv { groups, ..Conv::new(rng, (layout, element), channels, geometry) }.check();
        }
    }
}

#[cfg(feature = "int8")]
#[test]
fn convolutions_of_bytes_with_far_windows() {
    use crate::operators::int8::{conv::Conv, layer::Layer};
    let rng = &mut Rng::with_seed(2);
    for (geometry, (groups, channels)) in
        far_windows().flat_map(|geometry| LAYERS.map(|layer| (geometry, layer)))
    {
        Conv::new(Layer::draw(rng), groups, channels, geometry).check();
    }
}

#[test]
fn pools_with_far_windows() {
    for geometry in far_windows() {
        kinds_and_layouts().for_each(|(kind, layout)| Pool::new(kind, geometry, 18, layout).check());
    }
}

#[test]
fn a_pointwise_layer_on_large_planes() {
    let conv = Conv { layouts: [Layout::Nchw; 2], channels: [3, 3], input: [640, 640], ..Conv::POINTWISE };
    conv.check();
    let mut cx = Context::new();
    run(&conv.trial(), &mut cx, Placement::PLAIN);
    assert_eq!(last_kernel(&cx).unwrap(), "Dense(Nchw1x1)");
}
