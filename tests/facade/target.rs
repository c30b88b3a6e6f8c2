use kernlet::{Context, ErrorKind, Target};

#[test]
fn names_print_and_parse() {
    for target in [Target::Scalar, Target::Avx2, Target::Avx512, Target::Neon, Target::Simd128] {
        assert_eq!(target.to_string().parse::<Target>().unwrap(), target);
    }
    assert_eq!(" AVX-512".parse::<Target>().unwrap(), Target::Avx512);
    let message = "sse9".parse::<Target>().unwrap_err().to_string();
    assert!(message.contains("sse9") && message.contains("scalar"), "{message}");
}

#[test]
fn a_missing_target_is_refused_with_the_available_ones() {
    assert_eq!(Target::available().next(), Some(Target::best()));
    let foreign = if cfg!(target_arch = "aarch64") { Target::Avx2 } else { Target::Neon };
    let error = Context::new().with_target(foreign).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Target);
    assert!(Target::available().all(|target| error.to_string().contains(&target.to_string())), "{error}");
}
