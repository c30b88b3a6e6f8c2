//! Linear layers, matrix products, and attention composed of them.

use anyhow::{Result, bail};

use super::chain::{Chain, NO_FLAGS, Tensor};
use super::rows;
use crate::buffer::Buffer;
use crate::engines::library::{NULL, Pointer, Unsupported, call, skip_floats};
use crate::operands::Operands;
use crate::problem::{Attention, Linear, Product, Rows};
use crate::workload::{Arithmetic, Dtype, Function};

// Values from xnnpack.h.
const TRANSPOSE_B: u32 = 1;
const F32_BIAS: u32 = 0x80;

/// XNNPACK widens f16 weights while it packs them.
#[rustfmt::skip] // One argument a line would run to pages.
pub fn linear(chain: &Chain, layer: &Linear, operands: &Operands) -> Result<()> {
    let Linear { rows, inputs, outputs, weight_type, activation } = *layer;
    let (types, flags) = match weight_type {
        Dtype::F32 => ("f32", NO_FLAGS),
        Dtype::F16 => ("f32_f16", F32_BIAS),
        Dtype::Bf16 => bail!(Unsupported),
    };
    let [create, reshape, setup] =
        ["create", "reshape", "setup"].map(|step| format!("xnn_{step}_fully_connected_nc_{types}"));
    let clamp = activation.and_then(Function::clamp);
    let [low, high] = clamp.unwrap_or([f32::NEG_INFINITY, f32::INFINITY]);
    let (weights, bias) = (Buffer::new(&operands.weights, weight_type), Buffer::new(&operands.bias, Dtype::F32));
    let (library, x, y) = (chain.library, operands.inputs[0].as_ptr(), operands.output.as_ptr());
    // SAFETY: the arguments follow xnnpack.h, the buffers have the layer's shapes, and creating copies the weights.
    unsafe {
        let operator = chain.create(|out| call!(library, create,
            (inputs, outputs, inputs, outputs, weights.as_ptr(), bias.as_ptr(), low, high, flags, NULL, out)))?;
        call!(library, reshape, (operator, rows, NULL))?;
        call!(library, setup, (operator, x, y))?;
    }
    match activation {
        Some(function) if clamp.is_none() => chain.unary(function, &Tensor::new(y, &[rows, outputs]), y),
        _ => Ok(()),
    }
}

/// Equal products that are given the same `workspace` share it.
#[rustfmt::skip] // One argument a line would run to pages.
pub fn matmul(chain: &Chain, product: &Product, [a, b, y]: [Pointer; 3], workspace: &mut Option<Pointer>) -> Result<()> {
    let Product { batch, rows, inner, columns, transposed } = *product;
    let (library, flags, mut bytes) = (chain.library, if transposed { TRANSPOSE_B } else { NO_FLAGS }, 0_usize);
    // SAFETY: the arguments follow xnnpack.h, and the buffers have the product's shapes.
    unsafe {
        let operator = chain.create(|out| call!(library, "xnn_create_batch_matrix_multiply_nc_f32", (flags, out)))?;
        call!(library, "xnn_reshape_batch_matrix_multiply_nc_f32",
            (operator, 1_usize, &raw const batch, &raw const batch, rows, inner, columns, &raw mut bytes, NULL))?;
        let workspace = *workspace.get_or_insert_with(|| chain.keep(Buffer::zeroed(bytes)));
        call!(library, "xnn_setup_batch_matrix_multiply_nc_f32", (operator, workspace, a, b, y))
    }
}

/// Attention on `heads` heads at a time.
pub fn attention(chain: &Chain, attention: &Attention, operands: &Operands, heads: usize) -> Result<()> {
    let Attention { queries, keys, width, .. } = *attention;
    let scale = chain.constant(&[attention.scale()], &[1]);
    let mask = attention.mask().map(|mask| chain.constant(&mask, &[queries, keys]));
    let [scaled, scores] = [width, keys].map(|columns| chain.tensor(None, &[heads, queries, columns]));
    let (mut packed_keys, mut packed_values) = (None, None);
    for head in (0..attention.batch * attention.heads).step_by(heads) {
        let at = |buffer: &Buffer, length| skip_floats(buffer.as_ptr(), head * length * width);
        let (q, y) = (at(&operands.inputs[0], queries), at(&operands.output, queries));
        let (k, v) = (at(&operands.inputs[1], keys), at(&operands.inputs[2], keys));
        chain.binary(Arithmetic::Mul, &Tensor::new(q, &scaled.shape), &scale, Some(scaled.data))?;
        matmul(chain, &attention.scoring(heads), [scaled.data, k, scores.data], &mut packed_keys)?;
        if let Some(mask) = &mask {
            chain.binary(Arithmetic::Add, &scores, mask, Some(scores.data))?;
        }
        rows::softmax(chain, Rows { count: heads * queries, width: keys }, scores.data, scores.data)?;
        matmul(chain, &attention.mixing(heads), [scores.data, v, y], &mut packed_values)?;
    }
    Ok(())
}
