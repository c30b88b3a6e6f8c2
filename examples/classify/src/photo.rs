//! Turns a photo into the network's input, as timm does.

use std::fs;
use std::io::Cursor;
use std::path::Path;

use anyhow::{Context, Result};
use image::imageops::{self, FilterType};
use image::{DynamicImage, ImageDecoder, ImageReader};

/// Chelsea the cat, by Stefan van der Walt (CC0).
const CAT: &[u8] = include_bytes!("../chelsea.png");

const SIDE: u32 = models::IMAGE_SHAPE[3] as u32;
/// The share of the shorter side that the central crop keeps.
const CROP: f32 = 0.95;
const MEAN: [f32; 3] = [0.485, 0.456, 0.406];
const DEVIATION: [f32; 3] = [0.229, 0.224, 0.225];

/// The normalised NCHW pixels of a file, or else of the cat.
pub fn load(path: Option<&Path>) -> Result<Vec<f32>> {
    let Some(path) = path else { return prepare(CAT) };
    (fs::read(path).map_err(Into::into))
        .and_then(|bytes| prepare(&bytes))
        .with_context(|| format!("cannot read {} as PNG or JPEG", path.display()))
}

fn prepare(file: &[u8]) -> Result<Vec<f32>> {
    let mut decoder = ImageReader::new(Cursor::new(file)).with_guessed_format()?.into_decoder()?;
    let orientation = decoder.orientation()?;
    let mut photo = DynamicImage::from_decoder(decoder)?;
    photo.apply_orientation(orientation);

    let (width, height) = (photo.width(), photo.height());
    let side = (width.min(height) as f32 * CROP).round() as u32;
    let centre = photo.crop_imm((width - side) / 2, (height - side) / 2, side, side).into_rgb8();
    let square = imageops::resize(&centre, SIDE, SIDE, FilterType::CatmullRom);
    let plane =
        |c: usize| square.pixels().map(move |pixel| (f32::from(pixel[c]) / 255.0 - MEAN[c]) / DEVIATION[c]);
    Ok((0..3).flat_map(plane).collect())
}
