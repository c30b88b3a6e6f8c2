//! The attributes of operators with spatial axes.

use kernlet::ops::Padding;

use crate::Result;
use crate::case::Attributes;

/// A value for each spatial axis, or else `default` for all.
pub fn per_axis<const AXES: usize>(
    attributes: &Attributes,
    name: &'static str,
    default: usize,
) -> Result<[usize; AXES]> {
    let values = attributes.sizes(name)?.unwrap_or(vec![default; AXES]);
    Ok(values.try_into().map_err(|values| format!("`{name}` cannot be {values:?}"))?)
}

pub fn padding<const AXES: usize>(attributes: &Attributes) -> Result<Padding> {
    let (mode, pads) = (attributes.text("auto_pad")?.unwrap_or("NOTSET"), attributes.sizes("pads")?);
    Ok(match (mode, pads.as_deref().map(<[usize]>::as_chunks::<AXES>)) {
        ("NOTSET" | "VALID", None) => Padding::none(),
        ("SAME_UPPER", None) => Padding::same_upper(),
        ("SAME_LOWER", None) => Padding::same_lower(),
        ("NOTSET", Some((&[before, after], []))) => Padding::sides(before, after),
        _ => return Err(format!("unknown padding: {mode} with {pads:?}").into()),
    })
}
