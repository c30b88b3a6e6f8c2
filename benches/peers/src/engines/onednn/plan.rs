//! Memory, attributes and primitives: what every way through oneDNN is made of.

use std::cell::{OnceCell, RefCell};
use std::collections::HashSet;
use std::ffi::{CStr, c_char};

use anyhow::Result;

use super::Onednn;
use crate::buffer::Buffer;
use crate::engines::library::{NULL, Objects, Pointer, call};
use crate::workload::{Dtype, Function};

// Values from dnnl_types.h.
pub const FORWARD_INFERENCE: i32 = 96;
pub const CONVOLUTION_DIRECT: i32 = 1;
pub const BINARY_ADD: i32 = 0x1fff0;
pub const ARG_SRC: i32 = 1;
pub const ARG_SRC_1: i32 = 2;
pub const ARG_WEIGHTS: i32 = 33;
pub const ARG_BIAS: i32 = 41;
pub const ARG_FIRST_POST_OP: i32 = 0x8000;
pub const ARG_DST: i32 = 17;
const QUERY_IMPLEMENTATION: i32 = 8;
const QUERY_WEIGHTS: i32 = 131;

/// `dnnl_format_tag_t`. Letters give the axes' order in memory, outermost first.
#[derive(Clone, Copy)]
#[repr(i32)]
pub enum Format {
    Any = 1,
    Vector = 2,
    Ab = 3,
    Abc = 4,
    Nchw = 5,
    Abcde = 6,
    Abcdef = 7,
    Acb = 15,
    Nhwc = 22,
    Ba = 14,
    Acdeb = 33,
    Ncw16 = 56,
    Ncw8 = 69,
    Nchw16 = 78,
    Nchw4 = 84,
    Nchw8 = 102,
    Ncdhw16 = 121,
    Ncdhw8 = 142,
}

/// The formats of maps with one, two and three spatial axes.
pub type Formats = [Format; 3];
pub const CHANNELS_FIRST: Formats = [Format::Abc, Format::Nchw, Format::Abcde];
pub const CHANNELS_LAST: Formats = [Format::Acb, Format::Nhwc, Format::Acdeb];
pub const BLOCKS_OF_8: Formats = [Format::Ncw8, Format::Nchw8, Format::Ncdhw8];
pub const BLOCKS_OF_16: Formats = [Format::Ncw16, Format::Nchw16, Format::Ncdhw16];

impl Format {
    pub fn row_major(rank: usize) -> Self {
        [Self::Vector, Self::Ab, Self::Abc, Self::Nchw, Self::Abcde, Self::Abcdef][rank - 1]
    }
}

/// `dnnl_exec_arg_t`: a role, and a memory object.
#[repr(C)]
pub struct Argument(pub i32, pub Pointer);

/// One call into oneDNN, valid while its plan and the workload's operands live.
pub type Step = Box<dyn Fn()>;

#[derive(Clone, Copy)]
pub struct Memory {
    pub descriptor: Pointer,
    pub object: Pointer,
}

/// Makes and owns the oneDNN objects of one way.
pub struct Plan<'a> {
    pub onednn: &'a Onednn,
    pub objects: Objects,
    buffers: RefCell<Vec<Buffer>>,
    first_implementation: OnceCell<String>,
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
pub(super) use create;

impl<'a> Plan<'a> {
    pub fn new(onednn: &'a Onednn) -> Self {
        let (objects, buffers, first_implementation) = Default::default();
        Self { onednn, objects, buffers, first_implementation }
    }

    /// Runs steps that this plan made. The borrow keeps their objects alive.
    pub fn execute(&self, steps: &[Step]) {
        steps.iter().for_each(|step| step());
    }

    pub fn engine(&self) -> Pointer {
        self.onednn.device.engine
    }

    pub fn keep(&self, buffer: Buffer) -> Pointer {
        let pointer = buffer.as_ptr();
        self.buffers.borrow_mut().push(buffer);
        pointer
    }

    pub fn constant(&self, values: &[f32]) -> Pointer {
        self.keep(Buffer::new(values, Dtype::F32))
    }

    pub fn describe(&self, size: &[usize], dtype: Dtype, format: Format) -> Result<Pointer> {
        let (rank, size, dtype) = (size.len() as i32, dims(size), data_type(dtype));
        // SAFETY: the arguments follow dnnl.h.
        unsafe {
            create!(self, "memory_desc", "memory_desc_create_with_tag", (rank, size.as_ptr(), dtype, format))
        }
    }

    /// Memory in `buffer`, or else allocated by oneDNN.
    pub fn memory(&self, descriptor: Pointer, buffer: Option<Pointer>) -> Result<Memory> {
        let allocate = NULL.wrapping_byte_sub(1);
        let (engine, data) = (self.engine(), buffer.unwrap_or(allocate));
        // SAFETY: the arguments follow dnnl.h.
        let object = unsafe { create!(self, "memory", "memory_create", (descriptor, engine, data)) }?;
        Ok(Memory { descriptor, object })
    }

    /// The f32 values at `data`.
    pub fn view(&self, size: &[usize], format: Format, data: Pointer) -> Result<Memory> {
        self.memory(self.describe(size, Dtype::F32, format)?, Some(data))
    }

    /// The f32 values at `data`, in row-major order.
    pub fn dense(&self, size: &[usize], data: Pointer) -> Result<Memory> {
        self.view(size, Format::row_major(size.len()), data)
    }

    /// The f32 values at `data`, with these steps between them.
    pub fn strided(&self, size: &[usize], strides: &[usize], data: Pointer) -> Result<Memory> {
        let (rank, size, dtype, strides) =
            (size.len() as i32, dims(size), data_type(Dtype::F32), dims(strides));
        // SAFETY: the arguments follow dnnl.h.
        let descriptor = unsafe {
            create!(
                self,
                "memory_desc",
                "memory_desc_create_with_strides",
                (rank, size.as_ptr(), dtype, strides.as_ptr())
            )
        }?;
        self.memory(descriptor, Some(data))
    }

    /// A copy of `values`, of the given size and format, as the primitive wants its weights.
    pub fn pack(
        &self,
        values: &[f32],
        size: &[usize],
        format: Format,
        primitive: Pointer,
    ) -> Result<Argument> {
        self.pack_memory(self.view(size, format, values.as_ptr().cast_mut().cast())?, primitive)
    }

    /// A copy of `plain`, as the primitive wants its weights.
    pub fn pack_memory(&self, plain: Memory, primitive: Pointer) -> Result<Argument> {
        // SAFETY: the arguments and the signature follow dnnl.h.
        let wanted = unsafe {
            let query: unsafe extern "C" fn(Pointer, i32, i32) -> Pointer =
                self.onednn.library.function("dnnl_primitive_desc_query_md")?;
            query(primitive, QUERY_WEIGHTS, 0)
        };
        let packed = self.memory(wanted, None)?;
        self.reorder(plain, packed)?();
        Ok(Argument(ARG_WEIGHTS, packed.object))
    }

    pub fn step(
        &self,
        descriptor: Pointer,
        x: Memory,
        y: Memory,
        mut arguments: Vec<Argument>,
    ) -> Result<Step> {
        arguments.extend([Argument(ARG_SRC, x.object), Argument(ARG_DST, y.object)]);
        // SAFETY: the arguments follow dnnl.h.
        let primitive = unsafe { create!(self, "primitive", "primitive_create", (descriptor)) }?;
        // SAFETY: the signature follows dnnl.h.
        let execute: unsafe extern "C" fn(Pointer, Pointer, i32, *const Argument) -> i32 =
            unsafe { self.onednn.library.function("dnnl_primitive_execute") }?;
        let stream = self.onednn.device.stream;
        Ok(Box::new(move || {
            // SAFETY: the memory objects lie in buffers that outlive the step's use.
            let status = unsafe { execute(primitive, stream, arguments.len() as i32, arguments.as_ptr()) };
            assert_eq!(status, 0, "dnnl_primitive_execute failed");
        }))
    }

    pub fn reorder(&self, from: Memory, to: Memory) -> Result<Step> {
        self.step(self.describe_reorder(from, to)?, from, to, Vec::new())
    }

    #[rustfmt::skip] // One argument a line would run to pages.
    pub fn describe_reorder(&self, from: Memory, to: Memory) -> Result<Pointer> {
        let engine = self.engine();
        // SAFETY: the arguments follow dnnl.h.
        unsafe {
            create!(self, "primitive_desc", "reorder_primitive_desc_create",
                (from.descriptor, engine, to.descriptor, engine, NULL))
        }
    }

    /// Attributes that fuse the addition of `addend`, then the activation.
    pub fn fusions(&self, addend: Option<&Memory>, activation: Option<Function>) -> Result<Pointer> {
        let library = &self.onednn.library;
        // SAFETY: the arguments follow dnnl.h.
        unsafe {
            let post_ops = create!(self, "post_ops", "post_ops_create", ())?;
            if let Some(addend) = addend {
                call!(library, "dnnl_post_ops_append_binary", (post_ops, BINARY_ADD, addend.descriptor))?;
            }
            if let Some((algorithm, alpha, beta)) = activation.map(eltwise_algorithm) {
                call!(library, "dnnl_post_ops_append_eltwise", (post_ops, algorithm, alpha, beta))?;
            }
            let attributes = create!(self, "primitive_attr", "primitive_attr_create", ())?;
            call!(library, "dnnl_primitive_attr_set_post_ops", (attributes, post_ops))?;
            Ok(attributes)
        }
    }

    /// The name of the implementation that a primitive descriptor stands at.
    pub fn implementation(&self, descriptor: Pointer) -> Result<String> {
        let (library, mut name): (_, *const c_char) = (&self.onednn.library, c"".as_ptr());
        // SAFETY: the arguments follow dnnl.h, and the name lives as long as the descriptor.
        unsafe {
            call!(
                library,
                "dnnl_primitive_desc_query",
                (descriptor, QUERY_IMPLEMENTATION, 0, &raw mut name)
            )?;
            Ok(CStr::from_ptr(name).to_string_lossy().into_owned())
        }
    }

    /// Moves a primitive descriptor to its eligible implementation number `rank`.
    ///
    /// AMX is capped here because oneDNN's own cap holds for the whole process, and so for all rows.
    pub fn choose(&self, descriptor: Pointer, rank: usize) -> Result<Pointer> {
        // After a hit in its cache of primitives, oneDNN starts the list again, so names can repeat.
        let mut eligible = HashSet::new();
        loop {
            let name = self.implementation(descriptor)?;
            if is_eligible(&name, self.onednn.amx) {
                eligible.insert(name.clone());
            }
            if eligible.len() > rank {
                self.first_implementation.get_or_init(|| name);
                return Ok(descriptor);
            }
            // SAFETY: the argument follows dnnl.h.
            unsafe { call!(self.onednn.library, "dnnl_primitive_desc_next_impl", (descriptor)) }?;
        }
    }

    /// What [`choose`](Self::choose) settled on first, if anything.
    pub fn first_implementation(&self) -> &str {
        self.first_implementation.get().map_or("", String::as_str)
    }
}

fn is_eligible(implementation: &str, amx: bool) -> bool {
    !implementation.contains("ref") && (amx || !implementation.contains("amx"))
}

/// `dnnl_dims_t`.
pub fn dims(sizes: &[usize]) -> [i64; 12] {
    std::array::from_fn(|axis| sizes.get(axis).map_or(0, |&size| size as i64))
}

/// The `dnnl_data_type_t`.
pub fn data_type(dtype: Dtype) -> i32 {
    match dtype {
        Dtype::F16 => 1,
        Dtype::Bf16 => 2,
        Dtype::F32 => 3,
    }
}

/// The `dnnl_alg_kind_t`, with its alpha and beta.
pub fn eltwise_algorithm(function: Function) -> (i32, f32, f32) {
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

#[cfg(test)]
mod tests {
    use super::is_eligible;

    #[test]
    fn amx_needs_the_flag_and_reference_loops_never_count() {
        for (name, capped, lifted) in [
            ("brg_matmul:avx512_core", true, true),
            ("brg_matmul:avx10_1_512_amx", false, true),
            ("ref:any", false, false),
        ] {
            assert_eq!([false, true].map(|amx| is_eligible(name, amx)), [capped, lifted], "{name}");
        }
    }
}
