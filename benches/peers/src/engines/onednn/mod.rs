//! oneDNN 3, through the C APIs of `dnnl.h` and `dnnl_graph.h`.

mod graph;
mod images;
mod linear;
mod plan;
mod products;
mod rows;

use std::env;

use anyhow::Result;
use kernlet::Target;

pub use self::images::Path;
use self::plan::{Format, Plan, Step};
use super::Way;
use super::library::{Library, NULL, Pointer, call, if_supported};
use crate::operands::Operands;
use crate::problem::Problem;
use crate::timing::Run;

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
    blocks: Format,
    /// Whether the operators of transformers may use AMX.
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
        let blocks = if target == Target::Avx512 { Format::Nchw16 } else { Format::Nchw8 };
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
}
