//! For depthwise convolution, pools and indirect operators.
