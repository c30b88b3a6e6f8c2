//! XNNPACK, through the operator API of `xnnpack.h` as ExecuTorch 1.6 builds it.

mod chain;
mod images;
mod products;
mod quantized;
mod quantized_linear;
mod rows;
mod spatial;

use anyhow::Result;

use self::chain::{Chain, Tensor};
use super::Way;
use super::library::{Library, NULL, call, if_supported};
use crate::operands::Operands;
use crate::problem::Problem;
use crate::quantized::{QuantizedConv, QuantizedOperands};
use crate::timing::Run;
use crate::workload::{Dtype, Workload};

/// `xnn_status_unsupported_parameter` and `xnn_status_unsupported_hardware`.
const UNSUPPORTED: &[i32] = &[4, 5];

pub struct Xnnpack(Library);

impl Xnnpack {
    pub fn load() -> Result<Self> {
        let file = "xnnpack/executorch/lib/libexecutorch_backend_xnnpack.so";
        let library = Library::open("XNNPACK", file, UNSUPPORTED)?;
        // SAFETY: the one argument is an optional allocator.
        unsafe { call!(library, "xnn_initialize", (NULL)) }?;
        Ok(Self(library))
    }

    pub fn prepare<'a>(&'a self, work: &Workload, operands: &'a Operands) -> Result<Option<Run<'a>>> {
        self.chain(work.dtype, |chain| images::build(chain, work, operands))
    }

    pub fn prepare_quantized<'a>(
        &'a self,
        conv: &QuantizedConv,
        operands: &'a QuantizedOperands,
    ) -> Result<Option<Run<'a>>> {
        self.chain(Dtype::F32, |chain| quantized::convolution(chain, conv, operands))
    }

    /// Every way in which XNNPACK can do the work.
    pub fn ways<'a>(&'a self, problem: &Problem, operands: &'a Operands) -> Result<Vec<Way<'a>>> {
        let mut ways = Vec::new();
        let mut offer = |name: &str, build: &dyn Fn(&Chain) -> Result<()>| {
            ways.extend(self.chain(Dtype::F32, build)?.map(|run| Way { name: name.to_string(), run }));
            anyhow::Ok(())
        };
        let (x, y) =
            (Tensor::new(operands.inputs[0].as_ptr(), &problem.inputs()[0]), operands.output.as_ptr());
        match problem {
            Problem::Linear(layer) => {
                offer("fully connected", &|chain| products::linear(chain, layer, operands))
            }
            Problem::MatMul(product) => offer("matmul", &|chain| {
                products::matmul(chain, product, [x.data, operands.inputs[1].as_ptr(), y], &mut None)
            }),
            Problem::Attention(attention) => {
                let all = attention.batch * attention.heads;
                offer("all heads", &|chain| products::attention(chain, attention, operands, all))?;
                offer("head by head", &|chain| products::attention(chain, attention, operands, 1))
            }
            Problem::Softmax(size) => offer("softmax", &|chain| rows::softmax(chain, *size, x.data, y)),
            Problem::LayerNorm(_) => offer("composed", &|chain| rows::layer_norm(chain, &x, operands)),
            Problem::RmsNorm(_) => offer("composed", &|chain| rows::rms_norm(chain, &x, operands).map(drop)),
            Problem::GroupNorm(groups) => {
                offer("composed", &|chain| rows::group_norm(chain, groups, operands))
            }
            Problem::Reduce(reduction) => offer("reduce", &|chain| {
                chain.reduce(reduction.statistic.into(), &x, reduction.axis, Some(y)).map(drop)
            }),
            Problem::Conv(conv) => {
                offer("channels last", &|chain| spatial::convolution(chain, conv, operands))
            }
            Problem::Resize(resizing) => {
                offer("channels last", &|chain| spatial::resize_pixels(chain, resizing, operands))?;
                offer("channels first", &|chain| spatial::resize_planes(chain, resizing, operands))
            }
            Problem::Transpose(permutation) => {
                offer("transpose", &|chain| spatial::transpose(chain, &x, &permutation.axes, y))
            }
        }?;
        Ok(ways)
    }

    fn chain(&self, dtype: Dtype, build: impl FnOnce(&Chain) -> Result<()>) -> Result<Option<Run<'_>>> {
        let chain = Chain::new(&self.0, dtype);
        if_supported(build(&chain))?.map(|()| chain.into_run()).transpose()
    }
}
