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

fn named(family: &str, kernels: impl Iterator<Item = impl Debug>) -> Vec<String> {
    kernels.map(|kernel| format!("{family}({kernel:?})")).collect()
}

/// Those of the layers on bytes. Each match stops a new kernel from being left out.
#[cfg(feature = "int8")]
fn int8_layer_kernels(cx: &Context) -> impl Iterator<Item = String> + use<> {
    use kernlet_kernels::int8::DenseKernel::{Copied, InPlace, JoinedTaps, Winograd};
    use kernlet_kernels::int8::DepthwiseKernel::{Pairs, Quads};
    use kernlet_kernels::int8::LinearKernel::{OneRow, Tiles};
    let has_dot_products = cx.uses_extension(kernlet::Extension::DotProduct);
    let dense = [InPlace, Copied, JoinedTaps, Winograd].into_iter().filter(|kernel| match kernel {
        InPlace => has_dot_products || cx.target().to_string() == "avx2",
        Winograd => !has_dot_products,
        Copied | JoinedTaps => true,
    });
    let depthwise = [Quads, Pairs].into_iter().filter(|kernel| match kernel {
        Quads => has_dot_products,
        Pairs => true,
    });
    let linear = [OneRow, Tiles].into_iter().filter(|kernel| match kernel {
        OneRow | Tiles => true,
    });
    [named("Int8Dense", dense), named("Int8Depthwise", depthwise), named("Int8Linear", linear)]
        .into_iter()
        .flatten()
}

#[cfg(feature = "int8")]
fn int8_pool_kernels() -> Vec<String> {
    use kernlet_kernels::int8::PoolKernel::{Pixels, Planes, TwoPasses};
    named("Int8Pool", [Pixels, TwoPasses, Planes].into_iter().filter(|(Pixels | TwoPasses | Planes)| true))
}

fn kernels_on(target: Target) -> BTreeSet<String> {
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
        #[cfg(feature = "int8")]
        int8_pool_kernels(),
    ];
    families.into_iter().flatten().collect()
}

/// Runs the trials that may, or may not, use dot products. Returns each context with the kernels that it reached.
fn reached(contexts: impl Iterator<Item = Context>, dot_products: bool) -> Vec<(Context, BTreeSet<String>)> {
    let mut arenas = Arenas::new();
    let mut reached: Vec<_> = contexts.map(|cx| (cx, BTreeSet::new())).collect();
    for trial in
        Trial::guarded_and_digested().filter(|trial| trial.operator.may_use_dot_products() == dot_products)
    {
        for (cx, kernels) in &mut reached {
            trial.run(&mut arenas, cx, Placement::PLAIN);
            kernels.extend(last_kernel(cx));
        }
    }
    reached
}

#[test]
fn every_kernel_is_reached_on_every_target() {
    for (cx, kernels) in reached(contexts(), false) {
        let target = Target::available().find(|target| target.name() == cx.target().to_string()).unwrap();
        assert_eq!(kernels, kernels_on(target), "{}", cx.target());
    }
}

#[cfg(feature = "int8")]
#[test]
fn every_kernel_of_a_layer_on_bytes_is_reached_with_and_without_dot_products() {
    for (cx, kernels) in reached(contexts().chain(crate::trial::contexts_without_dot_products()), true) {
        assert_eq!(kernels, int8_layer_kernels(&cx).collect(), "{cx:?}");
    }
}
