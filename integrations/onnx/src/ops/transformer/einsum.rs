//! `Einsum`, as views and products.

use kernlet::ops::{BinaryOp, ReduceOp};

use super::Fold;
use super::product::multiply;
use crate::Result;
use crate::env::Env;
use crate::error::{ensure, error};
use crate::file::NodeSpec;
use crate::operator::{Operands, Operator, Results, one};
use crate::ops::elementwise::Binary;
use crate::value::{Dims, MAX_RANK, Value, broadcast_shape};

/// Stands for `...` in a term. The axes behind it are labelled with their distance from its end, which is
/// below every letter.
const ELLIPSIS: u8 = b'.';

struct Einsum {
    inputs: Vec<Vec<u8>>,
    output: Vec<u8>,
}

/// A tensor with a different label on each axis.
struct Term {
    value: Value,
    labels: Vec<u8>,
}

pub(super) fn parse(node: &mut NodeSpec<'_, '_, '_>) -> Result<Box<dyn Operator>> {
    let equation =
        node.text("equation")?.ok_or_else(|| error!(Invalid, "attribute `equation` is missing"))?;
    let equation = equation.replace(' ', "");
    let (inputs, output) =
        equation.split_once("->").map_or((&*equation, None), |(from, to)| (from, Some(to)));
    ensure!(inputs.split(',').count() <= 2, Unsupported, "more than two operands are not supported");
    let inputs = inputs.split(',').map(read_term).collect::<Result<Vec<_>>>()?;
    let count = |label: u8| inputs.iter().flatten().filter(|&&other| other == label).count();
    let output = match output {
        Some(output) => read_term(output)?,
        None => [ELLIPSIS].into_iter().chain((b'A'..=b'z').filter(|&label| count(label) == 1)).collect(),
    };
    let is_known = |(index, &label): (usize, &u8)| {
        (label == ELLIPSIS || count(label) > 0) && !output[..index].contains(&label)
    };
    ensure!(
        output.iter().enumerate().all(is_known),
        Invalid,
        "{equation:?} has a new or repeated output label"
    );
    Ok(Box::new(Einsum { inputs, output }))
}

fn read_term(text: &str) -> Result<Vec<u8>> {
    ensure!(text.len() <= MAX_RANK + 3, Limit, "a term has more than {MAX_RANK} axes");
    let is_letters = text.replacen("...", "", 1).bytes().all(|label| label.is_ascii_alphabetic());
    ensure!(is_letters, Invalid, "{text:?} is no term of an equation");
    Ok(text.replacen("...", ".", 1).into_bytes())
}

/// `term` with `hidden` axes in place of its ellipsis.
fn spell_out(term: &[u8], hidden: usize) -> Vec<u8> {
    let labels =
        |&label: &u8| if label == ELLIPSIS { (0..hidden as u8).rev().collect() } else { vec![label] };
    term.iter().flat_map(labels).collect()
}

impl Operator for Einsum {
    fn run(&self, env: &mut Env<'_>, operands: &mut Operands) -> Result<Results> {
        let (values, count) = (operands.take_all()?, self.inputs.len());
        ensure!(values.len() == count, Invalid, "there are {} inputs for {count} terms", values.len());
        let (mut terms, mut most_hidden) = (Vec::new(), 0);
        for (value, term) in values.into_iter().zip(&self.inputs) {
            let hidden = value.rank().saturating_sub(spell_out(term, 0).len());
            most_hidden = most_hidden.max(hidden);
            terms.push(Term::new(env, value, spell_out(term, hidden))?);
        }
        let output = spell_out(&self.output, most_hidden);
        let (last, first) = (terms.pop().expect("there is an operand"), terms.pop());
        let result = match first {
            Some(first) => contract(env, first, last, &output)?,
            None => last.sum_all_but(env, &output)?,
        };
        one(result.arranged(&output)?)
    }

    fn folds(&self) -> bool {
        self.inputs.len() == 1
    }
}

impl Term {
    /// Takes the diagonal of the axes that share a label.
    fn new(env: &mut Env<'_>, value: Value, labels: Vec<u8>) -> Result<Self> {
        ensure!(labels.len() == value.rank(), Invalid, "{value:?} has a term of {} axes", labels.len());
        let mut pairs = (0..labels.len()).flat_map(|second| (0..second).map(move |first| [first, second]));
        let Some(pair) = pairs.find(|&[first, second]| labels[first] == labels[second]) else {
            return Ok(Self { value, labels });
        };
        let len = value.shape()[pair[0]];
        ensure!(value.shape()[pair[1]] == len, Invalid, "axes {pair:?} of {value:?} share a label");
        let (order, last) = (super::ending_with(&pair, labels.len()), labels.len() - 2);
        let squares = value.permute(&order)?;
        let shape = [&squares.shape()[..last], &[len * len]].concat();
        let diagonal = env.reshape(squares, &shape)?.stepped(last, 0, len, len as isize + 1);
        Self::new(env, diagonal, order[..=last].iter().map(|&axis| labels[axis]).collect())
    }

    fn axes(&self, labels: &[u8]) -> Dims {
        labels.iter().filter_map(|label| self.labels.iter().position(|own| own == label)).collect()
    }

    fn lengths(&self, labels: &[u8]) -> Dims {
        self.axes(labels).iter().map(|&axis| self.value.shape()[axis]).collect()
    }

    /// The tensor with its axes in the order of `labels`.
    fn arranged(self, labels: &[u8]) -> Result<Value> {
        let axes = self.axes(labels);
        self.value.permute(&axes)
    }

    fn sum_all_but(self, env: &mut Env<'_>, wanted: &[u8]) -> Result<Self> {
        let (labels, summed): (Vec<u8>, Vec<u8>) =
            self.labels.iter().partition(|label| wanted.contains(label));
        if summed.is_empty() {
            return Ok(self);
        }
        let (shape, axes) = (self.lengths(&labels), self.axes(&summed));
        let sums = Fold::Plain(ReduceOp::Sum).apply(env, self.value, &axes)?;
        Ok(Self { value: env.reshape(sums, &shape)?, labels })
    }

    /// A batch of matrices, whose three axes each stand for some labels with these lengths.
    fn into_matrices(self, env: &mut Env<'_>, groups: [(&[u8], &[usize]); 3]) -> Result<Value> {
        let value = self.arranged(&groups.map(|group| group.0).concat())?;
        let value = value.broadcast_to(&groups.map(|group| group.1).concat())?;
        env.reshape(value, &groups.map(|group| group.1.iter().product()))
    }
}

fn contract(env: &mut Env<'_>, a: Term, b: Term, output: &[u8]) -> Result<Term> {
    let a = a.sum_all_but(env, &[output, &b.labels].concat())?;
    let b = b.sum_all_but(env, &[output, &a.labels].concat())?;
    let (shared, rows): (Vec<u8>, Vec<u8>) = a.labels.iter().partition(|label| b.labels.contains(label));
    let (batch, inner): (Vec<u8>, Vec<u8>) = shared.iter().partition(|label| output.contains(label));
    let columns: Vec<u8> = b.labels.iter().copied().filter(|label| !shared.contains(label)).collect();

    let batch_shape = broadcast_shape(&a.lengths(&batch), &b.lengths(&batch))?;
    let inner_shape = broadcast_shape(&a.lengths(&inner), &b.lengths(&inner))?;
    let (row_shape, column_shape) = (a.lengths(&rows), b.lengths(&columns));
    let a = a.into_matrices(env, [(&batch, &batch_shape), (&rows, &row_shape), (&inner, &inner_shape)])?;
    let b =
        b.into_matrices(env, [(&batch, &batch_shape), (&inner, &inner_shape), (&columns, &column_shape)])?;
    let y = if inner.is_empty() {
        Binary::new(BinaryOp::Mul).apply(env, a, b)?
    } else {
        multiply(env, a, b, 1.0)?
    };
    let value = env.reshape(y, &[&batch_shape[..], &row_shape, &column_shape].concat())?;
    Ok(Term { value, labels: [batch, rows, columns].concat() })
}
