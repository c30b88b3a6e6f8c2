//! The attributes that place the window of a convolution or a pool.

use kernlet::ops::Padding;

use crate::Result;
use crate::error::ensure;
use crate::file::NodeSpec;

/// kernlet's limit on a window's lengths, which also keeps their products from overflowing.
const LONGEST: i64 = 1 << 24;

/// Each array starts with a value for each spatial axis, and has the default after those.
#[derive(Clone, Copy)]
pub(crate) struct Window {
    /// The number of spatial axes, if an attribute tells it.
    pub axes: Option<usize>,
    pub size: Option<[usize; 3]>,
    pub stride: [usize; 3],
    pub dilation: [usize; 3],
    pub pads: Pads,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Pads {
    Sides { before: [usize; 3], after: [usize; 3] },
    SameUpper,
    SameLower,
}

impl Pads {
    pub const NONE: Self = Self::Sides { before: [0; 3], after: [0; 3] };

    pub fn for_axes<const AXES: usize>(self) -> Padding {
        match self {
            Self::Sides { before, after } => Padding::sides::<AXES>(first(before), first(after)),
            Self::SameUpper => Padding::same_upper(),
            Self::SameLower => Padding::same_lower(),
        }
    }
}

impl Window {
    pub(super) fn parse(node: &NodeSpec<'_, '_, '_>) -> Result<Self> {
        let mut window = Self { axes: None, size: None, stride: [1; 3], dilation: [1; 3], pads: Pads::NONE };
        window.size = window.read(node, "kernel_shape", 1)?;
        window.stride = window.read(node, "strides", 1)?.unwrap_or([1; 3]);
        window.dilation = window.read(node, "dilations", 1)?.unwrap_or([1; 3]);
        let rules = [
            ("NOTSET", None),
            ("", None),
            ("VALID", Some(Pads::NONE)),
            ("SAME_UPPER", Some(Pads::SameUpper)),
            ("SAME_LOWER", Some(Pads::SameLower)),
        ];
        if let Some(rule) = node.choice("auto_pad", &rules)? {
            window.pads = rule;
        } else if let Some(pads) = node.ints("pads")?.filter(|pads| !pads.is_empty()) {
            let (before, after) = pads.split_at(pads.len() / 2);
            let (before, after) = (window.lengths("pads", before, 0)?, window.lengths("pads", after, 0)?);
            window.pads = Pads::Sides { before, after };
        }
        Ok(window)
    }

    /// An attribute that has a value for each axis, none of them below `least`.
    pub(super) fn read(
        &mut self,
        node: &NodeSpec<'_, '_, '_>,
        name: &str,
        least: i64,
    ) -> Result<Option<[usize; 3]>> {
        let values = node.ints(name)?.filter(|values| !values.is_empty());
        values.map(|values| self.lengths(name, values, least)).transpose()
    }

    pub(super) fn lengths(&mut self, name: &str, values: &[i64], least: i64) -> Result<[usize; 3]> {
        let (given, axes) = (values.len(), *self.axes.get_or_insert(values.len()));
        ensure!(given <= 3, Unsupported, "`{name}` is for {given} axes, but at most three are supported");
        ensure!(given == axes, Invalid, "`{name}` is for {given} axes, but the window has {axes}");
        let is_valid = values.iter().all(|value| (least..=LONGEST).contains(value));
        ensure!(is_valid, Invalid, "`{name}` has {values:?}, but each must be from {least} to {LONGEST}");
        Ok(std::array::from_fn(|axis| *values.get(axis).unwrap_or(&least) as usize))
    }

    /// Requires that the attributes suit an operand with so many spatial `axes`.
    pub fn check_axes(&self, axes: usize) -> Result<()> {
        let own = self.axes.unwrap_or(axes);
        ensure!(own == axes, Invalid, "the window has {own} axes, but the operands have {axes} spatial ones");
        Ok(())
    }
}

/// The first `AXES` of some `values`.
pub(crate) fn first<const AXES: usize>(values: impl AsRef<[usize]>) -> [usize; AXES] {
    std::array::from_fn(|axis| values.as_ref()[axis])
}
