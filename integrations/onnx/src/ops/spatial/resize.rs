//! `Resize` and `Upsample`. Every mode is separable, so a pass takes two axes and the next takes the others.

use kernlet::ops::{self, Coordinates, Interpolation, Rounding};
use smallvec::{SmallVec, smallvec};

use super::Pad;
use super::layout::{inverse, layout_for, run_in};
use crate::element::{with_byte, with_float};
use crate::env::Env;
use crate::error::{ensure, error};
use crate::file::NodeSpec;
use crate::operator::{Operands, Operator, Results, one};
use crate::ops::glue::{cast, convert, tabulate, take};
use crate::value::{Dims, MAX_RANK, Value, to_axis, to_shape};
use crate::{ElementType, Result};

const SIZES: usize = 3;

/// Chooses one of two scales.
type Pick = fn(f32, f32) -> f32;

#[derive(Clone)]
pub(crate) struct Resize {
    /// The operand that holds the scales.
    scales: usize,
    axes: Option<Vec<i64>>,
    interpolation: Interpolation,
    coordinates: Coordinates,
    /// Before opset 11 there is none: an axis that grows rounds down, and one that shrinks rounds up.
    rounding: Option<Rounding>,
    cubic_coefficient: f32,
    excludes_outside: bool,
    antialias: bool,
    /// If the aspect ratio is kept, this picks the one scale among those that the sizes ask for.
    common_scale: Option<Pick>,
}

/// How each of the resized axes changes.
#[derive(Clone, Copy)]
enum Extents<'a> {
    Scales(&'a [f32]),
    Sizes(&'a [usize]),
}

pub(super) fn upsample(node: &mut NodeSpec<'_, '_, '_>) -> Result<Box<dyn Operator>> {
    node.promote("scales", 1)?;
    let resize =
        Resize { scales: 1, coordinates: Coordinates::Asymmetric, rounding: None, ..settings(node)? };
    Ok(Box::new(resize))
}

pub(super) fn parse(node: &mut NodeSpec<'_, '_, '_>) -> Result<Box<dyn Operator>> {
    if node.opset() < 11 { upsample(node) } else { Ok(Box::new(settings(node)?)) }
}

fn settings(node: &NodeSpec<'_, '_, '_>) -> Result<Resize> {
    let interpolations = [
        ("nearest", Interpolation::Nearest),
        ("linear", Interpolation::Linear),
        ("cubic", Interpolation::Cubic),
    ];
    let coordinates = [
        ("half_pixel", Coordinates::HalfPixel),
        ("half_pixel_symmetric", Coordinates::HalfPixelSymmetric),
        ("pytorch_half_pixel", Coordinates::PytorchHalfPixel),
        ("align_corners", Coordinates::AlignCorners),
        ("asymmetric", Coordinates::Asymmetric),
    ];
    let roundings = [
        ("round_prefer_floor", Rounding::HalfDown),
        ("round_prefer_ceil", Rounding::HalfUp),
        ("floor", Rounding::Floor),
        ("ceil", Rounding::Ceil),
    ];
    let policies: [(_, Option<Pick>); 3] =
        [("stretch", None), ("not_larger", Some(f32::min)), ("not_smaller", Some(f32::max))];
    let resize = Resize {
        scales: 2,
        axes: node.ints("axes")?.map(<[_]>::to_vec),
        interpolation: node.choice("mode", &interpolations)?,
        coordinates: node.choice("coordinate_transformation_mode", &coordinates)?,
        rounding: Some(node.choice("nearest_mode", &roundings)?),
        cubic_coefficient: node.float("cubic_coeff_a")?.unwrap_or(-0.75),
        excludes_outside: node.flag("exclude_outside", false)?,
        antialias: node.flag("antialias", false)?,
        common_scale: node.choice("keep_aspect_ratio_policy", &policies)?,
    };
    let sees_the_end = resize.excludes_outside || resize.coordinates == Coordinates::HalfPixelSymmetric;
    ensure!(
        resize.common_scale.is_none() || !sees_the_end,
        Unsupported,
        "`keep_aspect_ratio_policy` is not supported with `exclude_outside` or \"half_pixel_symmetric\""
    );
    Ok(resize)
}

impl Operator for Resize {
    fn run(&self, env: &mut Env<'_>, operands: &mut Operands) -> Result<Results> {
        let x = operands.take(0)?;
        let axes = self.axes(x.rank())?;
        let mut given = |index| operands.optional(index).filter(|list| list.len() > 0);
        let (scales, sizes) = (given(self.scales), given(SIZES));
        let count = scales.iter().chain(&sizes).map(Value::len).sum::<usize>();
        ensure!(count == axes.len(), Invalid, "there are {count} scales and sizes for {} axes", axes.len());
        one(match (scales, sizes) {
            (Some(scales), None) => self.resize(env, x, &axes, Extents::Scales(&scales.to_floats()?)),
            (None, Some(sizes)) => {
                let sizes = to_shape(&sizes.to_integers()?)?;
                match self.common_scale {
                    Some(pick) => self.keep_aspect_ratio(env, x, &axes, &sizes, pick),
                    None => self.resize(env, x, &axes, Extents::Sizes(&sizes)),
                }
            }
            _ => Err(error!(Invalid, "either the scales or the sizes must be given")),
        }?)
    }
}

impl Resize {
    /// Whether a whole number as the scale only repeats each input.
    pub fn repeats_inputs(&self) -> bool {
        use Coordinates::{Asymmetric, HalfPixel, PytorchHalfPixel};
        let picks_own_pixel = matches!(
            (self.coordinates, self.rounding),
            (Asymmetric, None | Some(Rounding::Floor))
                | (HalfPixel | PytorchHalfPixel, Some(Rounding::HalfDown | Rounding::HalfUp))
        );
        self.interpolation == Interpolation::Nearest && picks_own_pixel && self.common_scale.is_none()
    }

    /// Whether the `operands` ask for that `shape`, and each of its lengths is a multiple of the input's.
    pub(super) fn multiplies_to(&self, operands: &Operands, shape: &[usize]) -> bool {
        let Some(input) = operands.get(0).map(Value::shape) else { return false };
        let is_multiple = |(&from, &to): (&usize, &usize)| from > 0 && to > 0 && to.is_multiple_of(from);
        if self.axes.is_some() || input.len() != shape.len() || !input.iter().zip(shape).all(is_multiple) {
            return false;
        }
        match [self.scales, SIZES].map(|index| operands.get(index).filter(|list| list.len() > 0)) {
            [Some(scales), None] => scales.to_floats().is_ok_and(|scales| {
                scales.into_iter().eq(input.iter().zip(shape).map(|(from, to)| (to / from) as f32))
            }),
            [None, Some(sizes)] => sizes
                .to_integers()
                .is_ok_and(|sizes| sizes.into_iter().eq(shape.iter().map(|&len| len as i64))),
            _ => false,
        }
    }

    fn axes(&self, rank: usize) -> Result<Dims> {
        let Some(given) = &self.axes else { return Ok((0..rank).collect()) };
        let mut axes = Dims::new();
        for &axis in given {
            let axis = to_axis(axis, rank)?;
            ensure!(!axes.contains(&axis), Invalid, "`axes` has axis {axis} twice");
            axes.push(axis);
        }
        Ok(axes)
    }

    /// The coordinates follow one scale, but the lengths are rounded to the nearest, where kernlet rounds them
    /// down. So an axis that would come out short repeats its edge first, and is cropped afterwards.
    fn keep_aspect_ratio(
        &self,
        env: &mut Env<'_>,
        x: Value,
        axes: &[usize],
        bounds: &[usize],
        pick: Pick,
    ) -> Result<Value> {
        let scales = axes.iter().zip(bounds).map(|(&axis, &bound)| bound as f32 / x.shape()[axis] as f32);
        let scale = scales.reduce(pick).unwrap_or(1.0);
        let sizes: Dims =
            axes.iter().map(|&axis| (x.shape()[axis] as f32 * scale).round() as usize).collect();
        let follows_sizes = match self.coordinates {
            Coordinates::AlignCorners => true,
            Coordinates::PytorchHalfPixel => sizes.iter().any(|&size| size <= 1),
            _ => sizes.contains(&0),
        };
        if follows_sizes {
            return self.resize(env, x, axes, Extents::Sizes(&sizes));
        }
        let mut amounts = vec![[0; 2]; x.rank()];
        for (&axis, &size) in axes.iter().zip(&sizes) {
            if x.shape()[axis] as f32 * scale < size as f32 {
                amounts[axis][1] = scale.recip().ceil() as isize;
            }
        }
        let x = Pad::Edge.apply(env, x, &amounts, None)?;
        let y = self.resize(env, x, axes, Extents::Scales(&[scale; MAX_RANK]))?;
        Ok(axes.iter().zip(sizes).fold(y, |y, (&axis, size)| {
            let size = size.min(y.shape()[axis]);
            y.narrow(axis, 0..size)
        }))
    }

    fn resize(&self, env: &mut Env<'_>, mut x: Value, axes: &[usize], extents: Extents<'_>) -> Result<Value> {
        if x.ty().is_byte() && self.interpolation != Interpolation::Nearest {
            let (ty, x) = (x.ty(), cast(env, x, ElementType::F32)?);
            let y = self.resize(env, x, axes, extents)?;
            return with_byte!(ty, T => convert::<f32, T>(env, &y, ty));
        }
        let changes = |&index: &usize| match extents {
            Extents::Scales(scales) => scales[index] != 1.0,
            Extents::Sizes(sizes) => sizes[index] != x.shape()[axes[index]],
        };
        let mut changing: Dims = (0..axes.len()).filter(changes).collect();
        changing.sort_by_key(|&index| axes[index]);
        if x.ty().is_byte() {
            let pick = |x, &index: &usize| Self::pick(env, x, axes[index], self.builder(extents, [index]));
            return changing.iter().rev().try_fold(x, pick);
        }
        // The two axes of a pass round alike.
        let rounds_alike = changing
            .iter()
            .all(|&index| self.rounding(extents, index) == self.rounding(extents, changing[0]));
        for pass in changing.rchunks(if rounds_alike { 2 } else { 1 }) {
            x = match *pass {
                [a, b] => Self::pass(env, x, [axes[a], axes[b]], self.builder(extents, [a, b])),
                _ => Self::pass(env, x, [axes[pass[0]]], self.builder(extents, [pass[0]])),
            }?;
        }
        Ok(x)
    }

    fn rounding(&self, extents: Extents<'_>, index: usize) -> Rounding {
        let shrinks = matches!(extents, Extents::Scales(scales) if scales[index] < 1.0);
        self.rounding.unwrap_or(if shrinks { Rounding::Ceil } else { Rounding::Floor })
    }

    fn builder<const AXES: usize>(
        &self,
        extents: Extents<'_>,
        indices: [usize; AXES],
    ) -> ops::ResizeBuilder<AXES> {
        let builder = match extents {
            Extents::Scales(scales) => ops::Resize::by_scale(indices.map(|index| scales[index])),
            Extents::Sizes(sizes) => ops::Resize::to_size(indices.map(|index| sizes[index])),
        };
        builder
            .interpolation(self.interpolation)
            .coordinates(self.coordinates)
            .rounding(self.rounding(extents, indices[0]))
            .cubic_coefficient(self.cubic_coefficient)
            .exclude_outside(self.excludes_outside)
            .antialias(self.antialias)
    }

    /// Moves the nearest elements along `axis` as they are. Resizing their places tells which those are.
    fn pick(env: &mut Env<'_>, x: Value, axis: usize, builder: ops::ResizeBuilder<1>) -> Result<Value> {
        let len = x.shape()[axis];
        ensure!(len <= 1 << f32::MANTISSA_DIGITS, Limit, "axis {axis} of {x:?} is too long to resize");
        let places = tabulate(env, ElementType::F32, &[len], |place| place as f32)?;
        let places = Self::pass(env, places, [0], builder)?;
        let places = env.map(places, ElementType::I64, |place: f32| place as i64)?;
        take(env, x, axis, places.as_slice()?)
    }

    /// Resizes `axes`. One of the others serves as the channels, and the rest as the batch.
    fn pass<const AXES: usize>(
        env: &mut Env<'_>,
        x: Value,
        axes: [usize; AXES],
        builder: ops::ResizeBuilder<AXES>,
    ) -> Result<Value> {
        let mut order: Dims = (0..x.rank()).filter(|axis| !axes.contains(axis)).collect();
        order.sort_by_key(|&axis| axis == 1);
        order.extend(axes);
        let x = x.permute(&order)?;
        let (others, size) = x.shape().split_at(x.rank() - AXES);
        let (channels, batch) = others.split_last().unwrap_or((&1, &[]));
        let mut images: SmallVec<[usize; 4]> = smallvec![batch.iter().product(), *channels];
        images.extend_from_slice(size);
        let mut shape = Dims::from_slice(others);

        let x = env.reshape(x, &images)?;
        let layout = layout_for(&x);
        let resize = builder.layout(layout).build()?;
        let y = with_float!(x.ty(), T => {
            run_in::<T>(env, layout, x, |x| resize.output_shape(x), |cx, x, y| resize.run(cx, x, y))
        })?;
        shape.extend_from_slice(&y.shape()[2..]);
        env.reshape(y, &shape)?.permute(&inverse(&order))
    }
}
