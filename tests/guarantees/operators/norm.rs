//! Every normalisation, with each way of passing its input.

use std::cell::RefCell;
use std::ops::Range;

use kernlet::{Context, Layout, Result, Tensor, TensorMut, ops};

use super::formulas::Fused;
use super::{Call, Family, Operand, Operator, Role, boxed, draw_batch, draw_len};
use crate::memory::Placed;
use crate::rng::Rng;
use crate::values::{Expected, MOSTLY_F32, TYPES, Type, pick, with_type};

pub const FAMILY: Family = Family { draw, tails, large };

const EPSILON: f32 = 1e-5;

#[derive(Clone, Copy, Debug)]
pub enum Kind {
    Layer(usize),
    Rms(usize),
    Group(usize, Layout),
    Instance(Layout),
    L1(usize),
    L2(usize),
}

/// What is normalised.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    Input,
    InPlace,
    WithResidual,
    /// The input is added onto the output, and the norm of that is dropped.
    OntoResidual,
}

pub const FORMS: [Form; 4] = [Form::Input, Form::InPlace, Form::WithResidual, Form::OntoResidual];

#[derive(Clone, Debug)]
pub struct Norm {
    pub kind: Kind,
    pub element: Type,
    pub shape: Vec<usize>,
    pub form: Form,
    /// The types of the scale and the bias, where there is one.
    pub parameters: [Option<Type>; 2],
    pub then: Fused,
}

impl Norm {
    pub fn plain(kind: Kind, shape: &[usize]) -> Self {
        let (element, form, then) = (Type::F32, Form::Input, Fused::NONE);
        Self { kind, element, shape: shape.to_vec(), form, parameters: [Some(element); 2], then }
    }

    fn drawn(rng: &mut Rng, kind: Kind, element: Type, shape: &[usize]) -> Box<dyn Operator> {
        let form = pick(rng, &[Form::Input, Form::InPlace, FORMS[0], FORMS[1], FORMS[2], FORMS[2], FORMS[3]]);
        let parameters = [(); 2].map(|()| pick(rng, &[None, Some(element), Some(Type::F32)]));
        let then = if rng.bool() { Fused::NONE } else { Fused::draw(rng) };
        boxed(Self { element, form, parameters, then, ..Self::plain(kind, shape) })
    }

    /// The axes that the scale and the bias follow.
    fn varying(&self) -> Range<usize> {
        let rank = self.shape.len();
        match self.kind {
            Kind::Layer(axes) | Kind::Rms(axes) => rank - axes..rank,
            Kind::Group(_, Layout::Nhwc) | Kind::Instance(Layout::Nhwc) => rank - 1..rank,
            Kind::Group(..) | Kind::Instance(_) => 1..2,
            Kind::L1(axis) | Kind::L2(axis) => axis..axis + 1,
        }
    }

    /// For each element, the set that it is measured with and its place in the parameters.
    fn sets_and_places(&self) -> Vec<(usize, usize)> {
        let len_of = |axes: Range<usize>| self.shape[axes].iter().product::<usize>();
        let (rank, places) = (self.shape.len(), len_of(self.varying()));
        let (inner, image) = (len_of(self.varying().end..rank), len_of(1..rank));
        let locate = |index: usize| {
            let place = index / inner % places;
            let set = match self.kind {
                Kind::Group(groups, _) => index / image * groups + place / (places / groups),
                Kind::Instance(_) => index / image * places + place,
                _ => index / inner / places * inner + index % inner,
            };
            (set, place)
        };
        (0..len_of(0..rank)).map(locate).collect()
    }

    fn tensors(&self) -> usize {
        match self.form {
            Form::InPlace => 0,
            Form::Input | Form::OntoResidual => 1,
            Form::WithResidual => 2,
        }
    }

    /// The mean to subtract and the factor, for one set.
    fn statistics(&self, set: &[f64]) -> (f64, f64) {
        let (count, centres) =
            (set.len() as f64, matches!(self.kind, Kind::Layer(_) | Kind::Group(..) | Kind::Instance(_)));
        let mean = if centres { set.iter().sum::<f64>() / count } else { 0.0 };
        let squares: f64 = set.iter().map(|x| (x - mean) * (x - mean)).sum();
        let inverse = |norm: f64| if norm < f32::MIN_POSITIVE.into() { 0.0 } else { 1.0 / norm };
        let factor = match self.kind {
            Kind::L1(_) => inverse(set.iter().map(|x| x.abs()).sum()),
            Kind::L2(_) => inverse(squares.sqrt()),
            _ => inverse((squares / count + f64::from(EPSILON)).sqrt()),
        };
        (mean, factor)
    }
}

impl Operator for Norm {
    fn inputs(&self) -> Vec<Operand> {
        let parameter = |element| Operand::new(&self.shape[self.varying()], element, Role::Whole);
        let parameters = self.parameters.into_iter().flatten().map(parameter);
        vec![self.output(); self.tensors()].into_iter().chain(parameters).collect()
    }

    fn output(&self) -> Operand {
        Operand::new(
            &self.shape,
            self.element,
            if self.varying().start == 0 { Role::Whole } else { Role::Batch },
        )
    }

    fn is_in_place(&self) -> bool {
        matches!(self.form, Form::InPlace | Form::OntoResidual)
    }

    fn build(&self, _: &Context, _: &[Placed<'_>]) -> Result<Call> {
        let (Self { kind, element, form, parameters, then, .. }, tensors) = (self.clone(), self.tensors());
        let len = if form == Form::OntoResidual { self.shape.iter().product() } else { 0 };
        let dropped = RefCell::new(Tensor::<f32>::zeros(&[len])?);
        Ok(Box::new(move |cx, x, y| {
            let mut norm = match kind {
                Kind::Layer(axes) => ops::Norm::layer(axes),
                Kind::Rms(axes) => ops::Norm::rms(axes),
                Kind::Group(groups, layout) => ops::Norm::group(groups).layout(layout),
                Kind::Instance(layout) => ops::Norm::instance().layout(layout),
                Kind::L1(axis) => ops::Norm::l1(axis),
                Kind::L2(axis) => ops::Norm::l2(axis),
            }
            .activation(then.activation());
            if let Some(scale) = parameters[0] {
                norm = with_type!(scale, P => norm.scale(x[tensors].view::<P>()));
            }
            if let Some(bias) = parameters[1] {
                norm = with_type!(bias, P => norm.bias(x[x.len() - 1].view::<P>()));
            }
            with_type!(element, T => match form {
                Form::Input => norm.run::<T>(cx, x[0].view(), y.view_mut()),
                Form::InPlace => norm.run_in_place::<T>(cx, y.view_mut()),
                Form::WithResidual => norm.run_with_residual::<T>(cx, x[0].view(), x[1].view(), y.view_mut()),
                Form::OntoResidual => {
                    let (input, mut dropped) = (x[0].view::<T>(), dropped.borrow_mut());
                    let room = &mut bytemuck::cast_slice_mut(dropped.as_mut_slice())[..input.shape().iter().product()];
                    norm.run_onto_residual(cx, input, y.view_mut(), TensorMut::new(room, input.shape())?)
                }
            })
        }))
    }

    fn reference(&self, inputs: &[Vec<f32>], old: &[f32]) -> Vec<Expected> {
        let sum = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| f64::from(a + b)).collect::<Vec<_>>();
        let x = match self.form {
            Form::Input => inputs[0].iter().map(|&x| x.into()).collect(),
            Form::InPlace => old.iter().map(|&x| x.into()).collect(),
            Form::WithResidual => sum(&inputs[0], &inputs[1]),
            Form::OntoResidual => return sum(&inputs[0], old).into_iter().map(Expected::exactly).collect(),
        };
        let located = self.sets_and_places();
        let mut sets = vec![Vec::new(); located.iter().map(|(set, _)| set + 1).max().unwrap_or(0)];
        located.iter().zip(&x).for_each(|(&(set, _), &x)| sets[set].push(x));
        let statistics: Vec<_> = sets.iter().map(|set| self.statistics(set)).collect();
        let scales = self.parameters[0].map(|_| &inputs[self.tensors()]);
        let biases = self.parameters[1].and(inputs.last());
        let result = |(&(set, place), x): (&(usize, usize), &f64)| {
            let (mean, factor) = statistics[set];
            let scale = scales.map_or(1.0, |scales| f64::from(scales[place]));
            let bias = biases.map_or(0.0, |biases| f64::from(biases[place]));
            if scale.is_infinite() {
                return Expected::UNSPECIFIED;
            }
            // An error in the mean counts in units of the deviation.
            let normal = (x - mean) * factor;
            let magnitude = (normal.abs() + f64::from(mean != 0.0)) * scale.abs() + bias.abs();
            self.then.after(Expected::within(normal * scale + bias, 1e-6, magnitude.max(1e-35)))
        };
        located.iter().zip(&x).map(result).collect()
    }
}

fn draw(rng: &mut Rng) -> Box<dyn Operator> {
    let rank = rng.usize(2..=5);
    let mut shape: Vec<_> = (0..rank).map(|_| draw_len(rng, [0, 0, 600, 40, 12, 6][rank])).collect();
    shape[0] = if rng.u8(..4) == 0 { shape[0].min(20) } else { draw_batch(rng) };
    let (layout, axis) = (pick(rng, &[Layout::Nchw, Layout::Nhwc]), rng.usize(..rank));
    let channels = shape[if layout == Layout::Nchw { 1 } else { rank - 1 }];
    let divisors: Vec<_> = (1..=channels).filter(|groups| channels % groups == 0).collect();
    let group = Kind::Group(pick(rng, &divisors), layout);
    let kinds = [
        Kind::Layer(1),
        Kind::Layer(1 + axis),
        Kind::Rms(1 + axis),
        group,
        group,
        Kind::Instance(layout),
        Kind::L1(axis),
        Kind::L2(axis),
    ];
    let (kind, element) = (pick(rng, &kinds), pick(rng, &MOSTLY_F32));
    Norm::drawn(rng, kind, element, &shape)
}

fn tails(rng: &mut Rng) -> Vec<Box<dyn Operator>> {
    let mut calls = Vec::new();
    for len in 1..=70 {
        for element in TYPES {
            let other = rng.usize(1..20);
            let rows = pick(rng, &[Kind::Layer(1), Kind::Rms(1), Kind::L1(2), Kind::Instance(Layout::Nchw)]);
            let columns = pick(rng, &[Kind::L1(1), Kind::L2(1), Kind::Instance(Layout::Nhwc)]);
            calls.extend([rows, columns].map(|kind| Norm::drawn(rng, kind, element, &[1, other, len])));
        }
    }
    calls
}

fn large(_: &mut Rng) -> Vec<Box<dyn Operator>> {
    let swish = Fused::named("swish");
    vec![
        boxed(Norm::plain(Kind::Layer(1), &[23, 3500])),
        boxed(Norm { form: Form::InPlace, ..Norm::plain(Kind::Group(6, Layout::Nhwc), &[1, 1100, 72]) }),
        boxed(Norm {
            element: Type::F16,
            then: swish,
            ..Norm::plain(Kind::Group(4, Layout::Nhwc), &[2, 1030, 40])
        }),
        boxed(Norm {
            element: Type::Bf16,
            form: Form::WithResidual,
            ..Norm::plain(Kind::Rms(1), &[131, 577])
        }),
    ]
}
