//! Turns a photo into the network's input, as timm does.

use std::fs;
use std::io::Cursor;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use image::imageops::{self, FilterType};
use image::{DynamicImage, ImageDecoder, ImageReader, RgbaImage};
use zune_jpeg::JpegDecoder;
use zune_jpeg::zune_core::options::DecoderOptions;

/// Chelsea the cat, by Stefan van der Walt (CC0).
const CAT: &[u8] = include_bytes!("../chelsea.png");

const SIDE: u32 = models::IMAGE_SHAPE[3] as u32;
/// More than a phone takes. A header that claims far more would exhaust the memory.
const MAX_MEGAPIXELS: u64 = 250;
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
    let (width, height) = decoder.dimensions();
    ensure!(
        u64::from(width) * u64::from(height) <= MAX_MEGAPIXELS * 1_000_000,
        "it has {width}x{height} pixels, and the limit is {MAX_MEGAPIXELS} million"
    );
    ensure!(!is_cut_jpeg(file), "the file is cut short");
    let orientation = decoder.orientation()?;
    let mut photo = DynamicImage::from_decoder(decoder)?;
    photo.apply_orientation(orientation);

    let (width, height) = (photo.width(), photo.height());
    let side = (width.min(height) as f32 * CROP).round() as u32;
    let centre = photo.crop_imm((width - side) / 2, (height - side) / 2, side, side).into_rgba8();
    // Transparent pixels hold any colour, so lay the photo on white.
    let mut opaque = RgbaImage::from_pixel(side, side, [255; 4].into());
    imageops::overlay(&mut opaque, &centre, 0, 0);
    let square = imageops::resize(&opaque, SIDE, SIDE, FilterType::CatmullRom);
    let plane =
        |c: usize| square.pixels().map(move |pixel| (f32::from(pixel[c]) / 255.0 - MEAN[c]) / DEVIATION[c]);
    Ok((0..3).flat_map(plane).collect())
}

/// `image` would paint the missing part grey, and the network would classify that.
fn is_cut_jpeg(file: &[u8]) -> bool {
    let strict =
        DecoderOptions::default().set_strict_mode(true).set_max_width(usize::MAX).set_max_height(usize::MAX);
    JpegDecoder::new_with_options(Cursor::new(file), strict)
        .decode()
        .is_err_and(|error| error.is_recoverable_eof())
}

#[cfg(test)]
mod tests {
    use image::codecs::jpeg::JpegEncoder;
    use image::{ImageEncoder, ImageFormat};

    use super::*;

    fn png(photo: impl Into<DynamicImage>) -> Vec<u8> {
        let mut file = Cursor::new(Vec::new());
        photo.into().write_to(&mut file, ImageFormat::Png).unwrap();
        file.into_inner()
    }

    /// The mean difference between the inputs that two files make.
    fn distance(a: &[u8], b: &[u8]) -> f32 {
        let (a, b) = (prepare(a).unwrap(), prepare(b).unwrap());
        a.iter().zip(&b).map(|(a, b)| (a - b).abs()).sum::<f32>() / a.len() as f32
    }

    #[test]
    fn bit_depth_and_an_opaque_alpha_do_not_matter() {
        let cat = image::load_from_memory(CAT).unwrap();
        assert_eq!(distance(&png(cat.to_rgba16()), CAT), 0.0);
    }

    #[test]
    fn transparent_pixels_are_white() {
        let [clear, white] = [0, 255].map(|level| png(RgbaImage::from_pixel(9, 9, [level; 4].into())));
        assert_eq!(distance(&clear, &white), 0.0);
    }

    #[test]
    fn a_jpeg_from_a_turned_camera_is_set_upright() {
        // Big-endian EXIF with one entry: orientation 6, a quarter turn clockwise.
        let exif = b"MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0";
        let mut jpeg = Vec::new();
        let mut encoder = JpegEncoder::new_with_quality(&mut jpeg, 95);
        encoder.set_exif_metadata(exif.to_vec()).unwrap();
        image::load_from_memory(CAT).unwrap().rotate270().write_with_encoder(encoder).unwrap();
        assert!(distance(&jpeg, CAT) < 0.03);
    }

    #[test]
    fn a_jpeg_may_have_a_trailer_but_not_be_cut_short() {
        let mut jpeg = Vec::new();
        image::load_from_memory(CAT).unwrap().write_with_encoder(JpegEncoder::new(&mut jpeg)).unwrap();
        // Phones append a film or a depth map.
        assert_eq!(distance(&[&jpeg, CAT].concat(), &jpeg), 0.0);
        assert_eq!(prepare(&jpeg[..jpeg.len() / 2]).unwrap_err().to_string(), "the file is cut short");
    }

    #[test]
    fn one_grey_pixel_fills_the_input() {
        let input = prepare(&png(image::GrayImage::from_pixel(1, 1, [255].into()))).unwrap();
        assert_eq!(input.len(), 3 * 224 * 224);
        assert_eq!(input.last(), Some(&((1.0 - 0.406) / 0.225)));
    }
}
