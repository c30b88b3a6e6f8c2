//! A step that underflows, or that meets a subnormal, is very slow on some CPUs. The status flags tell
//! of one on all of them.

use std::arch::asm;

use kernlet::ops::{self, Activation, BinaryOp, UnaryOp};
use kernlet::{Tensor, TensorRef};

use crate::common::contexts;

/// Clears the flags for underflow and for a subnormal operand, and tells whether one was set.
fn take_flags() -> bool {
    #[cfg(target_arch = "x86_64")]
    {
        const FLAGS: u32 = 0x12;
        let mut status = 0u32;
        // SAFETY: this writes `status`, and changes no control bit.
        unsafe {
            asm!("stmxcsr [{}]", in(reg) &mut status);
            asm!("ldmxcsr [{}]", in(reg) &(status & !FLAGS));
        }
        status & FLAGS != 0
    }
    #[cfg(target_arch = "aarch64")]
    {
        const FLAGS: u64 = 0x88;
        let status: u64;
        // SAFETY: the register holds only status.
        unsafe { asm!("mrs {}, fpsr", "msr fpsr, xzr", out(reg) status) };
        status & FLAGS != 0
    }
}

fn underflows(call: impl FnOnce() -> kernlet::Result<()>) -> bool {
    take_flags();
    call().unwrap();
    take_flags()
}

/// Whole groups of registers, and a tail.
const LEN: usize = 64 + 16 + 3;
const INF: f32 = f32::INFINITY;
/// No function has a subnormal result at any of these.
const ORDINARY: [f32; 17] = [
    -INF,
    f32::MIN,
    -1e9,
    -1e4,
    -200.0,
    -105.0,
    -80.0,
    -30.0,
    -1.0,
    0.0,
    1e-4,
    5.4,
    30.0,
    95.0,
    200.0,
    1e4,
    INF,
];

#[test]
fn a_subnormal_result_is_computed_and_seen() {
    for mut cx in contexts() {
        let mut y = [-100.0f32; LEN];
        assert!(underflows(|| ops::unary_in_place(&mut cx, UnaryOp::Exp, &mut y)));
        assert_eq!(y, [3.8e-44; LEN]);
    }
}

#[test]
fn functions_of_one_input_do_not_underflow() {
    use UnaryOp::*;
    for mut cx in contexts() {
        for op in [
            Exp,
            Sigmoid,
            Swish,
            Softplus,
            Gelu,
            GeluTanh,
            Elu { alpha: 1.0 },
            Tanh,
            Erf,
            Log,
            Mish,
            Sin,
            Cos,
            Rsqrt,
        ] {
            for x in ORDINARY {
                assert!(
                    !underflows(|| ops::unary_in_place(&mut cx, op, &mut [x; LEN])),
                    "{op:?}({x}) on {cx:?}"
                );
            }
        }
    }
}

#[test]
fn functions_of_two_inputs_do_not_underflow() {
    let powers =
        [(0.0, 2.0), (0.0, 0.5), (0.5, 200.0), (10.0, -100.0), (-0.1, 99.0), (0.9, INF), (INF, -1.0)];
    let cases = ORDINARY.map(|x| (BinaryOp::Add, x, 0.5, Activation::sigmoid())).into_iter();
    let cases = cases.chain(powers.map(|(x, y)| (BinaryOp::Pow, x, y, Activation::none())));
    for (op, a, b, then) in cases.chain([(BinaryOp::Atan2, 0.0, 0.0, Activation::none())]) {
        for mut cx in contexts() {
            for other in [TensorRef::scalar(&b), TensorRef::from(&[b; LEN])] {
                let flagged = underflows(|| ops::binary_in_place(&mut cx, op, &mut [a; LEN], other, then));
                assert!(!flagged, "{op:?}({a}, {b}) on {cx:?}");
            }
        }
    }
}

#[test]
fn softmax_under_a_causal_mask_does_not_underflow() {
    for mut cx in contexts() {
        for (mask, axis) in [-INF, f32::MIN, -1e4].into_iter().flat_map(|mask| [(mask, 0), (mask, 1)]) {
            let score = |at: usize| if at % LEN > at / LEN { mask } else { (at % 7) as f32 };
            let scores = Tensor::from_fn(&[LEN, LEN], score).unwrap();
            let (mut y, mut totals) = (scores.clone(), [0.0; LEN]);
            let flags = [
                underflows(|| ops::softmax(&mut cx, &scores, &mut y, axis)),
                underflows(|| ops::log_softmax(&mut cx, &scores, &mut y, axis)),
                underflows(|| ops::reduce_log_sum_exp(&mut cx, &scores, &mut totals, &[axis])),
            ];
            assert_eq!(flags, [false; 3], "{mask} along {axis} on {cx:?}");
        }
    }
}
