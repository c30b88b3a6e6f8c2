//! The pairs that stand for each known kind of cliff.

use crate::pair::Pair;

pub fn pairs() -> Vec<Pair> {
    let families = [
        ("span", spans()),
        ("dense", dense()),
        ("winograd", winograd()),
        ("sliding", sliding()),
        ("elementwise", elementwise()),
        ("copies", copies()),
        ("softmax", softmax()),
        ("pow", pow()),
    ];
    let named = |family, (name, pair)| Pair { name: format!("{family}/{name}"), ..pair };
    families
        .into_iter()
        .flat_map(|(family, pairs)| pairs.into_iter().map(move |pair| named(family, pair)))
        .collect()
}

type Named = Vec<(String, Pair)>;

/// Windows whose few taps lie far apart.
fn spans() -> Named {
    let mut pairs = Named::new();
    for (name, op) in [("depthwise", "conv g=4"), ("pool", "maxpool"), ("dense", "conv")] {
        let dilated = format!("{op} x=1x4x16384x1024 r=2 d=8192x1023");
        pairs.push((format!("dilated-{name}"), Pair::varying(&dilated, "layout=nhwc")));
        let repeated = format!("{op} x=1x4x16384x16384 xs=0,0,0,0 r=2 d=16383x16382");
        pairs.push((format!("zero-stride-{name}"), Pair::varying(&repeated, "x=1x4x2x3 d=1")));
    }
    pairs
}

fn dense() -> Named {
    let mut pairs = Named::new();
    for layout in ["nchw", "nhwc"] {
        let conv = format!("conv layout={layout}");
        let mut add = |name: &str, pair| pairs.push((format!("{name}-{layout}"), pair));
        add("one-column", Pair::varying(&format!("{conv} x=1x256x1000x1"), "x=1x256x1x1000"));
        add("batch-of-pixels", Pair::varying(&format!("{conv} x=256x256x1x1"), "x=1x256x16x16"));
        let layer = format!("{conv} x=1x64x56x56 r=3 p=1 direct=true");
        for outputs in [1, 2] {
            let pair = Pair::new(&format!("{layer} k={outputs}"), &format!("{layer} k=16"));
            add(&format!("{outputs}-of-16-outputs"), Pair { work: f64::from(outputs) / 16.0, ..pair });
        }
    }
    pairs
}

fn winograd() -> Named {
    let mut pairs = Named::new();
    for layout in ["nchw", "nhwc"] {
        for (name, settings) in [
            ("dilation-6", "x=1x256x33x33 d=6 p=6 hint=true"),
            ("one-pixel", "x=1x256x1x1 p=1"),
            ("one-row", "x=1x256x1x64 p=1"),
        ] {
            let layer = format!("conv r=3 layout={layout} {settings}");
            pairs.push((format!("{name}-{layout}"), Pair::varying(&layer, "direct=true")));
        }
    }
    pairs
}

fn sliding() -> Named {
    let mut pairs = Named::new();
    for name in ["depthwise", "maxpool", "avgpool"] {
        let op = |channels| if name == "depthwise" { format!("conv g={channels}") } else { name.into() };
        for channels in [1, 3] {
            for (window, settings) in [("3x3", "r=3 p=1"), ("2x2-stride-2", "r=2 s=2")] {
                let call = format!("{} x=1x{channels}x224x224 {settings} layout=nhwc", op(channels));
                pairs
                    .push((format!("{name}-{window}-nhwc-c{channels}"), Pair::varying(&call, "layout=nchw")));
            }
        }
        for (rows, stride) in [(1, 1), (4, 1), (4, 2)] {
            let call = |taps| format!("{} x=1x2x{rows}x4096 r=1x{taps} s=1x{stride}", op(2));
            pairs.push((format!("{name}-257-taps-h{rows}-s{stride}"), Pair::new(&call(257), &call(256))));
        }
        let call = format!("{} x=1x64x56x56 r=7 p=3", op(64));
        pairs.push((format!("{name}-7x7-nchw"), Pair::varying(&call, "layout=nhwc")));
    }
    pairs
}

fn elementwise() -> Named {
    let mut pairs = Named::new();
    for (shape, other) in [
        ("16x1024x2x5", "1x1x2x1"),
        ("16x1024x2x5", "16x1x2x1"),
        ("16x1024x2x5", "1x1024x1x5"),
        ("16x1024x2x5", "16x1024x2x1"),
        ("16384x3x3", "16384x1x3"),
        ("50000x2", "50000x1"),
    ] {
        let pair = Pair::new(&format!("add x={shape} b={other}"), &format!("add x={shape}"));
        pairs.push((format!("{shape}+{other}"), pair));
    }
    for stride in [2, -1, 3] {
        let operand = format!("x=65536 xs={stride}");
        let pair = Pair::equal(&format!("relu {operand}"), &format!("loop {operand}"));
        pairs.push((format!("stride{stride:+}"), pair));
    }
    pairs
}

/// Permuting copies, beside plain ones.
fn copies() -> Named {
    let pair = |(name, call, view): (&str, &str, &str)| {
        (name.into(), Pair::equal(&format!("copy {call} {view}"), &format!("copy {call}")))
    };
    [
        ("rgb-to-nhwc", "x=50176x3", "xs=1,50176"),
        ("rgb-to-nchw", "x=3x50176", "xs=1,3"),
        ("pitch-of-a-power-of-two", "x=256x512", "xs=1,256"),
        ("transpose-f16", "x=500x500 dtype=f16", "xs=1,500"),
        ("three-axes", "x=50x50x50", "xs=1,50,2500"),
        ("six-short-axes", "x=7x7x7x7x7x7", "xs=1,7,49,343,2401,16807"),
        ("pixel-shuffle-nchw", "x=8x60x2x60x2", "xs=14400,60,7200,1,3600"),
        ("pixel-shuffle-nhwc", "x=15x4x15x4x32", "xs=7680,4,512,1,16"),
    ]
    .map(pair)
    .into()
}

fn softmax() -> Named {
    let long_rows = "softmax x=100x1000 axis=1";
    let shapes = [("50000x2", 0), ("20000x5", 0), ("2x50000", 0), ("2500x8x5", 1)];
    let rows = ["50000x2", "33333x3", "12500x8", "10000x10", "5882x17", "2500x40"].map(|shape| (shape, 1));
    let pair = |(shape, axis)| {
        (format!("{shape}-axis-{axis}"), Pair::new(&format!("softmax x={shape} axis={axis}"), long_rows))
    };
    shapes.into_iter().chain(rows).map(pair).collect()
}

fn pow() -> Named {
    let pair = |exponent| {
        let pair = Pair::new(&format!("pow x=65536 b=1 value={exponent}"), "mul x=65536");
        (format!("scalar{exponent:+}"), pair)
    };
    [2.0, 3.0, 1.0, 0.5, -1.0, -2.0].map(pair).into()
}
