//! The edge cases and the errors of `pad`, `DepthToSpace` and `SpaceToDepth`.

use kernlet::ops::{self, DepthToSpace, PadMode, SpaceToDepth};
use kernlet::{Context, ErrorKind, Layout, Tensor, TensorMut, TensorRef};

use crate::common::poisoned;

fn padded(x: &[f32], pads: [isize; 2], mode: PadMode<f32>) -> Vec<f32> {
    let mut y = poisoned(&ops::padded_shape(&[x.len()], &[pads]).unwrap());
    ops::pad(&mut Context::new(), x, &[pads], mode, &mut y).unwrap();
    y.as_slice().to_vec()
}

#[test]
fn a_constant_pads_first_and_the_other_modes_crop_first() {
    let x = [1.0, 2.0, 3.0];
    assert_eq!(padded(&x, [-5, 4], PadMode::Constant(9.0)), [9.0, 9.0]);
    assert_eq!(padded(&x, [isize::MIN, isize::MAX], PadMode::Constant(9.0)), [9.0, 9.0]);
    assert_eq!(padded(&[], [1, 0], PadMode::Constant(9.0)), [9.0]);
    assert_eq!(padded(&x, [-1, 3], PadMode::Wrap), [2.0, 3.0, 2.0, 3.0, 2.0]);
    assert_eq!(padded(&x, [1, -1], PadMode::Reflect), [2.0, 1.0, 2.0]);
    assert_eq!(padded(&x, [-2, 1], PadMode::Edge), [3.0, 3.0]);
}

#[test]
fn an_empty_batch_is_no_work() {
    let (mut cx, long) = (Context::new(), 1 << (usize::BITS / 2 - 4));
    let empty = |shape: &[usize]| TensorMut::<f32>::new(&mut [], shape).unwrap();
    let x = TensorRef::<f32>::new(&[], &[0, 4, long, long]).unwrap();
    let pads = [[0, 0], [0, 0], [0, 0], [0, long as isize]];
    ops::pad(&mut cx, x, &pads, PadMode::Wrap, empty(&[0, 4, long, 2 * long])).unwrap();
    DepthToSpace::new(2).run(&mut cx, x, empty(&[0, 1, 2 * long, 2 * long])).unwrap();
    SpaceToDepth::new(long).run(&mut cx, x, empty(&[0, 4 * long * long, 1, 1])).unwrap();
    assert_eq!(cx.scratch_bytes(), 0);
}

#[test]
fn mistakes_in_padding_are_named_and_nothing_is_written() {
    let (mut cx, x, mut y) = (Context::new(), Tensor::<f32>::zeros(&[2, 3]).unwrap(), poisoned(&[2, 6]));
    for (pads, mode, words) in [
        (&[[0, 3]][..], PadMode::Edge, "a pair for each axis of shape [2, 3]"),
        (&[[0, 0], [-2, -2]], PadMode::Constant(0.0), "axis 1 of shape [2, 3] a length of -1"),
        (&[[0, 0], [1, 1]], PadMode::Edge, "shape [2, 6], but the padded input [2, 5]"),
        (
            &[[0, 0], [3, 0]],
            PadMode::Reflect,
            "keep 3 elements of axis 1 of shape [2, 3], but the mode needs 4",
        ),
        (&[[0, 0], [-3, 6]], PadMode::Wrap, "keep 0 elements of axis 1"),
        (&[[-2, 2], [0, 3]], PadMode::Edge, "keep 0 elements of axis 0"),
        (&[[0, 0], [isize::MAX; 2]], PadMode::Edge, "beyond the limit"),
    ] {
        let message = ops::pad(&mut cx, &x, pads, mode, &mut y).unwrap_err().to_string();
        assert!(message.starts_with("pad: ") && message.contains(words), "{message}");
    }
    assert!(y.as_slice().iter().all(|value| value.is_nan()));
}

#[test]
fn nchw4_counts_whole_blocks_or_is_told_its_channels() {
    let (shuffle, unshuffle) =
        (DepthToSpace::new(3).layout(Layout::Nchw4), SpaceToDepth::new(3).layout(Layout::Nchw4));
    assert_eq!(shuffle.output_shape(&[1, 7, 2, 2, 4]).unwrap(), [1, 1, 6, 6, 4]);
    assert!(shuffle.output_shape(&[1, 8, 2, 2, 4]).is_err());
    assert_eq!(unshuffle.output_shape(&[1, 1, 6, 6, 4]).unwrap(), [1, 9, 2, 2, 4]);
    assert_eq!(unshuffle.channels(3).output_shape(&[1, 1, 6, 6, 4]).unwrap(), [1, 7, 2, 2, 4]);
}

#[test]
fn mistakes_in_blocks_are_named_and_nothing_is_written() {
    let (mut cx, x, mut y) =
        (Context::new(), Tensor::<f32>::zeros(&[1, 4, 2, 6]).unwrap(), poisoned(&[1, 1, 4, 4]));
    for (shuffle, kind, words) in [
        (DepthToSpace::new(0), ErrorKind::Argument, "the block is 0"),
        (DepthToSpace::new(usize::MAX), ErrorKind::TooLarge, "too large"),
        (DepthToSpace::new(3), ErrorKind::Shape, "4 channels do not make whole blocks of 3 by 3"),
        (DepthToSpace::new(2), ErrorKind::Shape, "[1, 1, 4, 12]"),
        (DepthToSpace::new(2).layout(Layout::Nchw4), ErrorKind::Shape, "NCHW4 needs"),
    ] {
        let error = shuffle.run(&mut cx, &x, &mut y).unwrap_err();
        let message = error.to_string();
        assert!(
            error.kind() == kind && message.starts_with("DepthToSpace: ") && message.contains(words),
            "{error:?}"
        );
    }
    for (unshuffle, words) in [
        (SpaceToDepth::new(0), "the block is 0"),
        (SpaceToDepth::new(3), "2 by 6 pixels do not make whole blocks of 3 by 3"),
        (SpaceToDepth::new(2).channels(3), "does not hold 3 channels"),
        (SpaceToDepth::new(2), "[1, 16, 1, 3]"),
    ] {
        let message = unshuffle.run(&mut cx, &x, &mut y).unwrap_err().to_string();
        assert!(message.starts_with("SpaceToDepth: ") && message.contains(words), "{message}");
    }
    assert!(y.as_slice().iter().all(|value| value.is_nan()));
}
