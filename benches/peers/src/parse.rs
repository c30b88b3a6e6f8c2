//! Reads a workload list: one `family name op key=value...` a line.

use anyhow::{Context, Result, bail, ensure};
use clap::ValueEnum;
use kernlet::Layout;

use crate::workload::{Arithmetic, Broadcast, Dtype, Function, Op, Workload};

/// Keeps every size within the peers' 32-bit arguments.
const MAX_ELEMENTS: usize = 1 << 30;

const LAYOUTS: [(&str, Layout); 3] =
    [("nhwc", Layout::Nhwc), ("nchw", Layout::Nchw), ("nchw4", Layout::Nchw4)];
const DTYPES: [(&str, Dtype); 3] = [("f32", Dtype::F32), ("f16", Dtype::F16), ("bf16", Dtype::Bf16)];
const BROADCASTS: [(&str, Broadcast); 3] =
    [("same", Broadcast::Same), ("scalar", Broadcast::Scalar), ("channel", Broadcast::Channel)];
const ACTIVATIONS: [(&str, Option<Function>); 7] = [
    ("none", None),
    ("relu", Some(Function::Relu)),
    ("relu6", Some(Function::Relu6)),
    ("sigmoid", Some(Function::Sigmoid)),
    ("tanh", Some(Function::Tanh)),
    ("gelu", Some(Function::Gelu)),
    ("hardswish", Some(Function::HardSwish)),
];

pub fn parse_list(text: &str) -> Result<Vec<Workload>> {
    let mut workloads = Vec::new();
    let lines = text.trim_start_matches('\u{feff}').lines().flat_map(|line| line.split('\r'));
    for (number, line) in (1..).zip(lines) {
        let words: Vec<_> = line.split_whitespace().take_while(|word| !word.starts_with('#')).collect();
        if !words.is_empty() {
            workloads.push(parse_line(&words).with_context(|| format!("line {number}"))?);
        }
    }
    ensure!(!workloads.is_empty(), "the list holds no workload");
    Ok(workloads)
}

fn parse_line(words: &[&str]) -> Result<Workload> {
    let [family, name, op_name, settings @ ..] = words else {
        bail!("expected `family name op key=value...`");
    };
    let op = parse_op(op_name)?;
    let mut keys = Keys::new(settings)?;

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
        family: family.to_string(),
        name: name.to_string(),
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
        parse_window(&mut work, &mut keys)?;
    }
    if let Some((key, _)) = keys.0.first() {
        bail!("`{key}` is no setting of this `{op_name}`");
    }
    let weights = if op == Op::Conv { work.weights() } else { [1; 4] };
    for size in [work.input, work.output, weights] {
        let elements = size.into_iter().fold(1, usize::saturating_mul);
        ensure!(elements <= MAX_ELEMENTS, "a tensor of {size:?} has over 2^30 elements");
    }
    Ok(work)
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
    work.window = keys.pair("r", 1)?;
    work.stride = keys.pair("s", 1)?;
    work.padding = keys.pair("p", 0)?;
    work.dilation = keys.pair("d", 1)?;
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

/// The settings of one line that have not been read yet.
struct Keys<'a>(Vec<(&'a str, &'a str)>);

impl<'a> Keys<'a> {
    fn new(words: &[&'a str]) -> Result<Self> {
        let mut keys = Self(Vec::new());
        for word in words {
            let (key, value) = word
                .split_once('=')
                .filter(|(key, value)| !key.is_empty() && !value.is_empty())
                .with_context(|| format!("expected key=value without spaces, found `{word}`"))?;
            ensure!(!keys.has(key), "`{key}` is given twice");
            keys.0.push((key, value));
        }
        Ok(keys)
    }

    fn has(&self, key: &str) -> bool {
        self.0.iter().any(|entry| entry.0 == key)
    }

    fn take(&mut self, key: &str) -> Option<&'a str> {
        let position = self.0.iter().position(|entry| entry.0 == key)?;
        Some(self.0.remove(position).1)
    }

    fn number(&mut self, key: &str, default: usize) -> Result<usize> {
        self.take(key).map_or(Ok(default), |text| whole_number(key, text, 1))
    }

    /// `3` or `1x3`. The least value is also the default.
    fn pair(&mut self, key: &str, least: usize) -> Result<[usize; 2]> {
        let Some(text) = self.take(key) else {
            return Ok([least; 2]);
        };
        let (y, x) = text.split_once('x').unwrap_or((text, text));
        Ok([whole_number(key, y, least)?, whole_number(key, x, least)?])
    }

    fn choice<T: Copy>(&mut self, key: &str, choices: &[(&str, T)], default: T) -> Result<T> {
        let Some(text) = self.take(key) else {
            return Ok(default);
        };
        let chosen = choices.iter().find(|choice| choice.0 == text);
        chosen.map(|choice| choice.1).with_context(|| {
            let names: Vec<_> = choices.iter().map(|choice| choice.0).collect();
            format!("`{key}` must be one of {}, found `{text}`", names.join(", "))
        })
    }
}

fn whole_number(key: &str, text: &str, least: usize) -> Result<usize> {
    let number = text.parse().ok();
    number
        .filter(|number| (least..=MAX_ELEMENTS).contains(number))
        .with_context(|| format!("`{key}` must be a whole number from {least} to 2^30, found `{text}`"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_a_rectangular_window() {
        let list = parse_list("a b conv n=2 h=9 w=20 c=6 k=4 g=2 r=1x5 s=2x3 p=0x2 d=1x2").unwrap();
        assert_eq!(list[0].input, [2, 6, 9, 20]);
        assert_eq!(list[0].output, [2, 4, 5, 6]);
        assert_eq!(list[0].weights(), [4, 3, 1, 5]);
    }

    #[test]
    fn editors_do_not_change_the_meaning() {
        let plain = parse_list("a b add len=8\n").unwrap();
        let edited = parse_list("\u{feff}# note\r\n \r\n a\tb  add len=8 # why\r\n").unwrap();
        assert_eq!(edited, plain);
        assert_eq!(parse_list("# note\ra b add len=8\r").unwrap(), plain);
    }

    #[test]
    fn the_default_list_has_unique_labels() {
        let list = parse_list(crate::DEFAULT_WORKLOADS).unwrap();
        let labels: std::collections::HashSet<_> = list.iter().map(Workload::label).collect();
        assert_eq!(labels.len(), list.len());
    }

    #[test]
    fn a_malformed_line_gets_its_number_and_cause() {
        for (line, cause) in [
            ("a b", "expected `family name op"),
            ("a b deconv c=1", "unknown operator `deconv`"),
            ("a b add", "the size is missing"),
            ("a b add len = 4", "without spaces, found `len`"),
            ("a b add len=4 len=5", "`len` is given twice"),
            ("a b add len=4,096", "found `4,096`"),
            ("a b add len=4 r=3", "`r` is no setting"),
            ("a b add len=4 dtype=f64", "one of f32, f16, bf16"),
            ("a b conv c=4 s=0", "`s` must be a whole number from 1"),
            ("a b conv c=4 g=3", "g=3 must divide"),
            ("a b conv c=4 via=indirect", "needs g = c = k"),
            ("a b maxpool h=2 w=2 c=4 r=3", "the window spans 3"),
            ("a b relu h=99999 w=99999 c=99999", "over 2^30 elements"),
        ] {
            let error = format!("{:#}", parse_list(&format!("# list\n{line}")).unwrap_err());
            assert!(error.starts_with("line 2: ") && error.contains(cause), "{error}");
        }
    }
}
