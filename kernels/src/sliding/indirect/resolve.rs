//! Turning the entries of a table into the addresses of adjacent channels.

use crate::base::Arrangement::Interleaved;
use crate::base::{Activation, Image, Scratch};
use crate::simd::{Target, vectorised};
use crate::stage::stage_input;

/// Writes the address of each entry's pixel, or else `padding`. Panics unless `input` is interleaved.
pub(super) fn resolve_in_place(
    target: Target,
    entries: &[u32],
    input: Image<'_>,
    padding: usize,
    addresses: &mut [usize],
) {
    assert!(input.is(Interleaved), "the task's images are unlike the plan's");
    if !input.can_flatten() {
        return resolve_each(entries, input, padding, addresses, |pixel| pixel.first_byte());
    }
    let input = input.flatten();
    let (first, rows) = (input.first_byte().expose_provenance(), input.width());
    let stride = (input.strides().column as usize).wrapping_mul(input.dtype().size());
    vectorised(
        target,
        #[inline(always)]
        move || {
            for (address, &row) in addresses.iter_mut().zip(entries) {
                let row = row as usize;
                *address = if row < rows { first.wrapping_add(row.wrapping_mul(stride)) } else { padding };
            }
        },
    );
}

/// Like [`resolve_in_place`], for any strides: the addresses are of `f32` copies, taken from `scratch`.
pub(super) fn resolve_to_copies(
    target: Target,
    entries: &[u32],
    input: Image<'_>,
    padding: usize,
    addresses: &mut [usize],
    scratch: &mut Scratch<'_>,
) {
    resolve_each(entries, input, padding, addresses, |pixel| {
        stage_input(target, pixel, (Interleaved, Activation::NONE), scratch).first_byte()
    });
}

fn resolve_each(
    entries: &[u32],
    input: Image<'_>,
    padding: usize,
    addresses: &mut [usize],
    mut address_of: impl FnMut(Image<'_>) -> *mut u8,
) {
    let (height, width) = (input.height(), input.width());
    for (address, row) in addresses.iter_mut().zip(entries.iter().map(|&row| row as usize)) {
        *address = padding;
        if row < height * width {
            let (y, x) = (row / width, row % width);
            *address = address_of(input.crop(y..y + 1, x..x + 1)).expose_provenance();
        }
    }
}
