//! Each failure is one line that names its cause. A server on the loopback stands in for Hugging Face.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::Path;
use std::process::Command;
use std::{fs, thread};

use image::RgbImage;
use image::codecs::jpeg::JpegEncoder;

const REPOSITORY: &str = "timm/resnet18.a1_in1k";

/// The URL of a server that answers one request with `response`, and hangs up.
fn serve(response: &'static str) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        BufReader::new(&stream).lines().map(Result::unwrap).find(String::is_empty);
        stream.write_all(response.as_bytes()).unwrap();
    });
    url
}

#[track_caller]
fn assert_fails(folder: &Path, response: &'static str, arguments: &[&str], cause: &str) {
    let output = Command::new(env!("CARGO_BIN_EXE_classify"))
        .current_dir(folder)
        .env("NO_PROXY", "127.0.0.1")
        .args(["--cache", ".", "--endpoint", &serve(response)])
        .args(arguments)
        .output()
        .unwrap();
    let message = String::from_utf8_lossy(&output.stderr);
    assert_eq!((output.status.code(), output.stdout.len()), (Some(1), 0), "{message}");
    assert!(message.lines().count() == 1 && message.contains(cause), "{message}");
}

#[test]
fn a_bad_file_or_setting_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let cat = include_bytes!("../chelsea.png");
    for (name, content) in [("cut.png", &cat[..9000]), ("text", b"text"), ("other", b"\x02\0\0\0\0\0\0\0{}")]
    {
        fs::write(folder.path().join(name), content).unwrap();
    }
    let foreign_target = if cfg!(target_arch = "aarch64") { "avx2" } else { "neon" };
    for (arguments, cause) in [
        (&["absent.png"][..], "cannot read absent.png"),
        (&["cut.png"], "cannot read cut.png as PNG or JPEG"),
        (&["text"], "cannot read text as PNG or JPEG"),
        (&["--weights", "absent"], "cannot use the weights in absent"),
        (&["--weights", "text"], "damaged, or no safetensors file"),
        (&["--weights", "other"], "no f32 tensor is called `conv1.weight`"),
        (&["--target", foreign_target], "scalar"),
        (&["--threads", "0"], "thread"),
    ] {
        assert_fails(folder.path(), "", arguments, cause);
    }
}

#[test]
fn a_photo_that_claims_an_absurd_size_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let mut png = include_bytes!("../chelsea.png").to_vec();
    // The header: width, height, 8-bit RGB, and its checksum.
    let side = 100_000u32.to_be_bytes();
    png.splice(16..33, [&side[..], &side, &[8, 2, 0, 0, 0], &0x2730_9c9f_u32.to_be_bytes()].concat());

    let mut jpeg = Vec::new();
    RgbImage::new(8, 8).write_with_encoder(JpegEncoder::new(&mut jpeg)).unwrap();
    let frame = jpeg.windows(2).position(|marker| marker == [0xff, 0xc0]).unwrap();
    jpeg[frame + 5..frame + 9].fill(0xff);

    for (content, cause) in [(png, "it has 100000x100000 pixels"), (jpeg, "it has 65535x65535 pixels")] {
        fs::write(folder.path().join("photo"), content).unwrap();
        assert_fails(folder.path(), "", &["photo"], cause);
    }
}

#[test]
fn a_failed_download_leaves_nothing_in_the_cache() {
    let folder = tempfile::tempdir().unwrap();
    for response in [
        "",
        "HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n",
        "HTTP/1.1 200 OK\r\nContent-Length: 1000\r\n\r\ncut short",
    ] {
        assert_fails(folder.path(), response, &[], "cannot download http://127.0.0.1");
        assert_eq!(fs::read_dir(folder.path().join(REPOSITORY)).unwrap().count(), 0);
    }
}

#[test]
fn a_damaged_download_is_named_with_its_remedy() {
    let folder = tempfile::tempdir().unwrap();
    let login_page = "HTTP/1.1 200 OK\r\nContent-Length: 13\r\n\r\n<html></html>";
    assert_fails(folder.path(), login_page, &[], "model.safetensors (delete the file to download it again)");
}
