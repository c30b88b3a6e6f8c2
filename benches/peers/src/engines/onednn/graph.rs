//! Attention as the pattern that oneDNN's graph API fuses.

use std::cell::RefCell;
use std::ptr;

use anyhow::{Result, ensure};

use super::plan::{Plan, Step, create, data_type, dims};
use super::{Device, ENGINE_CPU};
use crate::buffer::Buffer;
use crate::engines::library::{Library, NULL, Pointer, Unsupported, call};
use crate::operands::Operands;
use crate::problem::Attention;
use crate::workload::Dtype;

// Values from dnnl_graph_types.h.
const LAYOUT_STRIDED: i32 = 2;
const POLICY_FUSION: i32 = 1;
const ATTRIBUTE_AXIS: i32 = 0x30;
const ATTRIBUTE_TRANSPOSE_B: i32 = 0x66;

/// `dnnl_graph_op_kind_t`.
#[derive(Clone, Copy)]
#[repr(i32)]
enum Kind {
    Add = 0x02,
    MatMul = 0x27,
    Multiply = 0x2e,
    Softmax = 0x40,
}

/// `dnnl_graph_logical_tensor_t`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct Value {
    id: usize,
    rank: i32,
    dims: [i64; 12],
    data_type: i32,
    property: i32,
    layout: i32,
    strides: [i64; 12],
}

struct Graph<'a> {
    plan: &'a Plan<'a>,
    handle: Pointer,
    /// Where each value lies, by its id. Null for those inside the pattern.
    data: Vec<Pointer>,
}

pub fn attention(plan: &Plan, attention: &Attention, operands: &Operands) -> Result<Vec<Step>> {
    let Attention { queries, keys, width, .. } = *attention;
    let heads = attention.batch * attention.heads;
    let (library, square) = (&plan.onednn.library, [1, heads, queries, keys]);
    // SAFETY: the arguments follow dnnl_graph.h.
    let handle = unsafe { create!(plan, "graph_graph", "graph_graph_create", (ENGINE_CPU)) }?;
    let mut graph = Graph { plan, handle, data: Vec::new() };

    let q = graph.value(&[1, heads, queries, width], operands.inputs[0].as_ptr());
    let [k, v] = [1, 2].map(|index| graph.value(&[1, heads, keys, width], operands.inputs[index].as_ptr()));
    let scale = graph.value(&[1], plan.constant(&[attention.scale()]));
    let plain = |_| Ok(());
    // SAFETY: the arguments follow dnnl_graph.h.
    let transposed = |op: Pointer| unsafe {
        call!(
            library,
            "dnnl_graph_op_set_attr_bool",
            (op, ATTRIBUTE_TRANSPOSE_B, ptr::from_ref(&1_u8), 1_usize)
        )
    };
    // SAFETY: the arguments follow dnnl_graph.h.
    let along_rows = |op: Pointer| unsafe {
        call!(library, "dnnl_graph_op_set_attr_s64", (op, ATTRIBUTE_AXIS, ptr::from_ref(&-1_i64), 1_usize))
    };

    let mut scores = graph.node(Kind::MatMul, &[q, k], &square, NULL, transposed)?;
    scores = graph.node(Kind::Multiply, &[scores, scale], &square, NULL, plain)?;
    if let Some(mask) = attention.mask() {
        let mask = graph.value(&[1, 1, queries, keys], plan.constant(&mask));
        scores = graph.node(Kind::Add, &[scores, mask], &square, NULL, plain)?;
    }
    scores = graph.node(Kind::Softmax, &[scores], &square, NULL, along_rows)?;
    let y = graph.node(
        Kind::MatMul,
        &[scores, v],
        &[1, heads, queries, width],
        operands.output.as_ptr(),
        plain,
    )?;
    Ok(vec![graph.compile(y)?])
}

impl Graph<'_> {
    /// A row-major f32 tensor.
    fn value(&mut self, size: &[usize], data: Pointer) -> Value {
        let strides: Vec<_> = (1..=size.len()).map(|inner| size[inner..].iter().product()).collect();
        self.data.push(data);
        Value {
            id: self.data.len() - 1,
            rank: size.len() as i32,
            dims: dims(size),
            data_type: data_type(Dtype::F32),
            property: 0,
            layout: LAYOUT_STRIDED,
            strides: dims(&strides),
        }
    }

    /// Adds an operation, and returns its result.
    fn node(
        &mut self,
        kind: Kind,
        inputs: &[Value],
        size: &[usize],
        data: Pointer,
        set_attributes: impl FnOnce(Pointer) -> Result<()>,
    ) -> Result<Value> {
        let (library, output) = (&self.plan.onednn.library, self.value(size, data));
        // SAFETY: the arguments follow dnnl_graph.h.
        unsafe {
            let op = create!(self.plan, "graph_op", "graph_op_create", (output.id, kind, c"".as_ptr()))?;
            for input in inputs {
                call!(library, "dnnl_graph_op_add_input", (op, ptr::from_ref(input)))?;
            }
            call!(library, "dnnl_graph_op_add_output", (op, &raw const output))?;
            set_attributes(op)?;
            call!(library, "dnnl_graph_add_op", (self.handle, op))?;
        }
        Ok(output)
    }

    /// The one partition that holds the whole graph, if oneDNN fuses it.
    fn partition(&self) -> Result<Pointer> {
        let (library, graph) = (&self.plan.onednn.library, self.handle);
        let (mut count, mut supported) = (0_usize, 0_u8);
        // SAFETY: the arguments follow dnnl_graph.h.
        unsafe {
            call!(library, "dnnl_graph_graph_finalize", (graph))?;
            call!(library, "dnnl_graph_graph_filter", (graph, POLICY_FUSION))?;
            call!(library, "dnnl_graph_graph_get_partition_num", (graph, &raw mut count))?;
            ensure!(count == 1, Unsupported);
            let partition = self.plan.objects.create(library, "dnnl_graph_partition_destroy", |out| {
                call!(library, "dnnl_graph_graph_get_partitions", (graph, count, out))
            })?;
            call!(library, "dnnl_graph_partition_is_supported", (partition, &raw mut supported))?;
            ensure!(supported != 0, Unsupported);
            Ok(partition)
        }
    }

    #[rustfmt::skip] // One argument a line would run to pages.
    fn compile(&self, output: Value) -> Result<Step> {
        type Execute = unsafe extern "C" fn(Pointer, Pointer, usize, *const Pointer, usize, *const Pointer) -> i32;
        let (plan, library, partition) = (self.plan, &self.plan.onednn.library, self.partition()?);
        let Device { engine, stream } = plan.onednn.graph_device;
        // SAFETY: the arguments and the signature follow dnnl_graph.h.
        let (execute, compiled, inputs, output) = unsafe {
            let mut count = 0_usize;
            call!(library, "dnnl_graph_partition_get_input_ports_num", (partition, &raw mut count))?;
            let mut ports = vec![Value::default(); count];
            call!(library, "dnnl_graph_partition_get_input_ports", (partition, count, ports.as_mut_ptr()))?;
            let compiled = create!(plan, "graph_compiled_partition", "graph_compiled_partition_create", (partition))?;
            let (from, to): (Vec<_>, _) = (ports.iter().map(ptr::from_ref).collect(), [&raw const output]);
            call!(library, "dnnl_graph_partition_compile",
                (partition, compiled, count, from.as_ptr(), to.len(), to.as_ptr(), engine))?;

            let tensor = |value: &Value| {
                create!(plan, "graph_tensor", "graph_tensor_create", (ptr::from_ref(value), engine, self.data[value.id]))
            };
            let inputs = ports.iter().map(tensor).collect::<Result<Vec<_>>>()?;
            (library.function::<Execute>("dnnl_graph_compiled_partition_execute")?, compiled, inputs, tensor(&output)?)
        };
        Ok(Box::new(move || {
            // SAFETY: the tensors lie in buffers that outlive the step's use.
            let status = unsafe { execute(compiled, stream, inputs.len(), inputs.as_ptr(), 1, &raw const output) };
            assert_eq!(status, 0, "dnnl_graph_compiled_partition_execute failed");
        }))
    }
}

/// A device whose scratch memory is reused. A graph asks for it on every run, and page faults would be timed.
#[rustfmt::skip] // One argument a line would run to pages.
pub fn device(library: &Library) -> Result<Device> {
    let mut allocator = NULL;
    // SAFETY: the arguments follow dnnl_graph.h.
    unsafe {
        call!(library, "dnnl_graph_allocator_create",
            (&raw mut allocator, lend as extern "C" fn(_, _) -> _, take_back as extern "C" fn(_)))?;
        Device::new(library, |out| {
            call!(library, "dnnl_graph_make_engine_with_allocator", (out, ENGINE_CPU, 0_usize, allocator))
        })
    }
}

struct Block {
    start: Pointer,
    /// The size and the alignment.
    request: (usize, usize),
    lent: bool,
}

thread_local! {
    /// Never freed, as oneDNN's caches may hold a block until the process ends.
    static BLOCKS: &'static RefCell<Vec<Block>> = Box::leak(Box::default());
}

extern "C" fn lend(size: usize, alignment: usize) -> Pointer {
    let mut blocks = BLOCKS.with(|&blocks| blocks).borrow_mut();
    let request = (size, alignment);
    if let Some(block) = blocks.iter_mut().find(|block| !block.lent && block.request == request) {
        block.lent = true;
        return block.start;
    }
    let start = Box::leak(Box::new(Buffer::zeroed(size + alignment))).as_ptr();
    let start = start.map_addr(|address| address.next_multiple_of(alignment.max(1)));
    blocks.push(Block { start, request, lent: true });
    start
}

extern "C" fn take_back(start: Pointer) {
    let mut blocks = BLOCKS.with(|&blocks| blocks).borrow_mut();
    blocks.iter_mut().filter(|block| block.start == start).for_each(|block| block.lent = false);
}
