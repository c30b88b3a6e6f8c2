//! For reductions and softmax.
