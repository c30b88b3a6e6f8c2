//! oneDNN 3, through the C API of `dnnl.h`.

use std::env;
use std::ffi::{CStr, c_char};

use anyhow::{Result, bail};
use kernlet::{Layout, Target};

use super::library::{Library, NULL, Objects, Pointer, Unsupported, call, if_supported};
use crate::buffer::Buffer;
use crate::operands::Operands;
use crate::timing::Run;
use crate::workload::{Arithmetic, Dtype, Function, Op, Workload};

// Values from dnnl_types.h.
const UNIMPLEMENTED: i32 = 3;
const ENGINE_CPU: i32 = 1;
const STREAM_IN_ORDER: u32 = 1;
const ISA_SSE41: i32 = 1;
const ISA_AVX2: i32 = 7;
const FORWARD_INFERENCE: i32 = 96;
const CONVOLUTION_DIRECT: i32 = 1;
const POOLING_MAX: i32 = 0x1ff;
const POOLING_AVERAGE_WITHOUT_PADDING: i32 = 0x3ff;
const QUERY_IMPLEMENTATION: i32 = 8;
const QUERY_WEIGHTS: i32 = 131;
const ARG_SRC: i32 = 1;
const ARG_SRC_1: i32 = 2;
const ARG_DST: i32 = 17;
const ARG_WEIGHTS: i32 = 33;
const ARG_BIAS: i32 = 41;
const ARG_FIRST_POST_OP: i32 = 0x8000;

/// `dnnl_format_tag_t`.
#[derive(Clone, Copy)]
#[repr(i32)]
enum Format {
    Any = 1,
    Vector = 2,
    Nchw = 5,
    Goihw = 6,
    Nhwc = 22,
    Nchw16 = 78,
    Nchw4 = 84,
    Nchw8 = 102,
}

/// `dnnl_exec_arg_t`: a role, and a memory object.
#[repr(C)]
struct Argument(i32, Pointer);

/// The two ways to run a layer whose tensors are not NHWC.
#[derive(Clone, Copy, PartialEq)]
pub enum Path {
    /// On the caller's layout.
    Plain,
    /// On oneDNN's channel blocks, with the reorders in and out. An NHWC output needs only the one in.
    Blocked,
}

pub struct Onednn {
    library: Library,
    engine: Pointer,
    stream: Pointer,
    blocks: Format,
}

impl Onednn {
    /// Loads the library, on one thread and capped to the instructions of `target`.
    ///
    /// # Safety
    /// It sets an environment variable, so the process must have no other thread yet.
    pub unsafe fn load(target: Target) -> Result<Self> {
        // SAFETY: no other thread exists that could read the environment meanwhile.
        unsafe { env::set_var("OMP_NUM_THREADS", "1") };
        let library = Library::open("oneDNN", "onednn/lib/libdnnl.so.3", &[UNIMPLEMENTED])?;
        let (mut engine, mut stream) = (NULL, NULL);
        // SAFETY: the arguments follow dnnl.h.
        unsafe {
            if cfg!(target_arch = "x86_64") && target != Target::Avx512 {
                let cap = if target == Target::Avx2 { ISA_AVX2 } else { ISA_SSE41 };
                call!(library, "dnnl_set_max_cpu_isa", (cap))?;
            }
            call!(library, "dnnl_engine_create", (&raw mut engine, ENGINE_CPU, 0_usize))?;
            call!(library, "dnnl_stream_create", (&raw mut stream, engine, STREAM_IN_ORDER))?;
        }
        let blocks = if target == Target::Avx512 { Format::Nchw16 } else { Format::Nchw8 };
        Ok(Self { library, engine, stream, blocks })
    }

    pub fn prepare<'a>(
        &'a self,
        work: &'a Workload,
        operands: &'a Operands,
        path: Path,
    ) -> Result<Option<Run<'a>>> {
        let all_nhwc = [work.layout, work.output_layout] == [Layout::Nhwc; 2];
        if path == Path::Blocked && (all_nhwc || !work.op.has_window()) {
            return Ok(None);
        }
        let plan = Plan { onednn: self, work, operands, objects: Objects::default() };
        let Some(steps) = if_supported(plan.steps(path))? else {
            return Ok(None);
        };
        Ok(Some(Run::new(move || steps.iter().for_each(|step| plan.execute(step)))))
    }
}

type Execute = unsafe extern "C" fn(Pointer, Pointer, i32, *const Argument) -> i32;

struct Step {
    execute: Execute,
    primitive: Pointer,
    arguments: Vec<Argument>,
}

#[derive(Clone, Copy)]
struct Memory {
    descriptor: Pointer,
    object: Pointer,
}

/// Makes and owns the oneDNN objects of one workload.
struct Plan<'a> {
    onednn: &'a Onednn,
    work: &'a Workload,
    operands: &'a Operands,
    objects: Objects,
}

/// Calls a constructor, whose out-pointer comes first, and hands the `dnnl_<kind>_t` to the plan.
macro_rules! create {
    ($plan:expr, $kind:literal, $constructor:literal, ($($argument:expr),*)) => {{
        let library = &$plan.onednn.library;
        $plan.objects.create(library, concat!("dnnl_", $kind, "_destroy"), |out| {
            call!(library, concat!("dnnl_", $constructor), (out $(, $argument)*))
        })
    }};
}

impl Plan<'_> {
    fn execute(&self, step: &Step) {
        let (count, arguments) = (step.arguments.len() as i32, step.arguments.as_ptr());
        // SAFETY: the step's memory objects lie in buffers that outlive its use.
        let status = unsafe { (step.execute)(step.primitive, self.onednn.stream, count, arguments) };
        assert_eq!(status, 0, "dnnl_primitive_execute failed");
    }

    fn steps(&self, path: Path) -> Result<Vec<Step>> {
        let (work, operands) = (self.work, self.operands);
        let x = self.tensor(work.input, work.layout, &operands.inputs[0])?;
        let y = self.tensor(work.output, work.output_layout, &operands.output)?;
        if path == Path::Plain {
            return Ok(vec![self.operator(x, y)?]);
        }
        if work.output_layout == Layout::Nhwc {
            let nhwc_x = self.memory(self.describe(&work.input, work.dtype, Format::Nhwc)?, None)?;
            return Ok(vec![self.reorder(x, nhwc_x)?, self.operator(nhwc_x, y)?]);
        }
        let blocked =
            |size: [usize; 4]| self.memory(self.describe(&size, work.dtype, self.onednn.blocks)?, None);
        let blocked_y = blocked(work.output)?;
        let mut steps = Vec::new();
        // oneDNN's first-layer kernel reads NCHW itself.
        if work.op == Op::Conv && work.layout == Layout::Nchw && work.input[1] <= 3 {
            steps.push(self.operator(x, blocked_y)?);
        } else {
            let blocked_x = blocked(work.input)?;
            steps.extend([self.reorder(x, blocked_x)?, self.operator(blocked_x, blocked_y)?]);
        }
        steps.push(self.reorder(blocked_y, y)?);
        Ok(steps)
    }

    fn describe(&self, size: &[usize], dtype: Dtype, format: Format) -> Result<Pointer> {
        let dtype: i32 = match dtype {
            Dtype::F16 => 1,
            Dtype::Bf16 => 2,
            Dtype::F32 => 3,
        };
        let (rank, size) = (size.len() as i32, dims(size));
        // SAFETY: the arguments follow dnnl.h.
        unsafe {
            create!(self, "memory_desc", "memory_desc_create_with_tag", (rank, size.as_ptr(), dtype, format))
        }
    }

    /// Memory in `buffer`, or else allocated by oneDNN.
    fn memory(&self, descriptor: Pointer, buffer: Option<Pointer>) -> Result<Memory> {
        let allocate = NULL.wrapping_byte_sub(1);
        let (engine, data) = (self.onednn.engine, buffer.unwrap_or(allocate));
        // SAFETY: the arguments follow dnnl.h.
        let object = unsafe { create!(self, "memory", "memory_create", (descriptor, engine, data)) }?;
        Ok(Memory { descriptor, object })
    }

    fn tensor(&self, size: [usize; 4], layout: Layout, buffer: &Buffer) -> Result<Memory> {
        let format = match layout {
            Layout::Nchw4 if self.work.shape(size).len() > 1 => Format::Nchw4,
            Layout::Nhwc => Format::Nhwc,
            _ => Format::Nchw,
        };
        self.memory(self.describe(&size, self.work.dtype, format)?, Some(buffer.as_ptr()))
    }

    /// A copy of `values`, of the given size and format, as `descriptor` lays them out.
    fn pack(&self, values: &[f32], size: &[usize], format: Format, descriptor: Pointer) -> Result<Pointer> {
        let plain = self.describe(size, Dtype::F32, format)?;
        let plain = self.memory(plain, Some(values.as_ptr().cast_mut().cast()))?;
        let packed = self.memory(descriptor, None)?;
        self.execute(&self.reorder(plain, packed)?);
        Ok(packed.object)
    }

    fn step(&self, descriptor: Pointer, x: Memory, y: Memory, mut arguments: Vec<Argument>) -> Result<Step> {
        arguments.extend([Argument(ARG_SRC, x.object), Argument(ARG_DST, y.object)]);
        // SAFETY: the arguments and the signature follow dnnl.h.
        unsafe {
            let primitive = create!(self, "primitive", "primitive_create", (descriptor))?;
            let execute = self.onednn.library.function("dnnl_primitive_execute")?;
            Ok(Step { execute, primitive, arguments })
        }
    }

    #[rustfmt::skip] // One argument a line would run to pages.
    fn reorder(&self, from: Memory, to: Memory) -> Result<Step> {
        let engine = self.onednn.engine;
        // SAFETY: the arguments follow dnnl.h.
        let descriptor = unsafe {
            create!(self, "primitive_desc", "reorder_primitive_desc_create",
                (from.descriptor, engine, to.descriptor, engine, NULL))
        }?;
        self.step(descriptor, from, to, Vec::new())
    }

    /// Attributes that fuse the addition of `addend`, then the workload's activation.
    fn fusions(&self, addend: Option<&Memory>) -> Result<Pointer> {
        let library = &self.onednn.library;
        // SAFETY: the arguments follow dnnl.h.
        unsafe {
            let post_ops = create!(self, "post_ops", "post_ops_create", ())?;
            if let Some(addend) = addend {
                let add = binary_algorithm(Arithmetic::Add)?;
                call!(library, "dnnl_post_ops_append_binary", (post_ops, add, addend.descriptor))?;
            }
            if let Some((algorithm, alpha, beta)) = self.work.activation.map(eltwise_algorithm) {
                call!(library, "dnnl_post_ops_append_eltwise", (post_ops, algorithm, alpha, beta))?;
            }
            let attributes = create!(self, "primitive_attr", "primitive_attr_create", ())?;
            call!(library, "dnnl_primitive_attr_set_post_ops", (attributes, post_ops))?;
            Ok(attributes)
        }
    }

    #[rustfmt::skip] // One argument a line would run to pages.
    fn operator(&self, x: Memory, y: Memory) -> Result<Step> {
        let (work, operands, engine) = (self.work, self.operands, self.onednn.engine);
        let others = work.inputs().into_iter().zip(&operands.inputs).skip(1)
            .map(|(size, buffer)| self.tensor(size, work.layout, buffer))
            .collect::<Result<Vec<_>>>()?;
        let roles = [ARG_SRC_1, ARG_FIRST_POST_OP | ARG_SRC_1];
        let mut arguments: Vec<_> =
            roles.into_iter().zip(&others).map(|(role, memory)| Argument(role, memory.object)).collect();
        let attributes = self.fusions(others.get(1))?;
        let geometry = [work.window, work.stride, work.padding, work.dilation.map(|d| d - 1)].map(|pair| dims(&pair));
        let [window, stride, padding, gaps] = geometry.each_ref().map(|pair| pair.as_ptr());
        let (src, dst) = (x.descriptor, y.descriptor);

        // SAFETY: the arguments and the signature follow dnnl.h.
        let descriptor = unsafe {
            match work.op {
                Op::Conv => {
                    let [k, c, height, width] = work.weights();
                    let (size, format) = match work.groups {
                        1 => (vec![k, c, height, width], Format::Nchw),
                        groups => (vec![groups, k / groups, c, height, width], Format::Goihw),
                    };
                    let weights = self.describe(&size, work.dtype, Format::Any)?;
                    let bias = self.describe(&[k], Dtype::F32, Format::Vector)?;
                    let conv = create!(self, "primitive_desc", "convolution_forward_primitive_desc_create",
                        (engine, FORWARD_INFERENCE, CONVOLUTION_DIRECT, src, weights, bias, dst,
                         stride, gaps, padding, padding, attributes))?;
                    let query: unsafe extern "C" fn(Pointer, i32, i32) -> Pointer =
                        self.onednn.library.function("dnnl_primitive_desc_query_md")?;
                    let weights = self.pack(&operands.weights, &size, format, query(conv, QUERY_WEIGHTS, 0))?;
                    let bias = self.pack(&operands.bias, &[k], Format::Vector, bias)?;
                    arguments.extend([Argument(ARG_WEIGHTS, weights), Argument(ARG_BIAS, bias)]);
                    conv
                }
                Op::AveragePool | Op::MaxPool => {
                    let kind = if work.op == Op::MaxPool { POOLING_MAX } else { POOLING_AVERAGE_WITHOUT_PADDING };
                    create!(self, "primitive_desc", "pooling_forward_primitive_desc_create",
                        (engine, FORWARD_INFERENCE, kind, src, dst, stride, window, gaps, padding, padding, attributes))?
                }
                Op::Unary(function) => {
                    let (algorithm, alpha, beta) = eltwise_algorithm(function);
                    create!(self, "primitive_desc", "eltwise_forward_primitive_desc_create",
                        (engine, FORWARD_INFERENCE, algorithm, src, dst, alpha, beta, attributes))?
                }
                Op::Binary(_) | Op::MulAdd => {
                    let algorithm = binary_algorithm(if let Op::Binary(op) = work.op { op } else { Arithmetic::Mul })?;
                    create!(self, "primitive_desc", "binary_primitive_desc_create",
                        (engine, algorithm, src, others[0].descriptor, dst, attributes))?
                }
            }
        };
        self.reject_reference(descriptor)?;
        self.step(descriptor, x, y, arguments)
    }

    /// Counts oneDNN's reference loops as missing. They take seconds, and nobody would deploy them.
    fn reject_reference(&self, descriptor: Pointer) -> Result<()> {
        let mut name: *const c_char = c"".as_ptr();
        // SAFETY: the arguments follow dnnl.h, and the name lives as long as the descriptor.
        let name = unsafe {
            let library = &self.onednn.library;
            call!(
                library,
                "dnnl_primitive_desc_query",
                (descriptor, QUERY_IMPLEMENTATION, 0, &raw mut name)
            )?;
            CStr::from_ptr(name)
        };
        if name.to_bytes().starts_with(b"ref") { bail!(Unsupported) } else { Ok(()) }
    }
}

/// `dnnl_dims_t`.
fn dims(sizes: &[usize]) -> [i64; 12] {
    std::array::from_fn(|axis| sizes.get(axis).map_or(0, |&size| size as i64))
}

/// The `dnnl_alg_kind_t`, with its alpha and beta.
fn eltwise_algorithm(function: Function) -> (i32, f32, f32) {
    match function {
        Function::Relu => (0x20, 0.0, 0.0),
        Function::Tanh => (0x21, 0.0, 0.0),
        Function::Sigmoid => (0x29, 0.0, 0.0),
        Function::Exp => (0x2a, 0.0, 0.0),
        Function::Log => (0x2d, 0.0, 0.0),
        Function::Relu6 => (0x2e, 0.0, 6.0),
        Function::Gelu => (0x31, 0.0, 0.0),
        Function::HardSwish => (0x34, 1.0 / 6.0, 0.5),
    }
}

fn binary_algorithm(arithmetic: Arithmetic) -> Result<i32> {
    Ok(match arithmetic {
        Arithmetic::Add => 0x1fff0,
        Arithmetic::Mul => 0x1fff1,
        Arithmetic::Max => 0x1fff2,
        Arithmetic::Min => 0x1fff3,
        Arithmetic::Div => 0x1fff4,
        Arithmetic::Sub => 0x1fff5,
        _ => bail!(Unsupported),
    })
}
