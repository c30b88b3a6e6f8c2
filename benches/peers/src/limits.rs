//! The least time a workload could take on one core: its arithmetic at peak rate, or its memory traffic.

use std::array;
use std::hint::black_box;

use kernlet::Target;
use pulp::{Simd, WithSimd};

use crate::buffer::Buffer;
use crate::operands::Operands;
use crate::timing::Run;
use crate::workload::Dtype;

/// Enough independent sums to hide the latency of two FMA units, in 16 registers.
const CHAINS: usize = 12;

/// What one turn of a memory loop moves. With a single vector, the loop is slower than the L1 cache.
type Step<S> = [<S as Simd>::f32s; 4];

/// `count` multiply-adds, with no loads or stores.
pub fn arithmetic(count: usize, target: Target) -> Run<'static> {
    Run::new(move || dispatch(target, MultiplyAdds(count)))
}

/// Reading every operand once and writing the output once.
pub fn memory(operands: &Operands, weight_type: Dtype, target: Target) -> Run<'_> {
    let weights = Buffer::new(&operands.weights, weight_type);
    Run::new(move || {
        // SAFETY: engines take turns, and the slices end with this call.
        let (mut inputs, output) = unsafe {
            let inputs =
                [operands.inputs.first(), operands.inputs.get(1).or(Some(&weights)), operands.inputs.get(2)];
            (
                inputs.map(|input| input.map_or(&[][..], |input| input.as_slice())),
                operands.output.as_mut_slice(),
            )
        };
        inputs.sort_unstable_by_key(|input| input.len());
        dispatch(target, Traffic { inputs, output });
    })
}

fn dispatch(target: Target, kernel: impl WithSimd<Output = ()>) {
    match target {
        Target::Scalar => pulp::Arch::Scalar,
        #[cfg(target_arch = "x86_64")]
        Target::Avx2 => pulp::x86::V3::try_new().map_or(pulp::Arch::Scalar, pulp::Arch::V3),
        _ => pulp::Arch::new(),
    }
    .dispatch(kernel);
}

struct MultiplyAdds(usize);

impl WithSimd for MultiplyAdds {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let factor = simd.splat_f32s(black_box(1.0));
        let mut sums = black_box([factor; CHAINS]);
        for _ in 0..self.0 / (CHAINS * S::F32_LANES) {
            for sum in &mut sums {
                *sum = simd.mul_add_e_f32s(factor, factor, *sum);
            }
        }
        black_box(array::from_fn::<_, CHAINS, _>(|chain| sums[chain]));
    }
}

struct Traffic<'a> {
    /// Shortest first.
    inputs: [&'a [f32]; 3],
    output: &'a mut [f32],
}

impl WithSimd for Traffic<'_> {
    type Output = ();

    /// Walks the buffers side by side, as a kernel would, dropping each when it ends.
    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let [a, b, c] = self.inputs.map(|input| S::as_simd_f32s(input).0.as_chunks().0);
        let y = S::as_mut_simd_f32s(self.output).0.as_chunks_mut().0;
        let [a_end, b_end, c_end] = [a, b, c].map(|input| input.len().min(y.len()));
        combine(simd, [a, b, c], &mut y[..a_end]);
        combine(simd, [&b[a_end..], &c[a_end..]], &mut y[a_end..b_end]);
        combine(simd, [&c[b_end..]], &mut y[b_end..c_end]);
        combine(simd, [], &mut y[c_end..]);

        let mut folded = [simd.splat_f32s(0.0); 4];
        for rest in [&a[a_end..], &b[b_end..], &c[c_end..]] {
            for step in rest {
                fold(simd, &mut folded, step);
            }
        }
        black_box(folded);
    }
}

/// Writes something that depends on every input, and that the compiler cannot turn into a library call.
#[inline(always)]
fn combine<S: Simd, const N: usize>(simd: S, inputs: [&[Step<S>]; N], output: &mut [Step<S>]) {
    let start = [simd.splat_f32s(black_box(1.0)); 4];
    let inputs = inputs.map(|input| &input[..output.len()]);
    for (index, output) in output.iter_mut().enumerate() {
        let mut value = start;
        for input in inputs {
            fold(simd, &mut value, &input[index]);
        }
        *output = value;
    }
}

#[inline(always)]
fn fold<S: Simd>(simd: S, folded: &mut Step<S>, step: &Step<S>) {
    // Without link-time optimisation, `zip` stays a call and the loop is slower than memory.
    for index in 0..step.len() {
        folded[index] = simd.xor_f32s(folded[index], step[index]);
    }
}
