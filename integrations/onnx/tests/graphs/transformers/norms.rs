//! Spelled-out norms, and their rewrites.

use super::F16;
use crate::builder::*;

fn mean(g: &mut Builder, x: &str, axes: &[i64]) -> String {
    g.node_with("ReduceMean", &[x], [ints("axes", axes)])
}

fn centred(g: &mut Builder, x: &str, axes: &[i64]) -> String {
    let mean = mean(g, x, axes);
    g.node("Sub", &[x, &mean])
}

fn root_mean_square(g: &mut Builder, x: &str, axes: &[i64], epsilon_shape: &[usize]) -> String {
    let (squares, epsilon) = (g.with_scalar("Pow", x, 2.0), g.floats(epsilon_shape, &[0.01]));
    let mean = mean(g, &squares, axes);
    let sum = g.node("Add", &[&mean, &epsilon]);
    g.node("Sqrt", &[&sum])
}

fn layer_norm(g: &mut Builder, x: &str, axes: &[i64]) -> String {
    let deviation = centred(g, x, axes);
    let root = root_mean_square(g, &deviation, axes, &[]);
    g.node("Div", &[&deviation, &root])
}

fn affine(g: &mut Builder, x: &str, shape: &[usize]) -> String {
    let scaled = g.with_drawn("Mul", x, shape);
    g.with_drawn("Add", &scaled, shape)
}

#[test]
fn a_layer_norm_is_one_node_over_any_axes_and_with_any_parameters() {
    let cases: [(&[i64], &[usize]); 6] = [
        (&[-1], &[7]),
        (&[-1, -2], &[5, 7]),
        (&[1], &[6, 1, 1]),
        (&[0, 2], &[5, 1]),
        (&[-1], &[5, 7]),
        (&[-1], &[3, 1, 1, 1, 7]),
    ];
    for (axes, parameters) in cases {
        let mut g = Builder::new();
        let x = g.input(&[2, 6, 5, 7]);
        let normalized = layer_norm(&mut g, &x, axes);
        let y = affine(&mut g, &normalized, parameters);
        g.assert_rewritten(&[&normalized], &["LayerNormalization"]);
        g.assert_rewritten(&[&y], &["LayerNormalization"]);
    }
}

#[test]
fn the_deviation_may_be_computed_twice() {
    let mut g = Builder::new();
    let x = g.input(&[2, 6, 5]);
    let (first, second) = (centred(&mut g, &x, &[1]), centred(&mut g, &x, &[1]));
    let root = root_mean_square(&mut g, &first, &[1], &[1]);
    let y = g.node("Div", &[&second, &root]);
    g.assert_rewritten(&[&y], &["LayerNormalization"]);
}

#[test]
fn an_rms_norm_is_one_node_with_its_casts() {
    for (ty, epsilon_shape) in [(F32, &[][..]), (F32, &[1, 1, 1]), (F16, &[])] {
        let mut g = Builder::new();
        let (x, one) = (g.input(&[3, 16]), g.scalar(1.0));
        let x = g.cast_to(&x, F32);
        let root = root_mean_square(&mut g, &x, &[-1], epsilon_shape);
        let inverse = g.node("Div", &[&one, &root]);
        let y = g.node("Mul", &[&x, &inverse]);
        let y = g.cast_to(&y, ty);
        match ty {
            F32 => {
                let y = g.with_drawn("Mul", &y, &[16]);
                g.assert_rewritten(&[&y], &["RMSNormalization"]);
            }
            _ => {
                let y = g.cast_to(&y, F32);
                g.assert_rewritten(&[&y], &["RMSNormalization", "Cast"]);
            }
        }
    }
}

#[test]
fn a_mean_over_another_axis_is_no_part_of_the_norm() {
    let mut g = Builder::new();
    let x = g.input(&[6, 6]);
    let deviation = centred(&mut g, &x, &[0]);
    let root = root_mean_square(&mut g, &deviation, &[1], &[]);
    let y = g.node("Div", &[&deviation, &root]);
    g.assert_rewritten(&[&y], &["ReduceMean", "Sub", "RMSNormalization"]);
}

#[test]
fn values_with_other_readers_stay() {
    let mut g = Builder::new();
    let x = g.input(&[4, 6]);
    let root = root_mean_square(&mut g, &x, &[1], &[]);
    let y = g.node("Div", &[&x, &root]);
    g.assert_rewritten(&[&y, &root], &["Pow", "ReduceMean", "Add", "Sqrt", "Div"]);
    let scaled = g.with_drawn("Mul", &y, &[6]);
    g.assert_rewritten(&[&scaled, &y], &["RMSNormalization", "Mul"]);
}

#[test]
fn a_group_norm_is_one_node() {
    // Only the first is a true group norm. The groups cut a channel in two, or the parameters follow another axis.
    for (groups, parameters) in [(3, &[6, 1, 1][..]), (4, &[6, 1, 1]), (3, &[6])] {
        let mut g = Builder::new();
        let x = g.input(&[2, 6, 4, 6]);
        let rows = g.reshaped_to(&x, &[0, groups as i64, -1]);
        let [ones, zeros] = [1.0, 0.0].map(|number| g.floats(&[groups], &vec![number; groups]));
        let rows = g.node("InstanceNormalization", &[&rows, &ones, &zeros]);
        let y = g.reshaped_to(&rows, &[2, 6, 4, 6]);
        let y = affine(&mut g, &y, parameters);
        let y = g.node("Relu", &[&y]);
        g.assert_rewritten(&[&y], &["GroupNormalization"]);
    }
}
