//! MobileNetV2 (Sandler et al., 2018).

use anyhow::Result;
use kernlet::Context;
use kernlet::ops::Activation;

use crate::builder::Builder;
use crate::{Checkpoint, Network};

/// Each stage's number of inverted residual blocks, and the stride of its first.
const STAGES: [(usize, usize); 6] = [(2, 2), (3, 2), (4, 2), (3, 1), (3, 2), (1, 1)];

/// Prepares timm's `mobilenetv2_100`.
pub fn mobilenet_v2(cx: &Context, checkpoint: Checkpoint) -> Result<Network> {
    let (relu6, none) = (Activation::relu6(), Activation::none());
    let (mut net, image) = Builder::new(cx, checkpoint)?;
    let first = [
        (["conv_stem", "bn1"], 2, relu6),
        (["blocks.0.0.conv_dw", "blocks.0.0.bn1"], 1, relu6),
        (["blocks.0.0.conv_pw", "blocks.0.0.bn2"], 1, none),
    ];
    let mut x = net.chain(image, &first, false)?;
    for (stage, (blocks, stride)) in (1..).zip(STAGES) {
        for block in 0..blocks {
            net.enter(format!("blocks.{stage}.{block}."));
            let links = [
                (["conv_pw", "bn1"], 1, relu6),
                (["conv_dw", "bn2"], if block == 0 { stride } else { 1 }, relu6),
                (["conv_pwl", "bn3"], 1, none),
            ];
            x = net.chain(x, &links, block > 0)?;
        }
    }
    net.enter(String::new());
    x = net.conv(x, ["conv_head", "bn2"], 1, relu6)?;
    net.finish_with_classifier(x, "classifier")
}
