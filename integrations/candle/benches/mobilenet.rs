//! MobileNetV2 with seeded weights on one thread, in plain candle and with this crate's layers.

use std::env;
use std::time::{Duration, Instant};

use candle_core::{Device, Module, Result, Tensor, bail};
use candle_nn::{Conv2d, Conv2dConfig, Linear};
use kernlet::ops::Pool2d;
use kernlet_candle::{Activation, ops};

/// Each stage's expansion factor, output channels, number of blocks and first stride.
const STAGES: [[usize; 4]; 7] = [
    [1, 16, 1, 1],
    [6, 24, 2, 2],
    [6, 32, 3, 2],
    [6, 64, 4, 2],
    [6, 96, 3, 1],
    [6, 160, 3, 2],
    [6, 320, 1, 1],
];
const ROUNDS: usize = 8;

/// All that differs between the two networks.
struct Layers {
    conv: fn(Conv2d) -> Box<dyn Module>,
    conv_relu6: fn(Conv2d) -> Box<dyn Module>,
    add: fn(&Tensor, &Tensor) -> Result<Tensor>,
    average: fn(&Tensor) -> Result<Tensor>,
}

const CANDLE: Layers = Layers {
    conv: |conv| Box::new(conv),
    conv_relu6: |conv| Box::new(candle_nn::seq().add(conv).add(candle_nn::Activation::Relu6)),
    add: Tensor::add,
    average: |x| x.mean_keepdim((2, 3)),
};

const KERNLET: Layers = Layers {
    conv: |conv| Box::new(kernlet_candle::Conv2d::from(conv)),
    conv_relu6: |conv| Box::new(kernlet_candle::Conv2d::from(conv).with_activation(Activation::relu6())),
    add: ops::broadcast_add,
    average: |x| ops::pool2d(x, Pool2d::global_average()),
};

struct Weights(fastrand::Rng);

impl Weights {
    /// Uniform values whose variance is 1 over the product of the axes after the first.
    fn draw(&mut self, shape: &[usize]) -> Result<Tensor> {
        let bound = (3.0 / shape[1..].iter().product::<usize>() as f32).sqrt();
        let values = (0..shape.iter().product()).map(|_: usize| (2.0 * self.0.f32() - 1.0) * bound);
        Tensor::from_iter(values, &Device::Cpu)?.reshape(shape)
    }

    /// With a bias, as after folding batch normalisation in.
    fn conv(
        &mut self,
        [inputs, outputs]: [usize; 2],
        window: usize,
        stride: usize,
        groups: usize,
    ) -> Result<Conv2d> {
        let config = Conv2dConfig { padding: window / 2, stride, groups, ..Default::default() };
        let weight = self.draw(&[outputs, inputs / groups, window, window])?;
        Ok(Conv2d::new(weight, Some((self.draw(&[outputs])? * 0.1)?), config))
    }
}

fn mobilenet_v2(layers: Layers) -> Result<impl Module> {
    let boxed = |layer: Box<dyn Module>| move |x: &Tensor| layer.forward(x);
    let mut weights = Weights(fastrand::Rng::with_seed(1));
    let mut channels = 32;
    let mut network =
        candle_nn::seq().add(boxed((layers.conv_relu6)(weights.conv([3, channels], 3, 2, 1)?)));
    for [expansion, outputs, blocks, first_stride] in STAGES {
        for block in 0..blocks {
            let (wide, stride) = (channels * expansion, if block == 0 { first_stride } else { 1 });
            let mut branch = candle_nn::seq();
            if expansion > 1 {
                branch = branch.add(boxed((layers.conv_relu6)(weights.conv([channels, wide], 1, 1, 1)?)));
            }
            branch = branch.add(boxed((layers.conv_relu6)(weights.conv([wide, wide], 3, stride, wide)?)));
            branch = branch.add(boxed((layers.conv)(weights.conv([wide, outputs], 1, 1, 1)?)));
            network = match block {
                0 => network.add(branch),
                _ => network.add(move |x: &Tensor| (layers.add)(&branch.forward(x)?, x)),
            };
            channels = outputs;
        }
    }
    Ok(network
        .add(boxed((layers.conv_relu6)(weights.conv([channels, 1280], 1, 1, 1)?)))
        .add(move |x: &Tensor| (layers.average)(x)?.flatten_from(1))
        .add(Linear::new(weights.draw(&[1000, 1280])?, None)))
}

fn main() -> Result<()> {
    for variable in ["RAYON_NUM_THREADS", "CANDLE_NUM_THREADS"] {
        // SAFETY: no other thread has started.
        unsafe { env::set_var(variable, "1") };
    }
    let image = Weights(fastrand::Rng::with_seed(2)).draw(&[3 * 224 * 224])?.reshape((1, 3, 224, 224))?;
    let networks = [mobilenet_v2(CANDLE)?, mobilenet_v2(KERNLET)?];

    let (expected, got) = (networks[0].forward(&image)?, networks[1].forward(&image)?);
    let norm = |x: Tensor| x.sqr()?.sum_all()?.sqrt()?.to_scalar::<f32>();
    let error = norm((got - &expected)?)? / norm(expected)?;
    if error.is_nan() || error > 1e-4 {
        bail!("the logits differ by {error:e} of their norm");
    }

    let mut best = [Duration::MAX; 2];
    for _ in 0..ROUNDS {
        for (network, best) in networks.iter().zip(&mut best) {
            // The second run meets warm caches.
            for _ in 0..2 {
                let start = Instant::now();
                network.forward(&image)?;
                *best = start.elapsed().min(*best);
            }
        }
    }
    let [candle, kernlet] = best;
    println!(
        "candle {candle:.1?}, kernlet-candle {kernlet:.1?}, speed-up {:.1}",
        candle.div_duration_f64(kernlet)
    );
    Ok(())
}
