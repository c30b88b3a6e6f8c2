//! `LSTM` and `GRU` against their equations, with the settings that ONNX's node tests leave out.

use kernlet_onnx::ErrorKind;

use crate::builder::{Builder, float, int, text};

const STEPS: usize = 4;
const INPUTS: usize = 3;
const SIZE: usize = 5;
const LENGTHS: [i64; 4] = [4, 3, 0, 4];
const BATCH: usize = LENGTHS.len();
const CLIP: f32 = 1.5;

/// The weights of one direction.
struct Weights<'a> {
    input: &'a [f32],
    state: &'a [f32],
    bias: &'a [f32],
    peepholes: &'a [f32],
}

type Step = fn(&Weights<'_>, &[f32], &mut Vec<f32>, &mut [f32]);

impl Weights<'_> {
    /// The shares of the input and of the state in one unit of a gate.
    fn shares(&self, gate: usize, unit: usize, x: &[f32], hidden: &[f32]) -> [f32; 2] {
        let row = gate * SIZE + unit;
        let dot = |weights: &[f32], x: &[f32]| {
            x.iter().zip(&weights[row * x.len()..]).map(|(x, w)| x * w).sum::<f32>()
        };
        [dot(self.input, x) + self.bias[row], dot(self.state, hidden) + self.bias[self.bias.len() / 2 + row]]
    }

    fn gate(&self, gate: usize, unit: usize, x: &[f32], hidden: &[f32]) -> f32 {
        self.shares(gate, unit, x, hidden).iter().sum()
    }
}

fn sigmoid(x: f32) -> f32 {
    1.0 / (1.0 + (-x.clamp(-CLIP, CLIP)).exp())
}

fn tanh(x: f32) -> f32 {
    x.clamp(-CLIP, CLIP).tanh()
}

fn lstm<const COUPLED: bool>(weights: &Weights<'_>, x: &[f32], hidden: &mut Vec<f32>, memory: &mut [f32]) {
    let unit = |(unit, memory): (usize, &mut f32)| {
        let gate = |gate, memory: f32| {
            sigmoid(weights.gate(gate, unit, x, hidden) + weights.peepholes[gate * SIZE + unit] * memory)
        };
        let forget = if COUPLED { 1.0 - gate(0, *memory) } else { gate(2, *memory) };
        *memory = forget * *memory + gate(0, *memory) * tanh(weights.gate(3, unit, x, hidden));
        gate(1, *memory) * memory.tanh()
    };
    *hidden = memory.iter_mut().enumerate().map(unit).collect();
}

fn gru<const RESETS_PRODUCT: bool>(weights: &Weights<'_>, x: &[f32], hidden: &mut Vec<f32>, _: &mut [f32]) {
    let gate = |gate, unit| sigmoid(weights.gate(gate, unit, x, hidden));
    let reset_state: Vec<_> = (0..SIZE).map(|unit| gate(1, unit) * hidden[unit]).collect();
    let unit = |unit| {
        let [from_input, from_state] = weights.shares(2, unit, x, hidden);
        let candidate = match RESETS_PRODUCT {
            true => from_input + gate(1, unit) * from_state,
            false => weights.gate(2, unit, x, &reset_state),
        };
        (1.0 - gate(0, unit)) * tanh(candidate) + gate(0, unit) * hidden[unit]
    };
    *hidden = (0..SIZE).map(unit).collect();
}

/// Every step's output and the last states, of both directions with the batch first.
fn expected(step: Step, [x, w, r, bias, hidden, memory, peepholes]: [&[f32]; 7]) -> [Vec<f32>; 2] {
    let (mut all, mut last) = (vec![0.0; BATCH * STEPS * 2 * SIZE], Vec::new());
    for (sequence, direction) in (0..BATCH).flat_map(|sequence| [(sequence, 0), (sequence, 1)]) {
        let [input, state, bias, peepholes] =
            [w, r, bias, peepholes].map(|both| &both[direction * both.len() / 2..][..both.len() / 2]);
        let [mut hidden, mut memory] =
            [hidden, memory].map(|all| all[(sequence * 2 + direction) * SIZE..][..SIZE].to_vec());
        let length = LENGTHS[sequence] as usize;
        for count in 0..length {
            let at = sequence * STEPS + if direction == 1 { length - 1 - count } else { count };
            step(
                &Weights { input, state, bias, peepholes },
                &x[at * INPUTS..][..INPUTS],
                &mut hidden,
                &mut memory,
            );
            all[(at * 2 + direction) * SIZE..][..SIZE].copy_from_slice(&hidden);
        }
        last.extend(hidden);
    }
    [all, last]
}

#[test]
fn layers_follow_their_equations_with_packed_weights_or_without() {
    let cases: [(_, _, _, Step); 4] = [
        ("LSTM", 4, int("input_forget", 0), lstm::<false>),
        ("LSTM", 4, int("input_forget", 1), lstm::<true>),
        ("GRU", 3, int("linear_before_reset", 0), gru::<false>),
        ("GRU", 3, int("linear_before_reset", 1), gru::<true>),
    ];
    for ((op_type, gates, setting, step), is_packed) in
        cases.iter().flat_map(|case| [(case, false), (case, true)])
    {
        let (mut graph, width, state) = (Builder::new(), gates * SIZE, [BATCH, 2, SIZE]);
        let shapes: [&[usize]; 7] = [
            &[BATCH, STEPS, INPUTS],
            &[2, width, INPUTS],
            &[2, width, SIZE],
            &[2, 2 * width],
            &state,
            &state,
            &[2, 3 * SIZE],
        ];
        let mut rng = fastrand::Rng::with_seed(2);
        let values = shapes
            .map(|shape| (0..shape.iter().product()).map(|_| 2.0 * rng.f32() - 1.0).collect::<Vec<_>>());
        let mut names: Vec<_> =
            shapes.iter().zip(&values).map(|(shape, values)| graph.floats(shape, values)).collect();
        if !is_packed {
            let drawn = graph.input(&[]);
            let zero = graph.with_scalar("Mul", &drawn, 0.0);
            names[3] = graph.node("Add", &[&names[3], &zero]);
        }
        names.insert(4, graph.list(&LENGTHS));
        let inputs: Vec<_> = names.iter().map(String::as_str).take(2 * gates).collect();
        let settings =
            [setting.clone(), text("direction", "bidirectional"), int("layout", 1), float("clip", CLIP)];
        let y = graph.node_with(op_type, &inputs, settings);
        graph.graph.node.last_mut().unwrap().output.push("last".into());
        let outputs = graph.run(&graph.load(&[&y, "last"]).unwrap()).unwrap();
        assert_eq!([outputs[0].shape(), outputs[1].shape()], [&[BATCH, STEPS, 2, SIZE][..], &state]);
        for (got, expected) in outputs.iter().zip(expected(*step, values.each_ref().map(Vec::as_slice))) {
            for (got, expected) in got.as_slice::<f32>().unwrap().iter().zip(expected) {
                assert!((got - expected).abs() < 1e-5, "{op_type} gives {got}, and not {expected}");
            }
        }
    }
}

#[test]
fn a_length_beyond_the_steps_is_refused() {
    let mut graph = Builder::new();
    let (x, weights, lengths) = (graph.input(&[2, 1, 1]), graph.weights(&[1, 3, 1]), graph.list(&[3]));
    let y = graph.node("GRU", &[&x, &weights, &weights, "", &lengths]);
    let error = graph.run(&graph.load(&[&y]).unwrap()).unwrap_err();
    assert!(
        error.kind() == ErrorKind::Invalid
            && error.to_string().ends_with("length of 3, but there are 2 steps")
    );
}
