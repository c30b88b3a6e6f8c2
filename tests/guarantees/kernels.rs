//! The guard pages and the digests reach every kernel that a target can select.

use std::collections::BTreeSet;
use std::fmt::Debug;

use kernlet::Context;
use kernlet_kernels::attention::AttentionKernel;
use kernlet_kernels::conv::DenseKernel;
use kernlet_kernels::matmul::MatmulKernel;
use kernlet_kernels::norm::NormKernel;
use kernlet_kernels::reduce::{ReduceKernel, SoftmaxKernel};
use kernlet_kernels::resize::ResizeKernel;
use kernlet_kernels::simd::Target;
use kernlet_kernels::sliding::{DepthwiseKernel, PoolKernel};

use crate::common::contexts;
use crate::memory::Placement;
use crate::trial::{Arenas, Trial};

/// The kernel of the context's last call, such as `Dense(AnyWindow)`.
pub fn last_kernel(cx: &Context) -> Option<String> {
    let text = format!("{cx:?}");
    Some(text.split_once("last_kernel: Some(")?.1.strip_suffix(") }")?.to_owned())
}

fn kernels_on(target: Target) -> BTreeSet<String> {
    fn named(family: &str, kernels: impl Iterator<Item = impl Debug>) -> Vec<String> {
        kernels.map(|kernel| format!("{family}({kernel:?})")).collect()
    }
    let families = [
        named("Attention", AttentionKernel::on(target)),
        named("Dense", DenseKernel::on(target)),
        named("Depthwise", DepthwiseKernel::on(target)),
        named("Matmul", MatmulKernel::on(target)),
        named("Norm", NormKernel::on(target)),
        named("Pool", PoolKernel::on(target)),
        named("Reduce", ReduceKernel::on(target)),
        named("Resize", ResizeKernel::on(target)),
        named("Softmax", SoftmaxKernel::on(target)),
    ];
    families.into_iter().flatten().collect()
}

#[test]
fn every_kernel_is_reached_on_every_target() {
    let mut arenas = Arenas::new();
    let mut reached: Vec<_> = contexts().map(|cx| (cx, BTreeSet::new())).collect();
    for trial in Trial::guarded_and_digested() {
        for (cx, kernels) in &mut reached {
            trial.run(&mut arenas, cx, Placement::PLAIN);
            kernels.extend(last_kernel(cx));
        }
    }
    for (cx, kernels) in reached {
        let target = Target::available().find(|target| target.name() == cx.target().to_string()).unwrap();
        assert_eq!(kernels, kernels_on(target), "{}", cx.target());
    }
}
