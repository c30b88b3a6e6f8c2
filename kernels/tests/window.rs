//! The arithmetic of sliding windows.

use kernlet_kernels::base::Axis;

#[test]
fn ranges_match_a_search() {
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..2000 {
        let (size, stride, dilation) = (rng.usize(1..5), rng.usize(1..4), rng.usize(1..4));
        let axis = Axis { size, stride, dilation, start: rng.isize(-9..3) };
        let (len, outputs) = (rng.usize(0..12), rng.usize(1..12));
        let inside = |output, tap| (0..len as isize).contains(&axis.position(output, tap));

        let (output, tap) = (rng.usize(..outputs), rng.usize(..size));
        assert!(axis.taps(output, len).eq((0..size).filter(|&t| inside(output, t))));
        assert!(axis.outputs(tap, outputs, len).eq((0..outputs).filter(|&o| inside(o, tap))));
        let whole = (0..outputs).filter(|&o| (0..size).all(|t| inside(o, t)));
        assert!(axis.interior(outputs, len).eq(whole));

        let (part, cropped) = axis.crop(output..outputs, len);
        for o in output..outputs {
            assert!(cropped.taps(o - output, part.len()).eq(axis.taps(o, len)));
            assert_eq!(cropped.position(o - output, tap) + part.start as isize, axis.position(o, tap));
        }
    }
}
