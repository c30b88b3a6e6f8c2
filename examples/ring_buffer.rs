//! Streams a causal 1-D depthwise convolution, as a speech model runs one on live audio.
//!
//! Frames arrive a block at a time and overwrite the oldest ones in a ring buffer. No frame is ever
//! moved: an indirection table tells each output where in the ring its history lies.
//!
//! ```sh
//! cargo run --release --example ring_buffer
//! ```

use kernlet::ops::indirect::{self, DepthwiseWeights, Table};
use kernlet::ops::{Activation, Conv2d, Padding};
use kernlet::{Context, Layout, Result, Tensor, TensorMut, TensorRef};

/// A causal convolution that remembers the frames it still needs.
struct Stream {
    weights: DepthwiseWeights,
    /// `[frames, channels]`. It starts as zeros, the silence before the first frame.
    ring: Tensor,
    /// One table for each place in the ring where a block can start.
    tables: Vec<Table>,
    next: usize,
}

impl Stream {
    fn new(weights: DepthwiseWeights, block: usize) -> Result<Self> {
        let (taps, history) = (weights.taps(), weights.taps() - 1);
        let frames = (history + block).next_multiple_of(block);
        let table = |start: usize| {
            // From the oldest frame to the newest. With a step of 1, neighbours share all but one.
            let oldest = start + frames - history;
            let entries: Vec<_> = (0..history + block).map(|i| Some((oldest + i) % frames)).collect();
            Table::with_step(frames, taps, 1, &entries)
        };
        let tables = (0..frames).step_by(block).map(table).collect::<Result<_>>()?;
        Ok(Self { ring: Tensor::zeros(&[frames, weights.channels()])?, weights, tables, next: 0 })
    }

    /// Takes one block of frames and writes as many.
    fn push(&mut self, cx: &mut Context, block: &[f32], output: &mut [f32]) -> Result<()> {
        self.ring.as_mut_slice()[self.next * block.len()..][..block.len()].copy_from_slice(block);
        let table = &self.tables[self.next];
        self.next = (self.next + 1) % self.tables.len();
        let output = TensorMut::new(output, &[table.output_rows(), self.weights.channels()])?;
        indirect::depthwise(cx, table, &self.weights, &self.ring, output, Activation::relu())
    }
}

/// The largest difference between streaming a signal and convolving all of it at once.
fn streaming_error(channels: usize, taps: usize, block: usize) -> Result<f32> {
    let wave = |len: usize, pitch: f32| (0..len).map(|i| (i as f32 * pitch).sin()).collect::<Vec<_>>();
    let (mut cx, frames) = (Context::new(), 100 * block);
    let (signal, weights, bias) =
        (wave(frames * channels, 0.37), wave(channels * taps, 1.3), wave(channels, 2.1));
    let weights = TensorRef::new(&weights, &[channels, 1, 1, taps])?;

    let mut stream = Stream::new(DepthwiseWeights::with_bias(weights, &bias)?, block)?;
    let mut streamed = vec![0.0; signal.len()];
    for (input, output) in signal.chunks(block * channels).zip(streamed.chunks_mut(block * channels)) {
        stream.push(&mut cx, input, output)?;
    }

    let conv = Conv2d::builder(weights)
        .bias(&bias)
        .groups(channels)
        .padding(Padding::explicit([0, taps - 1, 0, 0]))
        .layout(Layout::Nhwc)
        .activation(Activation::relu())
        .build(&cx)?;
    let shape = [1, 1, frames, channels];
    let mut at_once = Tensor::zeros(&shape)?;
    conv.run(&mut cx, TensorRef::new(&signal, &shape)?, &mut at_once)?;
    let differences = streamed.iter().zip(at_once.as_slice()).map(|(a, b)| (a - b).abs());
    Ok(differences.max_by(f32::total_cmp).unwrap_or(0.0))
}

fn main() -> Result<()> {
    let (channels, taps, block) = (256, 31, 8);
    let error = streaming_error(channels, taps, block)?;
    println!(
        "{channels} channels, {taps} taps, {block} frames a block: within {error:e} of the one-shot result"
    );
    Ok(())
}

#[test]
fn streaming_matches_the_one_shot_result() {
    for (channels, taps, block) in [(256, 31, 8), (5, 4, 1), (80, 3, 7), (33, 1, 2), (16, 9, 8)] {
        let error = streaming_error(channels, taps, block).unwrap();
        assert!(error < 1e-5, "{error} with {channels} channels, {taps} taps and blocks of {block}");
    }
}
