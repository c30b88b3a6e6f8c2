//! Running every bundle on one piece of the output.

use super::weave::{Places, weave};
use super::{Bundle, TransposedCall};
use crate::base::Arrangement::Interleaved;
use crate::base::{Addend, Clamp, DType, Image, ImageMut, ImageStrides, Scratch};
use crate::conv::{ConvTask, Sequel, Stretch};
use crate::elementwise::copy_image;
use crate::stage::{Piece, stage_input, stage_taps};

/// The part of the input that a piece reads.
#[derive(Clone, Copy)]
struct Source<'a> {
    image: Image<'a>,
    /// Its first row and column in the whole input, and the height and width of that.
    corner: [usize; 2],
    whole: [usize; 2],
}

impl TransposedCall<'_> {
    /// Computes `piece`, whose origin is counted in the whole output, from the whole `input`. Meanwhile it
    /// fetches the `upcoming` input and output.
    pub(super) fn compute(
        &self,
        input: Image<'_>,
        mut piece: Piece<'_>,
        upcoming: [Stretch; 2],
        mut scratch: Scratch<'_>,
    ) {
        let layer = self.layer;
        if self.has_gaps {
            self.fill_with_bias(&mut piece, scratch.reborrow());
        }
        let mut source = Source { image: input, corner: [0; 2], whole: [input.height(), input.width()] };
        if self.stages_input && layer.is_compact() {
            let [rows, columns] = self.inputs_of(piece.origin, piece.output.size());
            source.corner = [rows.start, columns.start];
            let copy = (Interleaved, self.fusion.input_activation);
            source.image = stage_input(layer.target, input.crop(rows, columns), copy, &mut scratch);
        }
        let mut sequel = Sequel { images: Some(upcoming), ..Sequel::UNKNOWN };
        let mut bundles = layer.bundles().peekable();
        while let Some(bundle) = bundles.next() {
            let next = bundles.peek().filter(|_| self.streams_weights);
            sequel.weights = next.map_or(Stretch::EMPTY, |next| next.first_pass(piece.origin[2]));
            self.run_bundle(&bundle, source, &mut piece, &mut sequel, scratch.reborrow());
        }
    }

    fn fill_with_bias(&self, piece: &mut Piece<'_>, mut scratch: Scratch<'_>) {
        let (size, Clamp { min, max }) = (piece.output.size(), piece.clamp);
        let pixel = scratch.take::<f32>(size[2]);
        for (value, &bias) in pixel.iter_mut().zip(&self.layer.bias[piece.origin[2]..]) {
            *value = bias.clamp(min.min(max), max);
        }
        let strides = ImageStrides::uniform(0, 0, 1);
        // SAFETY: every pixel of the view is `pixel`, which is not written while the view lives.
        let repeated = unsafe { Image::from_raw_parts(pixel.as_mut_ptr().cast(), DType::F32, size, strides) };
        copy_image(self.layer.target, repeated, piece.output.reborrow());
    }

    fn run_bundle(
        &self,
        bundle: &Bundle<'_>,
        source: Source<'_>,
        piece: &mut Piece<'_>,
        sequel: &mut Sequel,
        mut scratch: Scratch<'_>,
    ) {
        let (target, origin, size) = (self.layer.target, piece.origin, piece.output.size());
        let [rows, columns] = [0, 1].map(|axis| {
            bundle.phases[axis].cells(origin[axis]..origin[axis] + size[axis], source.whole[axis])
        });
        if rows.is_empty() || columns.is_empty() {
            return;
        }
        let places = |axis: usize, first: usize, cells: usize| {
            let phases = &bundle.phases[axis];
            let first = phases.position(first) - origin[axis] as isize;
            Places { first, cells, phases: phases.count, stride: phases.stride }
        };
        let [down, along] = [places(0, rows.start, rows.len()), places(1, columns.start, columns.len())];

        let mut window = bundle.window();
        window.y.start -= source.corner[0] as isize;
        window.x.start -= source.corner[1] as isize;
        let mut read = source.image.crop_for(&window, rows, columns);
        if self.copies_taps(bundle) {
            let copy = (Interleaved, self.fusion.input_activation, 0.0);
            read = stage_taps(target, read, [down.cells, along.cells], copy, &mut scratch);
        }
        let ((input, window), settings) = (read, (self.most_cells(bundle), piece.clamp));
        let mut convolve = |output: ImageMut<'_>, first_channel: usize, scratch: Scratch<'_>| {
            let task = ConvTask { input, window, addend: Addend::None, output, first_channel };
            bundle.run(target, task, settings, sequel, scratch);
        };

        // A cell's phases lie apart in a range of the channels, whether the task or the caller has cut it.
        let channels = self.layer.bias.len();
        let is_dense = size[2] == channels && piece.output.strides().column == channels as isize;
        let together = if !is_dense && bundle.is_separable(channels) { 1 } else { along.phases };
        for phase in (0..along.phases).step_by(together) {
            let (along, mut scratch) = (along.only(phase..phase + together), scratch.reborrow());
            let first_channel = phase * channels + origin[2];
            if let Some(output) = Places::view([down, along], piece.output.reborrow()) {
                convolve(output, first_channel, scratch);
                continue;
            }
            let size = [down.cells, along.cells, down.phases * along.phases * size[2]];
            let memory = scratch.take::<f32>(ImageMut::dense_len(size, Interleaved));
            let mut cells = ImageMut::dense(memory, size, Interleaved);
            convolve(cells.reborrow(), first_channel, scratch);
            weave(target, cells.view(), [down, along], piece.output.reborrow());
        }
    }
}
