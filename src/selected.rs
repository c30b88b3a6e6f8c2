//! The kernel that a call has selected.

/// Each family's choice, which only `Debug` reads.
#[derive(Clone, Copy, Debug)]
#[expect(dead_code, reason = "only `Debug` reads the fields")]
pub(crate) enum Selected {
    Dense(kernlet_kernels::conv::DenseKernel),
    Depthwise(kernlet_kernels::sliding::DepthwiseKernel),
    #[cfg(feature = "int8")]
    Int8Dense(kernlet_kernels::int8::DenseKernel),
    #[cfg(feature = "int8")]
    Int8Depthwise(kernlet_kernels::int8::DepthwiseKernel),
    #[cfg(feature = "int8")]
    Int8Linear(kernlet_kernels::int8::LinearKernel),
    Matmul(kernlet_kernels::matmul::MatmulKernel),
    Attention(kernlet_kernels::attention::AttentionKernel),
    Norm(kernlet_kernels::norm::NormKernel),
    Reduce(kernlet_kernels::reduce::ReduceKernel),
    Pool(kernlet_kernels::sliding::PoolKernel),
    #[cfg(feature = "int8")]
    Int8Pool(kernlet_kernels::int8::PoolKernel),
    Resize(kernlet_kernels::resize::ResizeKernel),
    Softmax(kernlet_kernels::reduce::SoftmaxKernel),
}
