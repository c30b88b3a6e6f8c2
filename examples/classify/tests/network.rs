//! Where `classify` connects to. Servers on the loopback stand in for Hugging Face and a proxy.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, ErrorKind, Read, Write};
use std::net::TcpListener;
use std::path::Path;
use std::process::Command;
use std::thread;

use serde_json::{Map, json};

const PROXY_VARIABLES: [&str; 4] = ["ALL_PROXY", "HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY"];

/// Runs `classify` in `folder`, requires that it never connects to its endpoint, and returns
/// its standard output and standard error.
fn run_without_endpoint(folder: &Path, arguments: &[&str], proxy: Option<(&str, &str)>) -> [String; 2] {
    let endpoint = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_classify"));
    for name in PROXY_VARIABLES {
        command.env_remove(name).env_remove(name.to_lowercase());
    }
    let url = format!("http://{}", endpoint.local_addr().unwrap());
    command.current_dir(folder).envs(proxy).args(["--cache", ".", "--endpoint", &url]).args(arguments);
    let output = command.output().unwrap();
    endpoint.set_nonblocking(true).unwrap();
    assert!(endpoint.accept().is_err_and(|error| error.kind() == ErrorKind::WouldBlock), "it connected");
    [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap())
}

/// The address of a SOCKS5 proxy that answers one request itself, with the body `proxied`.
fn serve_socks() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        let (mut greeting, mut request) = ([0; 2], [0; 10]);
        stream.read_exact(&mut greeting).unwrap();
        stream.read_exact(&mut vec![0; greeting[1].into()]).unwrap();
        // No authentication is needed.
        stream.write_all(&[5, 0]).unwrap();
        stream.read_exact(&mut request).unwrap();
        assert_eq!(request[..8], [5, 1, 0, 1, 127, 0, 0, 1], "a connection to the endpoint");
        stream.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).unwrap();
        BufReader::new(&stream).lines().map(Result::unwrap).find(String::is_empty);
        stream.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 7\r\n\r\nproxied").unwrap();
    });
    address
}

/// Writes a checkpoint of ResNet-18 in which every number is 0.
fn write_zero_weights(path: &Path) {
    let (mut header, mut end) = (Map::new(), 0);
    let mut tensor = |name: String, shape: &[usize]| {
        let start = end;
        end += 4 * shape.iter().product::<usize>();
        header.insert(name, json!({"dtype": "F32", "shape": shape, "data_offsets": [start, end]}));
    };
    tensor("fc.weight".into(), &[1000, 512]);
    tensor("fc.bias".into(), &[1000]);
    let mut layer = |prefix: &str, [conv, norm]: [&str; 2], outputs, inputs, window| {
        tensor(format!("{prefix}{conv}.weight"), &[outputs, inputs, window, window]);
        for part in ["weight", "bias", "running_mean", "running_var"] {
            tensor(format!("{prefix}{norm}.{part}"), &[outputs]);
        }
    };
    layer("", ["conv1", "bn1"], 64, 3, 7);
    let mut inputs = 64;
    for block in 0..8 {
        let (prefix, outputs) = (format!("layer{}.{}.", block / 2 + 1, block % 2), 64 << (block / 2));
        layer(&prefix, ["conv1", "bn1"], outputs, inputs, 3);
        layer(&prefix, ["conv2", "bn2"], outputs, outputs, 3);
        if inputs != outputs {
            layer(&prefix, ["downsample.0", "downsample.1"], outputs, inputs, 1);
        }
        inputs = outputs;
    }
    let header = serde_json::to_vec(&header).unwrap();
    let mut file = File::create(path).unwrap();
    file.write_all(&[&(header.len() as u64).to_le_bytes()[..], &header].concat()).unwrap();
    file.set_len((8 + header.len() + end) as u64).unwrap();
}

#[test]
fn a_socks_proxy_carries_the_download() {
    for (variable, scheme) in [("ALL_PROXY", "socks5"), ("https_proxy", "socks5h")] {
        let folder = tempfile::tempdir().unwrap();
        let proxy = format!("{scheme}://{}", serve_socks());
        let [_, errors] = run_without_endpoint(folder.path(), &[], Some((variable, &proxy)));
        let download = fs::read_to_string(folder.path().join("timm/resnet18.a1_in1k/model.safetensors"));
        assert_eq!(download.ok().as_deref(), Some("proxied"), "{errors}");
    }
}

#[test]
fn given_weights_need_no_network_and_take_names_from_the_cache() {
    let folder = tempfile::tempdir().unwrap();
    write_zero_weights(&folder.path().join("zeros"));
    let [ranking, notes] = run_without_endpoint(folder.path(), &["--weights", "zeros"], None);
    assert!(ranking.starts_with("  0.1%  class (0)\n"), "{ranking}{notes}");
    assert!(notes.lines().count() == 1 && notes.contains("without names"), "{notes}");

    let repository = folder.path().join("microsoft/resnet-50");
    fs::create_dir_all(&repository).unwrap();
    fs::write(repository.join("config.json"), r#"{"id2label": {"0": "first"}}"#).unwrap();
    let [ranking, notes] = run_without_endpoint(folder.path(), &["--weights", "zeros"], None);
    assert!(ranking.starts_with("  0.1%  first (0)\n") && notes.is_empty(), "{ranking}{notes}");
}
