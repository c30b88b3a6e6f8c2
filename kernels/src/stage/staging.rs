//! The loop over an output's pieces.

use super::{Epilogue, Piece};
use crate::base::{Addend, Image, ImageMut, ScaleShift, Scratch, parts};

/// How an output is cut, and what follows the kernel on each piece.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Staging {
    /// The greatest height, width and channels of a piece. None is zero.
    pub piece: [usize; 3],
    pub epilogue: Epilogue,
}

impl Staging {
    /// The scratch that [`Self::run`] takes beside the kernel's. Saturates.
    pub fn scratch_bytes(&self) -> usize {
        self.epilogue.scratch_bytes(self.piece)
    }

    /// Has `kernel` compute `output` piece by piece. `addend` is of the output's size, and `scale_shift` is for
    /// its channels, if the epilogue was made for any.
    pub fn run(
        &self,
        mut output: ImageMut<'_>,
        addend: Addend<Image<'_>>,
        scale_shift: Option<ScaleShift<'_>>,
        mut scratch: Scratch<'_>,
        kernel: &mut dyn FnMut(Piece<'_>, Scratch<'_>),
    ) {
        let size = output.size();
        if (0..3).all(|axis| size[axis] <= self.piece[axis]) {
            return self.epilogue.run([0; 3], output, (addend, scale_shift), scratch, kernel);
        }
        for channels in parts(size[2], self.piece[2]) {
            let scale_shift = scale_shift.map(|all| all.select(channels.clone()));
            for rows in parts(size[0], self.piece[0]) {
                for columns in parts(size[1], self.piece[1]) {
                    let origin = [rows.start, columns.start, channels.start];
                    let addend =
                        addend.map(|all| all.crop(rows.clone(), columns.clone()).select(channels.clone()));
                    let piece = output.reborrow().crop(rows.clone(), columns).select(channels.clone());
                    self.epilogue.run(origin, piece, (addend, scale_shift), scratch.reborrow(), kernel);
                }
            }
        }
    }
}
