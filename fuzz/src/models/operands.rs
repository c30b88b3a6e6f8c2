//! Drawing a node's operands and attributes. Most fit its first operand, and a few are anything at all.

use super::Tensor;
use crate::builder::{BOOL, F32, I64, attribute, float, int, ints, text};
use crate::choices::Choices;
use crate::proto::{AttributeProto, TensorProto};

/// The type and shape of an operand, and its numbers, which repeat until they fill it.
pub struct Operand(pub Tensor, pub Vec<f64>);

impl Operand {
    pub fn list(integers: &[i64]) -> Self {
        Self(Tensor { ty: I64, shape: vec![integers.len()] }, integers.iter().map(|&n| n as f64).collect())
    }

    pub fn to_proto(&self) -> TensorProto {
        let Self(Tensor { ty, shape }, numbers) = self;
        let numbers = numbers.iter().copied().cycle().take(shape.iter().product());
        let dims = shape.iter().map(|&len| len as i64).collect();
        let mut tensor = TensorProto { dims, data_type: *ty, ..Default::default() };
        match ty {
            1 => tensor.float_data = numbers.map(|n| n as f32).collect(),
            11 => tensor.double_data = numbers.collect(),
            7 => tensor.int64_data = numbers.map(|n| n as i64).collect(),
            13 => tensor.uint64_data = numbers.map(|n| n as i64 as u64).collect(),
            10 => {
                tensor.int32_data =
                    numbers.map(|n| kernlet::half::f16::from_f64(n).to_bits().into()).collect()
            }
            16 => {
                tensor.int32_data =
                    numbers.map(|n| kernlet::half::bf16::from_f64(n).to_bits().into()).collect()
            }
            _ => tensor.int32_data = numbers.map(|n| n as i32).collect(),
        }
        tensor
    }
}

impl Choices<'_> {
    /// Mostly within `low..=high`, and otherwise at an edge.
    fn integer(&mut self, low: i64, high: i64) -> i64 {
        match self.rarely() {
            true => {
                self.pick(&[0, -1, 7, 300, 1 << 20, 1 << 31, 1 << 40, 1 << 62, i64::MAX, i64::MIN, -1 << 31])
            }
            false => low + i64::from(self.byte()) % (high - low + 1).max(1),
        }
    }

    fn integers(&mut self, count: usize, low: i64, high: i64) -> Vec<i64> {
        let count = if self.rarely() { usize::from(self.byte() % 10) } else { count };
        (0..count).map(|_| self.integer(low, high)).collect()
    }

    fn real(&mut self) -> f64 {
        if self.rarely() { self.number().into() } else { f64::from(self.byte()) / 64.0 - 1.49 }
    }

    fn element_type(&mut self) -> i32 {
        self.pick(&[F32, F32, F32, F32, F32, F32, F32, F32, F32, 10, 10, 16, 11, I64, I64, 6, 2, 3, 13, BOOL])
    }

    fn length(&mut self) -> usize {
        if self.rarely() {
            self.pick(&[0, 0, 33, 70])
        } else {
            self.pick(&[1, 1, 2, 2, 3, 4, 4, 5, 6, 8, 17])
        }
    }

    pub fn any_operand(&mut self) -> Operand {
        let shape = match self.pick(&[4, 4, 4, 4, 3, 3, 3, 2, 2, 1, 0, 5, 7]) {
            7 => (0..self.pick(&[6, 7, 8])).map(|_| self.pick(&[1, 2])).collect(),
            rank => (0..rank).map(|_| self.length()).collect(),
        };
        let ty = self.element_type();
        self.filled(ty, shape)
    }

    fn filled(&mut self, ty: i32, shape: Vec<usize>) -> Operand {
        Operand(Tensor { ty, shape }, (0..7).map(|_| self.real()).collect())
    }

    fn filled_within(&mut self, shape: Vec<usize>, low: i64, high: i64) -> Operand {
        Operand(Tensor { ty: I64, shape }, (0..3).map(|_| self.integer(low, high) as f64).collect())
    }

    fn broadcastable(&mut self, shape: &[usize]) -> Vec<usize> {
        let start = if self.flag() { 0 } else { usize::from(self.byte()) % (shape.len() + 1) };
        let keeps_all = self.flag();
        let mut shape: Vec<_> =
            shape[start..].iter().map(|&len| if keeps_all || self.flag() { len } else { 1 }).collect();
        if self.rarely() {
            shape.insert(0, self.length());
        }
        shape
    }

    /// An operand that plays this `role` beside `x`.
    pub fn operand(&mut self, role: &str, x: &Tensor) -> Operand {
        let (rank, signed) = (x.shape.len(), x.shape.len() as i64);
        let [channels, last] = [x.shape.get(1), x.shape.last()].map(|len| len.copied().unwrap_or(1));
        let spatial = rank.saturating_sub(2);
        let shape = match role {
            "axes" => {
                let count = self.pick(&[1, 1, 2, 0]);
                return Operand::list(&self.integers(count, -signed, signed - 1));
            }
            "axis" => return Operand::list(&self.integers(1, -signed, signed - 1)),
            "one" => return Operand::list(&self.integers(1, -3, 4)),
            "integers" => return Operand::list(&self.integers(rank, -3, 4)),
            "margins" => {
                return Operand::list(
                    &(0..2 * rank).map(|axis| self.margin(axis % rank)).collect::<Vec<_>>(),
                );
            }
            "halves" => return Operand::list(&[1, x.shape.first().map_or(0, |&len| len as i64 - 1)]),
            "lengths" => {
                let length =
                    |&len: &usize| if len == 1 || self.rarely() { self.integer(1, 3) } else { len as i64 };
                return Operand::list(&x.shape.iter().map(length).collect::<Vec<_>>());
            }
            "regrouped" => {
                let kept = usize::from(self.byte()) % (rank + 1);
                let mut lengths = [vec![0; kept], self.integers(1, 1, 2)].concat();
                lengths.insert(if self.flag() { kept } else { lengths.len() }, -1);
                return Operand::list(&lengths);
            }
            "scales" => {
                let scale = |axis| match self.rarely() {
                    true => self.number().into(),
                    false if axis < 2 => 1.0,
                    false => self.pick(&[2.0, 2.0, 2.0, 1.0, 0.5, 1.7]),
                };
                return Operand(Tensor { ty: F32, shape: vec![rank] }, (0..rank).map(scale).collect());
            }
            "integer" => return self.filled_within(Vec::new(), -2, 3),
            "counts" => return self.filled_within(vec![channels], 0, 2),
            "places" => return self.filled_within(x.shape.clone(), -1, 0),
            "indices" => {
                let shape = (0..self.pick(&[rank, 0, 1, 2])).map(|_| self.pick(&[1, 1, 2, 0])).collect();
                return self.filled_within(shape, -1, 1);
            }
            "mask" => {
                let shape = self.broadcastable(&x.shape);
                return Operand(Tensor { ty: BOOL, shape }, vec![1.0, 0.0, 1.0]);
            }
            "scalar" => Vec::new(),
            "same" => x.shape.clone(),
            "like" => self.broadcastable(&x.shape),
            "angles" => {
                vec![x.shape.first().copied().unwrap_or(1), x.shape.get(2).copied().unwrap_or(1), last / 2]
            }
            "table" => vec![3, last / 2],
            "row" => vec![last],
            "channels" => vec![channels],
            "planes" => self.broadcastable(&[vec![1, channels], vec![1; spatial]].concat()),
            "matrix" => vec![last, self.length()],
            "filters" => [
                vec![channels, self.pick(&[channels, channels, 1])],
                vec![self.pick(&[1, 1, 2, 3, 3]); spatial],
            ]
            .concat(),
            "gates4" | "gates3" | "state4" | "state3" | "bias8" | "bias6" => {
                let (name, gates) = role.split_at(role.len() - 1);
                let start = [self.pick(&[1, 1, 1, 1, 2]), 2 * gates.parse::<usize>().unwrap()].into_iter();
                start
                    .chain(
                        [("gates", last), ("state", 2)]
                            .into_iter()
                            .find(|pair| pair.0 == name)
                            .map(|pair| pair.1),
                    )
                    .collect()
            }
            _ => panic!("there is no role {role}"),
        };
        self.filled(x.ty, shape)
    }

    fn margin(&mut self, axis: usize) -> i64 {
        let (low, high) = if axis < 2 { (0, 0) } else { (self.pick(&[0, 0, -1]), 2) };
        self.integer(low, high)
    }

    /// The attribute `name` of a node whose first operand is `x`.
    pub fn attribute(&mut self, name: &str, x: &Tensor) -> AttributeProto {
        let (rank, signed, spatial) = (x.shape.len(), x.shape.len() as i64, x.shape.len().saturating_sub(2));
        let mut among =
            |options: &'static str| text(name, self.pick(&options.split(' ').collect::<Vec<_>>()));
        match name {
            "approximate" => among("none tanh"),
            "auto_pad" => among("SAME_UPPER SAME_LOWER VALID NOTSET"),
            "coordinate_transformation_mode" => {
                among("asymmetric half_pixel align_corners pytorch_half_pixel half_pixel_symmetric")
            }
            "direction" => among("forward reverse bidirectional"),
            "equation" => {
                among("...ij,...kj->...ik ij,jk ii->i ...i-> abc,abc->ca a...,a... ab->ba , ->a ...ii")
            }
            "keep_aspect_ratio_policy" => among("stretch not_larger not_smaller"),
            "mode" => among("nearest linear cubic constant reflect edge wrap"),
            "nearest_mode" => among("floor ceil round_prefer_floor round_prefer_ceil"),
            "reduction" => among("none add mul max min"),
            "alpha" | "beta" | "clip" | "cubic_coeff_a" | "epsilon" | "scale" | "seed" | "softcap" => {
                float(name, self.real() as f32)
            }
            "axis" | "start" | "end" | "k" => int(name, self.integer(-signed, signed - 1)),
            "axes" => ints(name, &self.integers(1, -signed, signed - 1)),
            "blocksize" | "p" | "num_groups" | "num_heads" | "q_num_heads" | "kv_num_heads" => {
                int(name, self.integer(1, 2))
            }
            "dilations" | "strides" => ints(name, &self.integers(spatial, 1, 2)),
            "group" if self.flag() => int(name, x.shape.get(1).map_or(1, |&len| len as i64)),
            "kernel_shape" => ints(name, &self.integers(spatial, 1, 3)),
            "output_padding" => ints(name, &self.integers(spatial, 0, 1)),
            "output_shape" | "shape" => ints(name, &self.integers(spatial, 1, 9)),
            "pads" => ints(name, &self.integers(2 * spatial, 0, 2)),
            "perm" => {
                let mut axes: Vec<_> = (0..signed).collect();
                (1..rank).for_each(|axis| axes.swap(axis, usize::from(self.byte()) % (axis + 1)));
                ints(name, &if self.rarely() { self.integers(rank, 0, signed) } else { axes })
            }
            "rotary_embedding_dim" => int(name, self.integer(0, 4)),
            "to" | "dtype" => int(name, self.element_type().into()),
            "value" => {
                let ty = self.element_type();
                let value = if self.flag() { self.filled(ty, vec![1]) } else { self.any_operand() };
                AttributeProto { t: Some(Box::new(value.to_proto())), ..attribute(name, 4) }
            }
            _ => int(name, self.integer(0, 1)),
        }
    }
}
