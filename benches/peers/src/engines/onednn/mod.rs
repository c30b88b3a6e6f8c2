//! oneDNN 3, through the C APIs of `dnnl.h` and `dnnl_graph.h`.

mod graph;
mod images;
mod linear;
mod plan;
mod products;
mod quantized;
mod quantized_linear;
mod rows;
mod spatial;

use std::env;

use anyhow::Result;
use kernlet::{Layout, Target};

pub use self::images::Path;
use self::plan::{BLOCKS_OF_8, BLOCKS_OF_16, CHANNELS_FIRST, CHANNELS_LAST, Formats, Memory, Plan, Step};
use super::Way;
use super::library::{Library, NULL, Pointer, call, if_supported};
use crate::operands::Operands;
use crate::problem::Problem;
use crate::spatial::Maps;
use crate::timing::Run;
use crate::workload::Dtype;

// Values from dnnl_types.h.
const UNIMPLEMENTED: i32 = 3;
const LAST_IMPLEMENTATION_REACHED: i32 = 4;
const ENGINE_CPU: i32 = 1;
const STREAM_IN_ORDER: u32 = 1;
const ISA_SSE41: i32 = 1;
const ISA_AVX2: i32 = 7;

pub struct Onednn {
    library: Library,
    device: Device,
    /// The device of the graph API, which reuses its scratch memory.
    graph_device: Device,
    blocks: Formats,
    /// Whether the ways that are raced may use AMX.
    amx: bool,
}

#[derive(Clone, Copy)]
struct Device {
    engine: Pointer,
    stream: Pointer,
}

impl Device {
    /// # Safety
    /// `constructor` must write an engine to its out-pointer.
    unsafe fn new(library: &Library, constructor: impl FnOnce(*mut Pointer) -> Result<()>) -> Result<Self> {
        let (mut engine, mut stream) = (NULL, NULL);
        constructor(&raw mut engine)?;
        // SAFETY: the arguments follow dnnl.h.
        unsafe { call!(library, "dnnl_stream_create", (&raw mut stream, engine, STREAM_IN_ORDER)) }?;
        Ok(Self { engine, stream })
    }
}

impl Onednn {
    /// Loads the library, on one thread and capped to the instructions of `target`.
    ///
    /// # Safety
    /// It sets an environment variable, so the process must have no other thread yet.
    pub unsafe fn load(target: Target, amx: bool) -> Result<Self> {
        // SAFETY: no other thread exists that could read the environment meanwhile.
        unsafe { env::set_var("OMP_NUM_THREADS", "1") };
        let unsupported = &[UNIMPLEMENTED, LAST_IMPLEMENTATION_REACHED];
        let library = Library::open("oneDNN", "onednn/lib/libdnnl.so.3", unsupported)?;
        // SAFETY: the arguments follow dnnl.h.
        let device = unsafe {
            if cfg!(target_arch = "x86_64") && target != Target::Avx512 {
                let cap = if target == Target::Avx2 { ISA_AVX2 } else { ISA_SSE41 };
                call!(library, "dnnl_set_max_cpu_isa", (cap))?;
            }
            Device::new(&library, |out| call!(library, "dnnl_engine_create", (out, ENGINE_CPU, 0_usize)))
        }?;
        let graph_device = graph::device(&library)?;
        let blocks = if target == Target::Avx512 { BLOCKS_OF_16 } else { BLOCKS_OF_8 };
        Ok(Self { library, device, graph_device, blocks, amx })
    }

    /// Every way in which oneDNN can do the work without a reference loop.
    pub fn ways<'a>(&'a self, problem: &Problem, operands: &'a Operands) -> Result<Vec<Way<'a>>> {
        let mut ways = Ways { onednn: self, found: Vec::new() };
        match problem {
            Problem::Linear(layer) => linear::offer(&mut ways, layer, operands),
            Problem::MatMul(product) => products::offer_matmul(&mut ways, product, operands),
            Problem::Attention(attention) => products::offer_attention(&mut ways, attention, operands)
                .and_then(|()| ways.offer("graph", |plan| graph::attention(plan, attention, operands))),
            Problem::Softmax(size) => ways.offer("softmax", |plan| {
                Ok(vec![rows::softmax(plan, *size, operands.inputs[0].as_ptr(), operands.output.as_ptr())?])
            }),
            Problem::LayerNorm(size) => ways.offer("norm", |plan| rows::layer_norm(plan, *size, operands)),
            Problem::RmsNorm(size) => ways.offer("norm", |plan| rows::rms_norm(plan, *size, operands)),
            Problem::GroupNorm(groups) => rows::offer_group_norm(&mut ways, groups, operands),
            Problem::Reduce(reduction) => {
                ways.offer("reduce", |plan| rows::reduce(plan, reduction, operands))
            }
            Problem::Conv(conv) => spatial::offer_convolution(&mut ways, conv, operands),
            Problem::Resize(resizing) => spatial::offer_resizing(&mut ways, resizing, operands),
            Problem::Transpose(permutation) => {
                ways.offer("reorder", |plan| spatial::transpose(plan, permutation, operands))
            }
        }?;
        Ok(ways.found)
    }
}

struct Ways<'a> {
    onednn: &'a Onednn,
    found: Vec<Way<'a>>,
}

impl Ways<'_> {
    /// Adds the way that `build` makes, unless oneDNN declines it.
    fn offer(&mut self, name: &str, build: impl FnOnce(&Plan) -> Result<Vec<Step>>) -> Result<()> {
        let plan = Plan::new(self.onednn);
        if let Some(steps) = if_supported(build(&plan))? {
            let name = format!("{name} {}", plan.first_implementation()).trim_end().to_string();
            self.found.push(Way { name, run: Run::new(move || plan.execute(&steps)) });
        }
        Ok(())
    }

    /// Offers the step that `build` makes on the caller's layout, and on the others between two reorders.
    fn offer_in_layouts(
        &mut self,
        name: &str,
        maps: [&Maps; 2],
        operands: &Operands,
        build: impl Fn(&Plan, Memory, Memory) -> Result<Step>,
    ) -> Result<()> {
        let ([input, output], axes) = (maps.map(Maps::dims), maps[0].size.len());
        let channels_first = maps[0].layout == Layout::Nchw;
        let tensors = |plan: &Plan| -> Result<_> {
            let given = if channels_first { CHANNELS_FIRST } else { CHANNELS_LAST }[axes - 1];
            let x = plan.view(&input, given, operands.inputs[0].as_ptr())?;
            Ok((x, plan.view(&output, given, operands.output.as_ptr())?))
        };
        self.offer(name, |plan| {
            let (x, y) = tensors(plan)?;
            Ok(vec![build(plan, x, y)?])
        })?;
        let channels_last = channels_first.then_some(("NHWC", CHANNELS_LAST));
        for (layout, formats) in channels_last.into_iter().chain([("blocks", self.onednn.blocks)]) {
            self.offer(&format!("{name} in {layout}"), |plan| {
                let (x, y) = tensors(plan)?;
                let inner = |size| plan.memory(plan.describe(size, Dtype::F32, formats[axes - 1])?, None);
                let (from, to) = (inner(&input)?, inner(&output)?);
                let step = build(plan, from, to)?;
                Ok(vec![plan.reorder(x, from)?, step, plan.reorder(to, y)?])
            })?;
        }
        Ok(())
    }
}
