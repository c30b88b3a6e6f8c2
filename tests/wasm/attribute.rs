//! In WebAssembly, Rust's test harness takes no filter, prints nothing and ends at the first failure.
//! So there the test programs take their `#[test]` from this crate, and runner.mjs is the harness.

use proc_macro::TokenStream;

/// Exports the function under its path, unless it has `#[ignore]`.
#[proc_macro_attribute]
pub fn test(_: TokenStream, function: TokenStream) -> TokenStream {
    let words: Vec<_> = function.clone().into_iter().map(|token| token.to_string()).collect();
    let keyword = words.iter().position(|word| word == "fn").expect("a test is a function");
    let name = &words[keyword + 1];
    let prefix = if words[..keyword].iter().any(|word| word.starts_with("[ignore")) {
        "#[allow(dead_code, unused_attributes)]".to_string()
    } else {
        format!(
            r#"const _: () = {{
                #[unsafe(export_name = concat!(module_path!(), "::{name}"))]
                extern "C" fn export() {{
                    let outcome = format!("{{:?}}", {name}());
                    assert!(!outcome.starts_with("Err"), "{{outcome}}");
                }}
            }};"#
        )
    };
    prefix.parse::<TokenStream>().expect("the prefix is Rust").into_iter().chain(function).collect()
}
