//! The loop over an output's pieces.

use super::{Epilogue, Piece};
use crate::base::{Addend, Image, ImageMut, Scratch, parts};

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

    /// Has `kernel` compute `output` piece by piece. `addend` is of the output's size.
    pub fn run(
        &self,
        mut output: ImageMut<'_>,
        addend: Addend<Image<'_>>,
        mut scratch: Scratch<'_>,
        kernel: &mut dyn FnMut(Piece<'_>, Scratch<'_>),
    ) {
        let size = output.size();
        if (0..3).all(|axis| size[axis] <= self.piece[axis]) {
            return self.epilogue.run([0; 3], output, addend, scratch, kernel);
        }
        for channels in parts(size[2], self.piece[2]) {
            for rows in parts(size[0], self.piece[0]) {
                for columns in parts(size[1], self.piece[1]) {
                    let origin = [rows.start, columns.start, channels.start];
                    let addend =
                        addend.map(|all| all.crop(rows.clone(), columns.clone()).select(channels.clone()));
                    let piece = output.reborrow().crop(rows.clone(), columns).select(channels.clone());
                    self.epilogue.run(origin, piece, addend, scratch.reborrow(), kernel);
                }
            }
        }
    }
}
