//! What ONNX's node tests leave out of the glue: strides, bad indices, extreme bounds and empty tensors.

use kernlet_onnx::{Element, ErrorKind, Outputs};

use crate::builder::{BOOL, Builder, F32, I64, float, int, ints, text};

fn outputs(graph: &Builder, names: &[&str]) -> kernlet_onnx::Result<Outputs> {
    graph.run(&graph.load(names)?)
}

#[track_caller]
fn assert_gives<T: Element + std::fmt::Debug>(graph: &Builder, name: &str, shape: &[usize], elements: &[T]) {
    let outputs = outputs(graph, &[name]).unwrap();
    assert_eq!((outputs[0].shape(), outputs[0].as_slice::<T>().unwrap()), (shape, elements));
}

#[track_caller]
fn assert_refused(graph: &Builder, name: &str, kind: ErrorKind, cause: &str) {
    let error = outputs(graph, &[name]).unwrap_err();
    assert!(error.kind() == kind && error.to_string().contains(cause), "{error:?}");
}

/// `op_type` of `x` and some lists of integers.
fn with_lists(graph: &mut Builder, op_type: &str, x: &str, lists: &[&[i64]]) -> String {
    let lists: Vec<_> = lists.iter().map(|list| graph.list(list)).collect();
    graph.node(op_type, &[x].into_iter().chain(lists.iter().map(String::as_str)).collect::<Vec<_>>())
}

fn cast(graph: &mut Builder, x: &str, to: i32) -> String {
    graph.node_with("Cast", &[x], [int("to", to.into())])
}

/// A use of each operator on `x` of shape `[n, 4, 6]`, with `n` of 5 or 0.
fn uses_of(graph: &mut Builder, x: &str, n: usize) -> Vec<String> {
    let (row, one) = (graph.integers(&[6], &[0, 1, -1, 2, -2, 3]), graph.integers(&[], &[1]));
    let (row, uneven) = (graph.node("CastLike", &[&row, x]), graph.integers(&[2, 2], &[3, 0, -3, 3]));
    let places: Vec<_> = (0..n as i64 * 24).map(|at| at * 7 % 5 % 4).collect();
    let (places, three) = (graph.integers(&[n, 4, 6], &places), graph.list(&[3]));
    let (is_less, flags) = (graph.node("Less", &[x, &row]), cast(graph, x, BOOL));
    let tuples = graph.integers(&[n, 2], &[4, 3, 0, 0, 2, 1, -1, 0, 4, 3][..2 * n]);
    let rows = graph.node("GatherND", &[x, &tuples]);
    vec![
        graph.node("Where", &[&is_less, x, &row]),
        graph.node("Where", &[&is_less, &row, x]),
        graph.node("Xor", &[&is_less, &flags]),
        graph.node("Sign", &[x]),
        graph.node("NonZero", &[&is_less]),
        graph.node("Trilu", &[x, &one]),
        graph.node_with("Concat", &[x, x], [int("axis", 1)]),
        graph.node_with("Gather", &[x, &uneven], [int("axis", 1)]),
        graph.node_with("Gather", &[x, &uneven], [int("axis", 2)]),
        graph.node_with("GatherElements", &[x, &places], [int("axis", 1)]),
        graph.node_with("ScatterElements", &[x, &places, x], [int("axis", 1)]),
        graph.node_with("ScatterND", &[x, &tuples, &rows], [text("reduction", "add")]),
        graph.node_with("CumSum", &[x, &one], [int("reverse", 1), int("exclusive", 1)]),
        graph.node_with("TopK", &[x, &three], [int("axis", 1)]),
        with_lists(graph, "Reshape", x, &[&[-1, 8]]),
        with_lists(graph, "Tile", x, &[&[2, 1, 3]]),
        with_lists(graph, "Unsqueeze", x, &[&[-1, 0, 2, 5, 4]]),
        with_lists(graph, "Slice", x, &[&[-1], &[0], &[2], &[-2]]),
    ]
}

#[test]
fn results_do_not_depend_on_strides() {
    type View = fn(&mut Builder, &str) -> String;
    let views: [(&[usize], View); 4] = [
        (&[6, 5, 4], |graph, x| graph.node_with("Transpose", &[x], [ints("perm", &[1, 2, 0])])),
        (&[5, 9, 6], |graph, x| with_lists(graph, "Slice", x, &[&[7, -1], &[0, -9], &[1, 2], &[-2, -1]])),
        (&[5, 1, 6], |graph, x| with_lists(graph, "Expand", x, &[&[4, 1]])),
        (&[4, 1], |graph, x| with_lists(graph, "Expand", x, &[&[5, 1, 6]])),
    ];
    const F16: i32 = 10;
    for ((shape, view), ty) in views.into_iter().flat_map(|view| [F32, F16, I64].map(|ty| (view, ty))) {
        let mut strided = Builder::new();
        let x = strided.input(shape);
        let x = cast(&mut strided, &x, ty);
        let x = view(&mut strided, &x);
        let (elements, mut dense) = (cast(&mut strided, &x, F32), Builder::new());
        let copy = dense.floats(&[5, 4, 6], outputs(&strided, &[&elements]).unwrap()[0].as_slice().unwrap());
        let copy = cast(&mut dense, &copy, ty);
        let [got, expected] = [(strided, x), (dense, copy)].map(|(mut graph, x)| {
            let uses: Vec<_> = uses_of(&mut graph, &x, 5).iter().map(|y| cast(&mut graph, y, F32)).collect();
            let uses: Vec<_> = uses.iter().map(|y| with_lists(&mut graph, "Reshape", y, &[&[-1]])).collect();
            outputs(&graph, &uses.iter().map(String::as_str).collect::<Vec<_>>()).unwrap()
        });
        for (index, (got, expected)) in got.iter().zip(expected.iter()).enumerate() {
            assert_eq!(
                got.as_slice::<f32>().unwrap(),
                expected.as_slice::<f32>().unwrap(),
                "use {index} of {shape:?}"
            );
        }
    }
}

#[test]
fn empty_tensors_stay_empty() {
    let mut graph = Builder::new();
    let x = graph.input(&[0, 4, 6]);
    for y in uses_of(&mut graph, &x, 0) {
        assert!(outputs(&graph, &[&y]).unwrap()[0].shape().contains(&0));
    }
}

#[test]
fn slices_take_extreme_bounds_and_steps() {
    const MIN: i64 = i64::MIN;
    const MAX: i64 = i64::MAX;
    let cases: [(_, &[i64]); 8] = [
        ([MAX, MIN, -1], &[4, 3, 2, 1, 0]),
        ([MIN, MAX, 2], &[0, 2, 4]),
        ([-2, MIN, -3], &[3, 0]),
        ([1, MAX, MAX], &[1]),
        ([MAX, MIN, MIN], &[4]),
        ([1, 3, -1], &[]),
        ([3, 1, 1], &[]),
        ([5, MAX, 1], &[]),
    ];
    for ([start, end, step], expected) in cases {
        let mut graph = Builder::new();
        let [full, empty] = [&[0, 1, 2, 3, 4][..], &[]].map(|x| {
            let x = graph.list(x);
            with_lists(&mut graph, "Slice", &x, &[&[start], &[end], &[0], &[step]])
        });
        assert_gives(&graph, &full, &[expected.len()], expected);
        assert_gives::<i64>(&graph, &empty, &[0], &[]);
    }
}

#[test]
fn gathers_take_any_spacing() {
    for indices in [&[2][..], &[0, 2, 4], &[-1, 3, 2], &[1, 1], &[0, 1, 3], &[-2, -1, 0], &[]] {
        let mut graph = Builder::new();
        let x = graph.integers(&[5, 2], &[0, 1, 10, 11, 20, 21, 30, 31, 40, 41]);
        let y = with_lists(&mut graph, "Gather", &x, &[indices]);
        let expected: Vec<_> =
            indices.iter().flat_map(|index| [0, 1].map(|column| index.rem_euclid(5) * 10 + column)).collect();
        assert_gives(&graph, &y, &[indices.len(), 2], &expected);
    }
}

#[test]
fn an_index_out_of_range_is_named() {
    for index in [3, -4, 1 << 32, i64::MAX, i64::MIN] {
        let mut graph = Builder::new();
        let (x, updates) = (graph.input(&[3]), graph.weights(&[3]));
        let [list, tuples] = [&[3][..], &[3, 1]].map(|shape| graph.integers(shape, &[1, 2, index]));
        for y in [
            graph.node("Gather", &[&x, &list]),
            graph.node("GatherElements", &[&x, &list]),
            graph.node("GatherND", &[&x, &tuples]),
            graph.node("ScatterElements", &[&x, &list, &updates]),
            graph.node("ScatterND", &[&x, &tuples, &updates]),
        ] {
            assert_refused(
                &graph,
                &y,
                ErrorKind::Invalid,
                &format!("index {index} is outside an axis of length 3"),
            );
        }
    }
}

#[test]
fn sizes_that_overflow_are_refused() {
    let mut graph = Builder::new();
    let x = graph.input(&[2, 3]);
    let huge = with_lists(&mut graph, "Expand", &x, &[&[1 << 57, 1, 1]]);
    let [low, high, one] = [i64::MIN, i64::MAX, 1].map(|number| graph.integers(&[], &[number]));
    for y in [
        with_lists(&mut graph, "Tile", &x, &[&[1, 1 << 59]]),
        with_lists(&mut graph, "Expand", &x, &[&[1 << 59, 1, 1]]),
        with_lists(&mut graph, "Reshape", &x, &[&[1 << 40, -1, 1 << 40]]),
        graph.node_with("Concat", &[&*huge; 200], [int("axis", 0)]),
        graph.node("Range", &[&low, &high, &one]),
    ] {
        assert_refused(&graph, &y, ErrorKind::Limit, "limit");
    }
}

#[test]
fn work_in_place_leaves_other_readers_alone() {
    let mut graph = Builder::new();
    let (x, zero, nine) = (graph.input(&[4]), graph.scalar(0.0), graph.floats(&[1], &[9.0]));
    let (head, first) = (with_lists(&mut graph, "Slice", &x, &[&[0], &[2]]), graph.list(&[0]));
    let scattered = graph.node("ScatterElements", &[&head, &first, &nine]);
    let never = graph.node("IsNaN", &[&x]);
    let zeros = graph.node("Where", &[&never, &x, &zero]);
    let y = graph.node_with("Concat", &[&scattered, &zeros, &x], [int("axis", 0)]);
    let x = graph.inputs[0].1.as_slice();
    assert_gives(&graph, &y, &[10], &[&[9.0, x[1]], &[0.0; 4][..], x].concat());
}

#[test]
fn narrow_integers_wrap_and_unsigned_ones_compare_as_such() {
    const I8: i32 = 3;
    const U64: i32 = 13;
    let mut graph = Builder::new();
    let (x, axis) = (graph.list(&[200, 100, -1]), graph.integers(&[], &[0]));
    let (bytes, unsigned, zero) =
        (cast(&mut graph, &x, I8), cast(&mut graph, &x, U64), cast(&mut graph, &axis, U64));
    let (products, is_positive) =
        (graph.node("CumProd", &[&bytes, &axis]), graph.node("Greater", &[&unsigned, &zero]));
    assert_gives(&graph, &bytes, &[3], &[-56i8, 100, -1]);
    assert_gives(&graph, &products, &[3], &[-56i8, 32, -32]);
    assert_gives(&graph, &is_positive, &[3], &[true; 3]);
}

#[test]
fn top_k_puts_nan_first_and_keeps_the_order_of_ties() {
    let mut graph = Builder::new();
    let x = graph.floats(&[6], &[-0.0, f32::INFINITY, 0.0, -f32::NAN, -2.0, -1.0]);
    with_lists(&mut graph, "TopK", &x, &[&[5]]);
    graph.graph.node[0].output.push("indices".into());
    assert_gives(&graph, "indices", &[5], &[3i64, 1, 0, 2, 5]);
}

#[test]
fn random_numbers_have_their_distribution_and_repeat_only_with_a_seed() {
    for (op_type, settings, mean, variance) in [
        ("RandomNormalLike", vec![float("mean", 2.0), float("scale", 0.5)], 2.0, 0.25),
        ("RandomUniformLike", vec![float("low", -1.0), float("high", 2.0)], 0.5, 0.75),
        ("Bernoulli", vec![], 0.25, 0.1875),
    ] {
        let mut graph = Builder::new();
        let x = graph.floats(&[20_000], &[0.25; 20_000]);
        let fresh = graph.node_with(op_type, &[&x], settings.clone());
        let seeded = graph.node_with(op_type, &[&x], [settings, vec![float("seed", 3.0)]].concat());
        let model = graph.load(&[&fresh, &seeded]).unwrap();
        let runs = [(); 2].map(|()| graph.run(&model).unwrap());
        let [fresh, seeded] =
            [0, 1].map(|index| runs.each_ref().map(|run| run[index].as_slice::<f32>().unwrap()));
        assert!(fresh[0] != fresh[1] && seeded[0] == seeded[1]);
        let moment = |power| seeded[0].iter().map(|x| (x - mean).powi(power)).sum::<f32>() / 20_000.0;
        assert!(moment(1).abs() < 0.03 && (moment(2) / variance - 1.0).abs() < 0.05, "{op_type}");
    }
}

#[test]
fn a_reshape_needs_no_shape_for_the_axes_that_it_keeps() {
    let spelled_out = ["Shape", "Gather", "Unsqueeze", "Shape", "Concat", "Reshape"];
    for (axis, is_own, operators) in
        [(0, true, &["Reshape"][..]), (2, true, &spelled_out), (0, false, &spelled_out)]
    {
        let mut graph = Builder::new();
        let (x, other, axis) = (graph.input(&[2, 3, 8]), graph.input(&[4]), graph.integers(&[], &[axis]));
        let shape = graph.node("Shape", &[if is_own { &x } else { &other }]);
        let first = graph.node("Gather", &[&shape, &axis]);
        let first = with_lists(&mut graph, "Unsqueeze", &first, &[&[0]]);
        let (second, rest) =
            (graph.node_with("Shape", &[&x], [int("start", 1), int("end", 2)]), graph.list(&[-1, 2]));
        let lengths = graph.node_with("Concat", &[&first, &second, &rest], [int("axis", 0)]);
        let y = graph.node("Reshape", &[&x, &lengths]);
        graph.assert_rewritten(&[&y], operators);
    }
}
