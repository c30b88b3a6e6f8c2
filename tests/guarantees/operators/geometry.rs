//! Windows on images.

use kernlet::ops::Padding;

use crate::rng::Rng;

/// What a builder is told of a window, beside its size.
pub struct Window<const AXES: usize> {
    pub stride: [usize; AXES],
    pub dilation: [usize; AXES],
    pub padding: Padding,
}

#[derive(Clone, Copy, Debug)]
pub struct Geometry {
    pub input: [usize; 2],
    pub window: [usize; 2],
    pub stride: [usize; 2],
    pub dilation: [usize; 2],
    pub padding: [usize; 4],
    pub ceil_mode: bool,
}

impl Geometry {
    /// A square window, padded by half its size.
    pub fn square(input: [usize; 2], window: usize, stride: usize) -> Self {
        let (padding, window) = ([window / 2; 4], [window; 2]);
        Self { input, window, stride: [stride; 2], dilation: [1; 2], padding, ceil_mode: false }
    }

    /// A window along one row.
    pub fn row(len: usize, window: usize, stride: usize) -> Self {
        let padding = [0, window / 2, 0, window / 2];
        Self { window: [1, window], stride: [1, stride], padding, ..Self::square([1, len], 1, 1) }
    }

    /// A window that covers the image.
    pub fn whole(input: [usize; 2]) -> Self {
        Self { window: input, ..Self::square(input, 1, 1) }
    }

    /// Anything small, with inputs that are empty and windows of padding alone.
    pub fn random(rng: &mut Rng) -> Self {
        let window = [rng.usize(1..8), rng.usize(1..10)];
        let [stride, dilation] =
            [6, 4].map(|end| [(); 2].map(|()| if rng.bool() { 1 } else { rng.usize(1..end) }));
        let padding = [(); 4].map(|()| rng.usize(0..5));
        let extra = [rng.usize(0..18), if rng.bool() { rng.usize(0..9) } else { rng.usize(0..70) }];
        let input = [0, 1].map(|axis| {
            ((window[axis] - 1) * dilation[axis] + 1 + extra[axis])
                .saturating_sub(padding[axis] + padding[axis + 2])
        });
        Self { input, window, stride, dilation, padding, ceil_mode: false }
    }

    /// [`Self::random`], and half the time in ceil mode.
    pub fn random_with_ceil_mode(rng: &mut Rng) -> Self {
        let geometry = Self::random(rng);
        // Ceil mode drops a window that starts past the input, which could leave none.
        Self { ceil_mode: rng.bool() && !geometry.input.contains(&0), ..geometry }
    }

    /// A window that reads little of what it spans, along one axis or both.
    pub fn sparse(rng: &mut Rng) -> Self {
        let mut geometry = Self::square([1, 1], 1, 1);
        for axis in [0, 1] {
            let (window, gap) = (rng.usize(1..4), rng.usize(5..40));
            let [stride, dilation] = [[1, 1], [1, gap], [1, gap], [2, gap], [gap, 1]][rng.usize(..5)];
            let span = (window - 1) * dilation + 1 + rng.usize(..[30, 3][usize::from(stride > 2)]) * stride;
            let [before, after] =
                [(); 2].map(|()| if rng.bool() { 0 } else { rng.usize(..span.div_ceil(2)) });
            (geometry.window[axis], geometry.stride[axis], geometry.dilation[axis]) =
                (window, stride, dilation);
            (geometry.padding[axis], geometry.padding[axis + 2]) = (before, after);
            geometry.input[axis] = span - before - after;
        }
        geometry
    }

    /// Any window on a map that is one pixel wide.
    pub fn column(rng: &mut Rng) -> Self {
        let ([height, width], left) = ([rng.usize(1..8), rng.usize(1..6)], rng.usize(..5));
        let padding = [rng.usize(..height), left % width, rng.usize(..height), width - 1 - left % width];
        let square = Self::square([height + rng.usize(..70), 1], 1, rng.usize(1..3));
        Self { window: [height, width], padding, ..square }
    }

    pub fn window(&self) -> Window<2> {
        Window { stride: self.stride, dilation: self.dilation, padding: Padding::explicit(self.padding) }
    }

    pub fn output(&self) -> [usize; 2] {
        [0, 1].map(|axis| {
            let (end, stride) = (self.padding[axis] + self.input[axis], self.stride[axis]);
            let room = end + self.padding[axis + 2] - (self.window[axis] - 1) * self.dilation[axis] - 1;
            match self.ceil_mode {
                true => room.div_ceil(stride) + usize::from(room.div_ceil(stride) * stride < end),
                false => room / stride + 1,
            }
        })
    }

    /// The row and column of each tap of an output pixel, counted from the padding's corner.
    pub fn padded_taps(&self, pixel: usize) -> impl Iterator<Item = [usize; 2]> {
        let (Self { window, stride, dilation, .. }, width) = (*self, self.output()[1]);
        let corner = [pixel / width * stride[0], pixel % width * stride[1]];
        (0..window[0]).flat_map(move |y| {
            (0..window[1]).map(move |x| [corner[0] + y * dilation[0], corner[1] + x * dilation[1]])
        })
    }

    /// The number of taps of an output pixel on the input or its padding, which ceil mode may overhang.
    pub fn counted_taps(&self, pixel: usize) -> usize {
        let ends = [0, 1].map(|axis| self.padding[axis] + self.input[axis] + self.padding[axis + 2]);
        self.padded_taps(pixel).filter(|[y, x]| *y < ends[0] && *x < ends[1]).count()
    }

    /// The input pixel under each tap of an output pixel.
    pub fn taps(&self, pixel: usize) -> impl Iterator<Item = Option<usize>> {
        let Self { input: [height, width], padding: [top, left, ..], .. } = *self;
        self.padded_taps(pixel).map(move |[y, x]| {
            let (y, x) = (y.wrapping_sub(top), x.wrapping_sub(left));
            (y < height && x < width).then(|| y * width + x)
        })
    }
}
