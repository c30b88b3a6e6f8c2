//! Reads a workload list: one `family name op key=value...` a line.

mod images;
mod keys;
mod problems;
mod spatial;

use anyhow::{Context, Result, bail, ensure};

use self::keys::Keys;
use crate::row::{Row, Work};
use crate::workload::{Dtype, Function};

/// Keeps every size within the peers' 32-bit arguments.
const MAX_ELEMENTS: usize = 1 << 30;

const DTYPES: [(&str, Dtype); 3] = [("f32", Dtype::F32), ("f16", Dtype::F16), ("bf16", Dtype::Bf16)];
const ACTIVATIONS: [(&str, Option<Function>); 7] = [
    ("none", None),
    ("relu", Some(Function::Relu)),
    ("relu6", Some(Function::Relu6)),
    ("sigmoid", Some(Function::Sigmoid)),
    ("tanh", Some(Function::Tanh)),
    ("gelu", Some(Function::Gelu)),
    ("hardswish", Some(Function::HardSwish)),
];

pub fn parse_list(text: &str) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    let lines = text.trim_start_matches('\u{feff}').lines().flat_map(|line| line.split('\r'));
    for (number, line) in (1..).zip(lines) {
        let words: Vec<_> = line.split_whitespace().take_while(|word| !word.starts_with('#')).collect();
        if !words.is_empty() {
            rows.push(parse_line(&words).with_context(|| format!("line {number}"))?);
        }
    }
    ensure!(!rows.is_empty(), "the list holds no workload");
    Ok(rows)
}

fn parse_line(words: &[&str]) -> Result<Row> {
    let [family, name, op, settings @ ..] = words else {
        bail!("expected `family name op key=value...`");
    };
    Ok(Row { family: family.to_string(), name: name.to_string(), work: parse_work(op, settings)? })
}

fn parse_work(op: &str, settings: &[&str]) -> Result<Work> {
    let mut keys = Keys::new(settings)?;
    if op == "linear" && settings.contains(&"wtype=i8") {
        keys.take("wtype");
        let layer = problems::linear(&mut keys)?;
        return keys.finish(op).map(|()| Work::QuantizedLinear(layer));
    }
    let work = match problems::parse(op, &mut keys)? {
        Some(problem) => Work::Raced(problem),
        None if op == "conv" && settings.contains(&"dtype=i8") => {
            Work::Quantized(images::quantized_convolution(&mut keys)?)
        }
        None => Work::Image(images::parse(op, &mut keys)?),
    };
    keys.finish(op)?;
    Ok(work)
}

fn check_size(size: &[usize]) -> Result<()> {
    let elements = size.iter().copied().fold(1, usize::saturating_mul);
    ensure!(elements <= MAX_ELEMENTS, "a tensor of {size:?} has over 2^30 elements");
    Ok(())
}

/// The work of a line without its family and name.
#[cfg(test)]
pub fn work(text: &str) -> Work {
    parse_list(&format!("a b {text}")).unwrap().remove(0).work
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_a_rectangular_window() {
        let Work::Image(conv) = work("conv n=2 h=9 w=20 c=6 k=4 g=2 r=1x5 s=2x3 p=0x2 d=1x2") else {
            panic!()
        };
        assert_eq!(conv.input, [2, 6, 9, 20]);
        assert_eq!(conv.output, [2, 4, 5, 6]);
        assert_eq!(conv.weights(), [4, 3, 1, 5]);
    }

    #[test]
    fn editors_do_not_change_the_meaning() {
        let plain = parse_list("a b add len=8\n").unwrap();
        let edited = parse_list("\u{feff}# note\r\n \r\n a\tb  add len=8 # why\r\n").unwrap();
        assert_eq!(edited, plain);
        assert_eq!(parse_list("# note\ra b add len=8\r").unwrap(), plain);
    }

    #[test]
    fn the_lists_have_unique_labels() {
        for text in [
            crate::DEFAULT_WORKLOADS,
            include_str!("../../transformers.txt"),
            include_str!("../../spatial.txt"),
            include_str!("../../int8.txt"),
        ] {
            let list = parse_list(text).unwrap();
            let labels: std::collections::HashSet<_> = list.iter().map(Row::label).collect();
            assert_eq!(labels.len(), list.len());
        }
    }

    #[test]
    fn reads_the_shapes_of_raced_operators() {
        for (text, inputs, output) in [
            ("linear n=2 m=3 c=4 k=5 wtype=f16", "[[6, 4]]", "[6, 5]"),
            ("matmul n=2 m=3 c=4 k=5 b=transposed", "[[2, 3, 4], [2, 5, 4]]", "[2, 3, 5]"),
            ("attention heads=2 m=3 kv=5 c=4", "[[1, 2, 3, 4], [1, 2, 5, 4], [1, 2, 5, 4]]", "[1, 2, 3, 4]"),
            ("groupnorm h=2 w=3 c=8 g=4", "[[1, 2, 3, 8]]", "[1, 2, 3, 8]"),
            ("reducemax shape=2x3x4 axis=1", "[[2, 3, 4]]", "[2, 1, 4]"),
            ("deconv h=3 w=4 c=2 k=5 r=3 s=2 p=1 d=1x2 outpad=1x0", "[[1, 3, 4, 2]]", "[1, 6, 9, 5]"),
            ("deconv w=4 c=2 r=1x4 s=1x2 p=0x1 layout=nchw", "[[1, 2, 4]]", "[1, 2, 8]"),
            ("conv depth=5 h=6 w=7 c=2 k=3 r=3x1x2 s=2", "[[1, 5, 6, 7, 2]]", "[1, 2, 3, 3, 3]"),
            ("resize h=2 w=3 c=4 to=5x6 layout=nchw", "[[1, 4, 2, 3]]", "[1, 4, 5, 6]"),
            ("transpose shape=2x3x4 perm=2,0,1", "[[2, 3, 4]]", "[4, 2, 3]"),
        ] {
            let Work::Raced(problem) = work(text) else { panic!("{text}") };
            assert_eq!(format!("{:?}", problem.inputs()), inputs);
            assert_eq!(format!("{:?}", problem.output()), output);
        }
    }

    #[test]
    fn weights_of_8_bits_make_a_layer_of_their_own() {
        assert!(matches!(work("linear c=1 wtype=i8"), Work::QuantizedLinear(_)));
    }

    #[test]
    fn a_malformed_line_gets_its_number_and_cause() {
        for (line, cause) in [
            ("a b", "expected `family name op"),
            ("a b cov c=1", "unknown operator `cov`"),
            ("a b add", "the size is missing"),
            ("a b add len = 4", "without spaces, found `len`"),
            ("a b add len=4 len=5", "`len` is given twice"),
            ("a b add len=4,096", "found `4,096`"),
            ("a b add len=4 r=3", "`r` is no setting"),
            ("a b add len=4 dtype=f64", "one of f32, f16, bf16"),
            ("a b conv c=4 s=0", "`s` must be a whole number from 1"),
            ("a b conv c=4 dtype=i8 zp=128", "from -128 to 127, found `128`"),
            ("a b conv c=4 dtype=i8 layout=nchw", "needs NHWC"),
            ("a b conv c=4 g=3", "g=3 must divide"),
            ("a b conv c=4 via=indirect", "needs g = c = k"),
            ("a b maxpool h=2 w=2 c=4 r=3", "the window spans 3"),
            ("a b matmul m=4", "the size is missing"),
            ("a b softmax c=4 dtype=f16", "one of f32, found"),
            ("a b attention m=4 kv=3 c=8 causal=1", "kv=3 to be at least m=4"),
            ("a b groupnorm c=4 g=3", "g=3 must divide"),
            ("a b reducesum shape=2x3 axis=2", "axis=2 is outside"),
            ("a b conv depth=3 c=4 r=1x3", "`r` needs 1 or 3 numbers"),
            ("a b deconv c=4 s=2 outpad=2", "`outpad` must be below"),
            ("a b deconv c=4 r=2 p=1", "crops 2 of only 2"),
            ("a b resize c=4", "give `to=`"),
            ("a b transpose shape=2x3 perm=1,1", "each of the 2 axes once"),
            ("a b relu h=99999 w=99999 c=99999", "over 2^30 elements"),
        ] {
            let error = format!("{:#}", parse_list(&format!("# list\n{line}")).unwrap_err());
            assert!(error.starts_with("line 2: ") && error.contains(cause), "{error}");
        }
    }
}
