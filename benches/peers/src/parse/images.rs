//! The settings of convolutions, pools and elementwise operators.

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use kernlet::Layout;

use super::keys::Keys;
use super::{ACTIVATIONS, DTYPES, check_size};
use crate::quantized::QuantizedConv;
use crate::workload::{Arithmetic, Broadcast, Dtype, Function, Op, Workload};

const LAYOUTS: [(&str, Layout); 3] =
    [("nhwc", Layout::Nhwc), ("nchw", Layout::Nchw), ("nchw4", Layout::Nchw4)];
const BROADCASTS: [(&str, Broadcast); 3] =
    [("same", Broadcast::Same), ("scalar", Broadcast::Scalar), ("channel", Broadcast::Channel)];

pub fn parse(op: &str, keys: &mut Keys) -> Result<Workload> {
    let op = parse_op(op)?;
    let flat = !op.has_window() && keys.has("len");
    let input = if flat {
        [1, keys.number("len", 1)?, 1, 1]
    } else {
        ensure!(keys.has("c"), "the size is missing: give `c=`, or `len=` for a flat tensor");
        let [n, c, h, w] = ["n", "c", "h", "w"].map(|key| keys.number(key, 1));
        [n?, c?, h?, w?]
    };
    let layout = keys.choice("layout", &LAYOUTS, Layout::Nhwc)?;
    let mut work = Workload {
        op,
        input,
        output: input,
        flat,
        window: [1, 1],
        stride: [1, 1],
        padding: [0, 0],
        dilation: [1, 1],
        groups: 1,
        activation: None,
        dtype: keys.choice("dtype", &DTYPES, Dtype::F32)?,
        layout,
        output_layout: layout,
        broadcast: Broadcast::Same,
        indirect: false,
    };
    ensure!(!flat || layout != Layout::Nchw4, "a flat tensor has no channel blocks");
    if !matches!(op, Op::Unary(_) | Op::MulAdd) {
        work.activation = keys.choice("act", &ACTIVATIONS, None)?;
    }
    if matches!(op, Op::Binary(_) | Op::MulAdd) {
        work.broadcast = keys.choice("b", &BROADCASTS, Broadcast::Same)?;
    }
    if op.has_window() {
        parse_window(&mut work, keys)?;
    }
    let weights = if op == Op::Conv { work.weights() } else { [1; 4] };
    [work.input, work.output, weights].iter().try_for_each(|size| check_size(size))?;
    Ok(work)
}

/// The settings of a `conv` with `dtype=i8`.
pub fn quantized_convolution(keys: &mut Keys) -> Result<QuantizedConv> {
    keys.take("dtype");
    let zero_point = keys.take("zp").map_or(Ok(i8::MIN), |text| {
        text.parse().with_context(|| format!("`zp` must be a whole number from -128 to 127, found `{text}`"))
    })?;
    let layer = parse("conv", keys)?;
    ensure!(
        [layer.layout, layer.output_layout] == [Layout::Nhwc; 2]
            && layer.activation.is_none()
            && !layer.indirect,
        "dtype=i8 needs NHWC tensors and no activation"
    );
    Ok(QuantizedConv { layer, zero_point })
}

fn parse_op(name: &str) -> Result<Op> {
    Ok(match name {
        "conv" => Op::Conv,
        "avgpool" => Op::AveragePool,
        "maxpool" => Op::MaxPool,
        "muladd" => Op::MulAdd,
        _ => Function::from_str(name, false)
            .map(Op::Unary)
            .or_else(|_| Arithmetic::from_str(name, false).map(Op::Binary))
            .ok()
            .with_context(|| format!("unknown operator `{name}`"))?,
    })
}

fn parse_window(work: &mut Workload, keys: &mut Keys) -> Result<()> {
    work.window = keys.per_axis("r", 1)?;
    work.stride = keys.per_axis("s", 1)?;
    work.padding = keys.per_axis("p", 0)?;
    work.dilation = keys.per_axis("d", 1)?;
    for axis in 0..2 {
        let padded = work.input[2 + axis] + 2 * work.padding[axis];
        let extent = work.dilation[axis].saturating_mul(work.window[axis] - 1) + 1;
        ensure!(extent <= padded, "the window spans {extent}, and the padded input only {padded}");
        work.output[2 + axis] = (padded - extent) / work.stride[axis] + 1;
    }

    let channels = work.input[1];
    if work.op == Op::Conv {
        work.output_layout = keys.choice("out", &LAYOUTS, work.layout)?;
        let (outputs, groups) = (keys.number("k", channels)?, keys.number("g", 1)?);
        ensure!(
            channels.is_multiple_of(groups) && outputs.is_multiple_of(groups),
            "g={groups} must divide both c={channels} and k={outputs}"
        );
        (work.output[1], work.groups) = (outputs, groups);
    }

    work.indirect = keys.choice("via", &[("tensor", false), ("indirect", true)], false)?;
    if work.indirect {
        let depthwise = work.groups == channels && work.output[1] == channels;
        ensure!(work.op != Op::Conv || depthwise, "via=indirect needs g = c = k");
        ensure!(
            [work.layout, work.output_layout] == [Layout::Nhwc; 2] && work.clamp().is_some(),
            "via=indirect needs NHWC, and no activation but relu or relu6"
        );
    }
    Ok(())
}
