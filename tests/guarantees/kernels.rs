//! The guard pages and the digests reach every kernel that a target can select.

use std::collections::BTreeSet;

use kernlet::Context;
use kernlet_kernels::conv::DenseKernel;
use kernlet_kernels::reduce::SoftmaxKernel;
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
    let dense = DenseKernel::on(target).map(|kernel| format!("Dense({kernel:?})"));
    let depthwise = DepthwiseKernel::on(target).map(|kernel| format!("Depthwise({kernel:?})"));
    let pool = PoolKernel::on(target).map(|kernel| format!("Pool({kernel:?})"));
    let softmax = SoftmaxKernel::on(target).map(|kernel| format!("Softmax({kernel:?})"));
    dense.chain(depthwise).chain(pool).chain(softmax).collect()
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
