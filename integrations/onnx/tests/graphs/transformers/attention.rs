//! Spelled-out attention, and its rewrite.

use crate::builder::*;

const QUERIES: usize = 19;
const KEYS: usize = 21;

/// Attention with this `batch` of axes, in which `steps` come between the first product and the softmax.
fn attention(batch: &[usize], steps: impl FnOnce(&mut Builder, &str) -> String) -> (Builder, String) {
    with_weights(batch, |g, scores| {
        let scores = steps(g, scores);
        g.node("Softmax", &[&scores])
    })
}

fn with_weights(batch: &[usize], weigh: impl FnOnce(&mut Builder, &str) -> String) -> (Builder, String) {
    let mut g = Builder::new();
    let [queries, keys, values] =
        [[QUERIES, 8], [8, KEYS], [KEYS, 5]].map(|last| g.input(&[batch, &last].concat()));
    let queries = g.with_scalar("Mul", &queries, 0.25);
    let scores = g.node("MatMul", &[&queries, &keys]);
    let weights = weigh(&mut g, &scores);
    let y = g.node("MatMul", &[&weights, &values]);
    (g, y)
}

/// A causal mask, in which the first query sees nothing.
fn seen(g: &mut Builder) -> String {
    let seen: Vec<_> = (0..QUERIES * KEYS).map(|index| i64::from(index % KEYS < index / KEYS)).collect();
    let seen = g.integers(&[QUERIES, KEYS], &seen);
    g.cast_to(&seen, BOOL)
}

#[test]
fn attention_of_any_rank_is_one_node() {
    for batch in [&[][..], &[3], &[2, 3], &[2, 1, 3], &[0, 2]] {
        let (g, y) = attention(batch, |g, scores| g.with_scalar("Div", scores, 1.5));
        g.assert_rewritten(&[&y], &["Attention"]);
    }
}

#[test]
fn masks_and_scales_may_broadcast_in_any_way() {
    for shape in
        [&[KEYS][..], &[QUERIES, 1], &[2, 1, 1, KEYS], &[3, QUERIES, KEYS], &[2, 1, 1, 1, 1], &[1; 5]]
    {
        for ops in [["Add", "Add"], ["Mul", "Add"], ["Add", "Mul"]] {
            let (g, y) = attention(&[2, 3], |g, scores| {
                ops.iter().fold(scores.into(), |scores: String, op| g.with_drawn(op, &scores, shape))
            });
            g.assert_rewritten(&[&y], &["Attention"]);
        }
    }
}

#[test]
fn a_query_that_sees_nothing_keeps_its_result() {
    for hidden in [f32::MIN, -1e4] {
        let (g, y) = attention(&[2], |g, scores| {
            let (seen, hidden) = (seen(g), g.scalar(hidden));
            g.node("Where", &[&seen, scores, &hidden])
        });
        g.assert_rewritten(&[&y], &["Attention"]);
    }
    for hidden in [f32::MIN, f32::NEG_INFINITY] {
        let (g, y) = with_weights(&[2], |g, scores| {
            let (seen, zero, hidden) = (seen(g), g.scalar(0.0), g.scalar(hidden));
            let mask = g.node("Where", &[&seen, &zero, &hidden]);
            let scores = g.node("Add", &[&mask, scores]);
            let weights = g.node("Softmax", &[&scores]);
            let is_nan = g.node("IsNaN", &[&weights]);
            g.node("Where", &[&is_nan, &zero, &weights])
        });
        g.assert_rewritten(&[&y], &["Attention"]);
    }
}

#[test]
fn a_mask_may_come_between_reshapes_and_the_softmax_between_casts() {
    let (g, y) = with_weights(&[4, 3], |g, scores| {
        let windows = g.reshaped_to(scores, &[-1, 2, 3, QUERIES as i64, KEYS as i64]);
        let windows = g.with_drawn("Add", &windows, &[2, 1, QUERIES, KEYS]);
        let scores = g.reshaped_to(&windows, &[-1, 3, QUERIES as i64, KEYS as i64]);
        let scores = g.cast_to(&scores, F32);
        let weights = g.node("Softmax", &[&scores]);
        g.cast_to(&weights, F32)
    });
    g.assert_rewritten(&[&y], &["Attention"]);
}

#[test]
fn the_scale_may_be_computed_from_the_width() {
    let mut g = Builder::new();
    let (x, last) = (g.input(&[2, 12, 8]), g.list(&[-1]));
    let shape = g.node("Shape", &[&x]);
    let width = g.node("Gather", &[&shape, &last]);
    let width = g.cast_to(&width, F32);
    let root = g.node("Sqrt", &[&width]);
    let (queries, keys) =
        (g.node("Div", &[&x, &root]), g.node_with("Transpose", &[&x], [ints("perm", &[0, 2, 1])]));
    let scores = g.node("MatMul", &[&queries, &keys]);
    let weights = g.node("Softmax", &[&scores]);
    let y = g.node("MatMul", &[&weights, &x]);
    g.assert_rewritten(&[&y], &["Shape", "Gather", "Cast", "Sqrt", "Transpose", "Attention"]);
}

#[test]
fn a_softmax_along_the_queries_keeps_its_meaning() {
    let (g, y) = with_weights(&[2], |g, scores| g.node_with("Softmax", &[scores], [int("axis", 1)]));
    g.assert_rewritten(&[&y], &["Attention"]);
}

#[test]
fn weights_that_are_an_output_stay() {
    let mut weights = String::new();
    let (g, y) = with_weights(&[2], |g, scores| {
        weights = g.node("Softmax", &[scores]);
        weights.clone()
    });
    g.assert_rewritten(&[&y, &weights], &["Mul", "MatMul", "Softmax", "MatMul"]);
}

#[test]
fn a_mask_that_is_causal_or_nearly_so_keeps_its_meaning() {
    let (queries, keys) = (70, 75);
    let is_causal = |query, key| key <= query + keys - queries;
    let masks: [&dyn Fn(usize, usize) -> bool; 4] = [
        &is_causal,
        &|query, key| is_causal(query, key) && key != 2,
        &|query, key| is_causal(query, key) && query != 9,
        &|query, key| is_causal(query, key) || (query, key) == (68, 74),
    ];
    for is_seen in masks {
        let mut g = Builder::new();
        let [q, k, v] = [[2, queries, 2], [2, 2, keys], [2, keys, 3]].map(|shape| g.input(&shape));
        let addend = |index| if is_seen(index / keys, index % keys) { 0.0 } else { f32::MIN };
        let mask = g.floats(&[queries, keys], &(0..queries * keys).map(addend).collect::<Vec<_>>());
        let scores = g.node("MatMul", &[&q, &k]);
        let scores = g.node("Add", &[&scores, &mask]);
        let weights = g.node("Softmax", &[&scores]);
        let y = g.node("MatMul", &[&weights, &v]);
        g.assert_rewritten(&[&y], &["Attention"]);
    }
}
