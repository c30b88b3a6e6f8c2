//! Tensors that lie directly beside pages which may not be touched.

use std::marker::PhantomData;
use std::ops::Range;

use kernlet::{Float, Item, TensorMut, TensorRef};

use crate::pages::Pages;
use crate::rng::Rng;
use crate::values::{Type, held_sum, pick, with_type};

/// The bytes for a tensor in one piece.
const BLOCK: usize = 34 << 20;
/// The pages for a tensor whose rows each have their own.
const ROW_PAGES: usize = 128;
/// How far around a tensor stray writes are looked for: four of the widest vectors.
const MARGIN: usize = 256;

/// The side of a tensor that touches a guard page.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Side {
    Before,
    After,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Placement {
    /// Row-major without gaps.
    Dense(Side),
    /// Row-major without gaps, this many elements after the start of a page.
    Shifted(usize),
    /// Each row touches a guard page of its own. Rows merge until the pages suffice.
    Rows(Side),
    /// Axes that are permuted, reversed and padded, as drawn from the seed.
    Strided(u64),
    /// One arrangement for the inputs, and one for the output.
    Arranged { inputs: Arrangement, output: Arrangement },
}

/// Strides that callers often have.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Arrangement {
    /// Every other element.
    Spread,
    /// A gap follows each run of this many innermost axes.
    Pitched(usize),
    /// The last axis lies second in memory, as when planes are viewed as pixels.
    Planar,
    /// The third axis lies last in memory, which transposes the matrices of a batch of two axes.
    RowsInnermost,
    /// Every axis runs backwards.
    Backwards,
    /// A gap follows each run of the last axis, and the other axes run backwards.
    Mirrored,
}

impl Arrangement {
    /// Sets the strides, and returns the number of elements that they span.
    fn apply(self, shape: &[usize], strides: &mut [isize]) -> usize {
        let (mut axes, mut laid): (Vec<_>, _) = ((0..shape.len()).collect(), 0);
        if self == Self::Planar && axes.len() > 2 {
            axes[1..].rotate_right(1);
        }
        if self == Self::RowsInnermost {
            axes[2..].rotate_left(1);
        }
        let span = lay_out(shape, &axes, strides, if self == Self::Spread { 2 } else { 1 }, || {
            laid += 1;
            if self == Self::Pitched(laid) || (self, laid) == (Self::Mirrored, 1) { 5 } else { 0 }
        });
        if matches!(self, Self::Backwards | Self::Mirrored) {
            let forwards = usize::from(self == Self::Mirrored);
            strides.iter_mut().rev().skip(forwards).for_each(|stride| *stride = -*stride);
        }
        span
    }
}

impl Placement {
    pub const PLAIN: Self = Self::Dense(Side::Before);
}

/// Room for one tensor: a block and then single pages, with a guard page on both sides of each.
pub struct Arena(Pages);

impl Arena {
    pub fn new() -> Self {
        let page = Pages::size();
        let rows = (0..ROW_PAGES).map(|row| (BLOCK + (2 + 2 * row) * page, page));
        let open = rows.chain([(page, BLOCK)]).map(|(start, len)| start..start + len);
        Self(Pages::new(BLOCK + (2 + 2 * ROW_PAGES) * page, open))
    }

    /// Makes room for a tensor, and sets its bytes and all those near it to `filler`.
    /// Of two arrangements it takes the output's.
    pub fn place(&mut self, shape: &[usize], element: Type, placement: Placement, filler: u8) -> Placed<'_> {
        let (page, size) = (Pages::size(), element.size());
        let mut strides = vec![0; shape.len()];
        let axes: Vec<_> = (0..shape.len()).collect();
        let mut dense_span = |from: usize| lay_out(shape, &axes[from..], &mut strides, 1, || 0) * size;
        let (room, pieces, span, side) = match placement {
            Placement::Dense(side) => (page..page + BLOCK, 1, dense_span(0), side),
            Placement::Shifted(by) => (page + by * size..page + BLOCK, 1, dense_span(0), Side::Before),
            Placement::Rows(side) => {
                let rows = |outer: usize| shape[..outer].iter().product::<usize>();
                let outer = (0..shape.len()).rfind(|&outer| rows(outer) <= ROW_PAGES).unwrap_or(0);
                let span = dense_span(outer);
                if span > page {
                    return self.place(shape, element, Placement::Dense(side), filler);
                }
                lay_out(shape, &axes[..outer], &mut strides, 2 * page / size, || 0);
                (BLOCK + 2 * page..BLOCK + 3 * page, rows(outer), span, side)
            }
            Placement::Strided(seed) => {
                let rng = &mut Rng::with_seed(seed);
                let span = scramble(rng, shape, &mut strides) * size;
                (page..page + BLOCK, 1, span, pick(rng, &[Side::Before, Side::After]))
            }
            Placement::Arranged { output, .. } => {
                (page..page + BLOCK, 1, output.apply(shape, &mut strides) * size, Side::After)
            }
        };
        assert!(span <= room.len(), "{shape:?} is too large for an arena");
        let lowest = if side == Side::Before { room.start } else { room.end - span };
        let near = (lowest - MARGIN).max(room.start / page * page)..(lowest + span + MARGIN).min(room.end);
        let backwards =
            shape.iter().zip(&strides).map(|(len, stride)| len.saturating_sub(1) as isize * -stride.min(&0));
        let base = self.0.start();
        let mut placed = Placed {
            base,
            first: base.wrapping_add(lowest).wrapping_offset(backwards.sum::<isize>() * size as isize),
            element,
            shape: shape.to_vec(),
            strides,
            surroundings: (0..pieces)
                .map(|row| near.start + 2 * page * row..near.end + 2 * page * row)
                .collect(),
            filler,
            arena: PhantomData,
        };
        placed.for_each_surrounding(|bytes| bytes.fill(filler));
        placed
    }
}

/// Sets the strides of `axes`, outermost first, and returns the number of elements that they span.
fn lay_out(
    shape: &[usize],
    axes: &[usize],
    strides: &mut [isize],
    innermost: usize,
    mut gap: impl FnMut() -> usize,
) -> usize {
    let (mut stride, mut span) = (innermost, 1);
    for &axis in axes.iter().rev() {
        strides[axis] = stride as isize;
        span += shape[axis].saturating_sub(1) * stride;
        stride = stride * shape[axis].max(1) + gap();
    }
    if shape.contains(&0) { 0 } else { span }
}

/// Draws strides. Most keep the order and the dense rows that the fast paths look for.
fn scramble(rng: &mut Rng, shape: &[usize], strides: &mut [isize]) -> usize {
    let mut axes: Vec<_> = (0..shape.len()).collect();
    if rng.u8(..5) == 0 {
        rng.shuffle(&mut axes);
    }
    let innermost = pick(rng, &[1, 1, 1, 1, 1, 2]);
    let span = lay_out(shape, &axes, strides, innermost, || pick(rng, &[0, 0, 0, 1, 4, 7]));
    strides.iter_mut().for_each(|stride| *stride *= if rng.u8(..10) == 0 { -1 } else { 1 });
    span
}

/// A tensor in an arena.
pub struct Placed<'a> {
    base: *mut u8,
    first: *mut u8,
    element: Type,
    shape: Vec<usize>,
    strides: Vec<isize>,
    /// The accessible bytes of the arena in and around the tensor.
    surroundings: Vec<Range<usize>>,
    filler: u8,
    arena: PhantomData<&'a mut Arena>,
}

impl Placed<'_> {
    pub fn view<T: Item>(&self) -> TensorRef<'_, T> {
        assert_eq!(size_of::<T>(), self.element.size());
        // SAFETY: `place` put the elements on accessible pages of the borrowed arena.
        unsafe { TensorRef::from_raw_parts(self.first.cast(), &self.shape, &self.strides) }.unwrap()
    }

    pub fn view_mut<T: Item>(&mut self) -> TensorMut<'_, T> {
        assert_eq!(size_of::<T>(), self.element.size());
        // SAFETY: as in `view`.
        unsafe { TensorMut::from_raw_parts(self.first.cast(), &self.shape, &self.strides) }.unwrap()
    }

    /// Sets the elements, in row-major order.
    pub fn write(&mut self, values: &[f32]) {
        match self.element {
            Type::Bool => self.write_as(values, |value| u8::from(value != 0.0)),
            Type::I64 => self.write_as(values, |value| value as i64),
            Type::U8 | Type::I8 => self.write_as(values, |value| value as i32 as u8),
            Type::I32 => self.write_as(values, |value| value as i32),
            float => with_type!(float, T => self.write_as::<T>(values, Float::from_f32)),
        }
    }

    fn write_as<T>(&mut self, mut values: &[f32], narrow: impl Fn(f32) -> T) {
        self.for_each_run(&mut |run: &mut [T]| {
            let values = values.split_off(..run.len()).unwrap();
            run.iter_mut().zip(values).for_each(|(element, &value)| *element = narrow(value));
        });
    }

    /// Returns the elements, and puts the filler in their place.
    fn take_as<T: bytemuck::Pod>(&mut self, widen: impl Fn(T) -> f32) -> Vec<f32> {
        let (mut values, filler) = (Vec::with_capacity(self.shape.iter().product()), self.filler);
        self.for_each_run(&mut |run: &mut [T]| {
            values.extend(run.iter().map(|&element| widen(element)));
            bytemuck::cast_slice_mut(run).fill(filler);
        });
        values
    }

    /// The elements in row-major order, or `None` if a byte between or around them has changed.
    pub fn take(mut self) -> Option<Vec<f32>> {
        let values = match self.element {
            Type::Bool | Type::U8 => self.take_as::<u8>(f32::from),
            Type::I8 => self.take_as::<i8>(f32::from),
            Type::I32 => self.take_as(held_sum),
            Type::I64 => self.take_as(|index: i64| index as f32),
            float => with_type!(float, T => self.take_as::<T>(Float::to_f32)),
        };
        let filler = self.filler;
        let mut intact = true;
        self.for_each_surrounding(|bytes| {
            intact &= bytes[0] == filler && bytes[1..] == bytes[..bytes.len() - 1]
        });
        intact.then_some(values)
    }

    /// Visits the elements in row-major order, in runs that are as long as the strides allow.
    fn for_each_run<T>(&mut self, visit: &mut dyn FnMut(&mut [T])) {
        assert_eq!(size_of::<T>(), self.element.size());
        let (mut outer, mut len) = (self.shape.len(), 1);
        while outer > 0 && self.strides[outer - 1] == len as isize {
            outer -= 1;
            len *= self.shape[outer];
        }
        for mut run in 0..self.shape[..outer].iter().product::<usize>() {
            let mut start = self.first.cast::<T>();
            for axis in (0..outer).rev() {
                start = start.wrapping_offset((run % self.shape[axis]) as isize * self.strides[axis]);
                run /= self.shape[axis];
            }
            // SAFETY: the run has no gap, and `place` put it on accessible pages of the borrowed arena.
            visit(unsafe { std::slice::from_raw_parts_mut(start, len) });
        }
    }

    fn for_each_surrounding(&mut self, mut visit: impl FnMut(&mut [u8])) {
        for range in &self.surroundings {
            // SAFETY: `place` kept the ranges to accessible pages of the borrowed arena.
            visit(unsafe { std::slice::from_raw_parts_mut(self.base.add(range.start), range.len()) });
        }
    }
}

#[cfg(not(target_family = "wasm"))]
#[test]
fn a_guard_page_touches_the_tensor_and_a_write_to_a_gap_shows() {
    let mut arena = Arena::new();
    for (placement, inside, outside) in [
        (Placement::Dense(Side::Before), 0, -1),
        (Placement::Dense(Side::After), 14, 15),
        (Placement::Rows(Side::Before), 0, -1),
        (Placement::Rows(Side::After), 4, 5),
    ] {
        let placed = arena.place(&[3, 5], Type::F32, placement, 0);
        let readable = |offset: isize| {
            let page = region::query(placed.first.wrapping_offset(4 * offset));
            page.is_ok_and(|page| page.is_readable())
        };
        assert!(readable(inside) && !readable(outside), "{placement:?}");
    }
    let placed = arena.place(&[3, 5], Type::F32, Placement::Rows(Side::Before), 0);
    // SAFETY: the byte follows the first row, on its page.
    unsafe { placed.first.add(20).write(1) };
    assert_eq!(placed.take(), None);
}
