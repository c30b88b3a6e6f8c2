//! XNNPACK, through the operator API of `xnnpack.h` as ExecuTorch 1.6 builds it.

use anyhow::{Result, bail};
use kernlet::Layout;

use super::library::{Library, NULL, Objects, Pointer, Unsupported, call, if_supported};
use crate::buffer::Buffer;
use crate::operands::Operands;
use crate::timing::Run;
use crate::workload::{Arithmetic, Dtype, Function, Op, Workload};

const NO_FLAGS: u32 = 0;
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

    pub fn prepare<'a>(&'a self, work: &'a Workload, operands: &'a Operands) -> Result<Option<Run<'a>>> {
        let mut plan = Plan {
            library: &self.0,
            work,
            operands,
            operators: Vec::new(),
            objects: Objects::default(),
            buffers: Vec::new(),
        };
        if if_supported(plan.build())?.is_none() {
            return Ok(None);
        }
        // SAFETY: it takes an operator and an optional thread pool.
        let run: unsafe extern "C" fn(Pointer, Pointer) -> i32 =
            unsafe { self.0.function("xnn_run_operator") }?;
        Ok(Some(Run::new(move || {
            for &operator in plan.operators() {
                // SAFETY: the operator is set up on buffers that the plan owns or borrows.
                assert_eq!(unsafe { run(operator, NULL) }, 0, "xnn_run_operator failed");
            }
        })))
    }
}

/// Operators to run in order, and everything they point to.
struct Plan<'a> {
    library: &'a Library,
    work: &'a Workload,
    operands: &'a Operands,
    operators: Vec<Pointer>,
    objects: Objects,
    buffers: Vec<Buffer>,
}

impl Plan<'_> {
    fn operators(&self) -> &[Pointer] {
        &self.operators
    }

    fn build(&mut self) -> Result<()> {
        let (work, operands) = (self.work, self.operands);
        match work.op {
            Op::Conv | Op::AveragePool | Op::MaxPool => self.window()?,
            Op::Unary(function) => self.unary(function, &operands.inputs[0])?,
            Op::Binary(arithmetic) => self.binary(arithmetic, &operands.inputs[0], 1)?,
            Op::MulAdd => {
                self.binary(Arithmetic::Mul, &operands.inputs[0], 1)?;
                self.binary(Arithmetic::Add, &operands.output, 2)?;
            }
        }
        let fused = work.op.has_window() && work.clamp().is_some();
        match work.activation {
            Some(function) if !fused => self.unary(function, &operands.output),
            _ => Ok(()),
        }
    }

    fn create(&mut self, constructor: impl FnOnce(*mut Pointer) -> Result<()>) -> Result<Pointer> {
        // SAFETY: this file's constructors all make operators.
        let operator = unsafe { self.objects.create(self.library, "xnn_delete_operator", constructor) }?;
        self.operators.push(operator);
        Ok(operator)
    }

    fn keep(&mut self, buffer: Buffer) -> Pointer {
        let pointer = buffer.as_ptr();
        self.buffers.push(buffer);
        pointer
    }

    /// The `xnn_datatype`.
    fn datatype(&self) -> Result<i32> {
        match self.work.dtype {
            Dtype::F32 => Ok(1),
            Dtype::F16 => Ok(2),
            Dtype::Bf16 => bail!(Unsupported),
        }
    }

    #[rustfmt::skip] // One argument a line would run to pages.
    fn window(&mut self) -> Result<()> {
        let (library, work, operands) = (self.library, self.work, self.operands);
        let dtype = match (work.layout, work.output_layout, work.dtype) {
            (Layout::Nhwc, Layout::Nhwc, Dtype::F32) => "f32",
            (Layout::Nhwc, Layout::Nhwc, Dtype::F16) => "f16",
            _ => bail!(Unsupported),
        };
        let kind = match work.op {
            Op::Conv => "convolution",
            Op::MaxPool => "max_pooling",
            _ if work.dilation == [1, 1] => "average_pooling",
            _ => bail!(Unsupported),
        };
        let [create, reshape, setup] =
            ["create", "reshape", "setup"].map(|step| format!("xnn_{step}_{kind}2d_nhwc_{dtype}"));
        let [[ry, rx], [sy, sx], [py, px], [dy, dx]] =
            [work.window, work.stride, work.padding, work.dilation].map(|pair| pair.map(|n| n as u32));
        let ([n, c, h, w], k, groups) = (work.input, work.output[1], work.groups);
        let [low, high] = work.clamp().unwrap_or([f32::NEG_INFINITY, f32::INFINITY]);
        let (x, y) = (operands.inputs[0].as_ptr(), operands.output.as_ptr());
        let (mut height, mut width, mut workspace) = (0_usize, 0_usize, 0_usize);

        // SAFETY: the arguments follow xnnpack.h, and the buffers have the workload's shapes.
        unsafe {
            if work.op == Op::Conv {
                let weights = self.keep(Buffer::new(&channels_last(work, &operands.weights), work.dtype));
                let bias = self.keep(Buffer::new(&operands.bias, work.dtype));
                let conv = self.create(|out| call!(library, create, (
                    py, px, py, px, ry, rx, sy, sx, dy, dx, groups as u32, c / groups, k / groups, c, k,
                    weights, bias, low, high, NO_FLAGS, NULL, out,
                )))?;
                call!(library, reshape, (conv, n, h, w, &raw mut workspace, &raw mut height, &raw mut width, NULL))?;
                let workspace = self.keep(Buffer::zeroed(workspace));
                return call!(library, setup, (conv, workspace, x, y));
            }
            let pool = self.create(|out| match work.op {
                Op::MaxPool => call!(library, create, (py, px, py, px, ry, rx, sy, sx, dy, dx, low, high, NO_FLAGS, out)),
                _ => call!(library, create, (py, px, py, px, ry, rx, sy, sx, low, high, NO_FLAGS, out)),
            })?;
            call!(library, reshape, (pool, n, h, w, c, c, c, &raw mut height, &raw mut width, NULL))?;
            call!(library, setup, (pool, x, y))
        }
    }

    fn unary(&mut self, function: Function, input: &Buffer) -> Result<()> {
        // The `xnn_unary_operator`.
        let code: i32 = match function {
            Function::Relu | Function::Relu6 => 4,
            Function::Exp => 8,
            Function::Gelu => 10,
            Function::HardSwish => 11,
            Function::Log => 13,
            Function::Sigmoid => 16,
            Function::Tanh => 20,
        };
        let (library, datatype) = (self.library, self.datatype()?);
        let bounds = function.clamp().unwrap_or_default();
        let len: usize = self.work.output_shape().iter().product();
        let (x, y) = (input.as_ptr(), self.operands.output.as_ptr());
        // SAFETY: the arguments follow xnnpack.h, and both buffers hold `len` elements.
        unsafe {
            let operator = self.create(|out| {
                call!(
                    library,
                    "xnn_create_unary_elementwise_nc",
                    (code, datatype, datatype, bounds.as_ptr(), NULL, NULL, NULL, NO_FLAGS, out)
                )
            })?;
            call!(library, "xnn_reshape_unary_elementwise_nc", (operator, 1_usize, len, len, len, NULL))?;
            call!(library, "xnn_setup_unary_elementwise_nc", (operator, x, y))
        }
    }

    /// Combines `left`, of the input's shape, with input number `right`.
    fn binary(&mut self, arithmetic: Arithmetic, left: &Buffer, right: usize) -> Result<()> {
        // The `xnn_binary_operator`.
        let code: i32 = match arithmetic {
            Arithmetic::Add => 0,
            Arithmetic::Sub => 1,
            Arithmetic::Mul => 2,
            Arithmetic::Div => 3,
            Arithmetic::Max => 4,
            Arithmetic::Min => 5,
            Arithmetic::SqDiff => 7,
            Arithmetic::Mod => 9,
            Arithmetic::Atan2 => 10,
            Arithmetic::Pow => 11,
        };
        let (library, work, datatype) = (self.library, self.work, self.datatype()?);
        let [a, b] = [work.input, work.inputs()[right]].map(|size| work.shape(size));
        let (right, y) = (self.operands.inputs[right].as_ptr(), self.operands.output.as_ptr());
        // SAFETY: the arguments follow xnnpack.h, and the buffers have these shapes.
        unsafe {
            let operator = self.create(|out| {
                call!(
                    library,
                    "xnn_create_binary_elementwise_nd",
                    (code, datatype, NULL, NULL, NULL, NO_FLAGS, out)
                )
            })?;
            call!(
                library,
                "xnn_reshape_binary_elementwise_nd",
                (operator, a.len(), a.as_ptr(), b.len(), b.as_ptr(), NULL)
            )?;
            call!(library, "xnn_setup_binary_elementwise_nd", (operator, left.as_ptr(), right, y))
        }
    }
}

/// OIHW to OHWI.
fn channels_last(work: &Workload, weights: &[f32]) -> Vec<f32> {
    let [_, channels, height, width] = work.weights();
    let taps = height * width;
    let filters = weights.chunks(channels * taps);
    filters
        .flat_map(|filter| (0..filter.len()).map(move |i| filter[i % channels * taps + i / channels]))
        .collect()
}
