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
    let mut x = net.conv(image, ["conv_stem", "bn1"], 2, relu6)?;
    net.enter("blocks.0.0.".to_string());
    x = net.conv(x, ["conv_dw", "bn1"], 1, relu6)?;
    x = net.conv(x, ["conv_pw", "bn2"], 1, none)?;
    for (stage, (blocks, stride)) in (1..).zip(STAGES) {
        for block in 0..blocks {
            net.enter(format!("blocks.{stage}.{block}."));
            let wide = net.conv(x, ["conv_pw", "bn1"], 1, relu6)?;
            let wide = net.conv(wide, ["conv_dw", "bn2"], if block == 0 { stride } else { 1 }, relu6)?;
            if block == 0 {
                x = net.conv(wide, ["conv_pwl", "bn3"], 1, none)?;
            } else {
                net.conv_onto(x, wide, ["conv_pwl", "bn3"], none)?;
            }
        }
    }
    net.enter(String::new());
    x = net.conv(x, ["conv_head", "bn2"], 1, relu6)?;
    net.finish_with_classifier(x, "classifier")
}
