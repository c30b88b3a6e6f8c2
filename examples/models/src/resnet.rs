//! ResNet-18 (He et al., 2015).

use anyhow::Result;
use kernlet::Context;
use kernlet::ops::{Activation, Padding, Pool2d};

use crate::builder::Builder;
use crate::{Checkpoint, Network};

/// Prepares timm's `resnet18`.
pub fn resnet18(cx: &Context, checkpoint: Checkpoint) -> Result<Network> {
    let (relu, none) = (Activation::relu(), Activation::none());
    let (mut net, image) = Builder::new(cx, checkpoint)?;
    let mut x = net.conv(image, ["conv1", "bn1"], 2, relu)?;
    x = net.pool(x, "maxpool", Pool2d::max([3, 3]).stride([2, 2]).padding(Padding::all(1)))?;
    for stage in 1..=4 {
        for block in 0..2 {
            net.enter(format!("layer{stage}.{block}."));
            let stride = if stage > 1 && block == 0 { 2 } else { 1 };
            let branch = net.conv(x, ["conv1", "bn1"], stride, relu)?;
            if stride == 2 {
                x = net.conv(x, ["downsample.0", "downsample.1"], 2, none)?;
            }
            net.conv_onto(x, branch, ["conv2", "bn2"], relu)?;
        }
    }
    net.enter(String::new());
    net.finish_with_classifier(x, "fc")
}
