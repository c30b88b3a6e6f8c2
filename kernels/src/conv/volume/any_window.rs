//! Direct convolution of volumes, in one pass.
//!
//! The tile finds its inputs through a table of offsets, so the slices of a window are merely more rows of
//! taps. Small slices share a block of pixels, and with it a pass over the weights.

use super::VolumeCall;
use crate::base::Arrangement::Interleaved;
use crate::base::{
    Activation, Addend, Axis, Clamp, ImageMut, Scratch, Volume, VolumeMut, VolumeTask, Window, even_part,
};
use crate::conv::any_window::Direct;
use crate::conv::bands::Demand;
use crate::conv::regions::Slices;
use crate::conv::{ConvTask, DenseKernel, Filter};
use crate::elementwise::copy_image;
use crate::simd::Target;
use crate::stage::{finish, stage_volume, staged_volume_bytes};

#[derive(Clone, Copy, Debug)]
pub(super) struct DirectVolumes {
    /// Its window has the rows of all slices.
    pub layer: Direct,
}

impl DirectVolumes {
    pub fn new(target: Target, mut filter: Filter, taps: usize) -> Self {
        filter.window.y.size *= taps;
        Self { layer: Direct::new(target, filter, true) }
    }

    /// The slices of `area` pixels that fill a block.
    pub fn slices(&self, depth: usize, area: usize) -> usize {
        even_part(depth, self.layer.block_pixels / area, 1)
    }

    pub fn grain(&self) -> [usize; 3] {
        [1, 1, self.layer.panels.grain()]
    }

    /// Roughly the time for a task whose output has so many `slices` of `size`.
    pub fn cycles(&self, slices: usize, [height, width, channels]: [usize; 3]) -> f32 {
        let Direct { target, filter, .. } = self.layer;
        let pixels = slices as f32 * height as f32 * width as f32;
        let inputs = pixels * (channels.div_ceil(filter.outputs) * filter.inputs) as f32;
        let weights = channels as f32 * filter.depth() as f32;
        (pixels * weights / target.lanes() as f32 + weights + inputs) / 2.0
    }

    pub fn kernel(&self) -> DenseKernel {
        if self.layer.paired { DenseKernel::AnyWindowPaired } else { DenseKernel::AnyWindow }
    }

    fn stages_input(&self, call: &VolumeCall<'_>) -> bool {
        call.fusion.activates_input() || !self.layer.can_read(&call.input.first())
    }

    /// The height and width of the pieces that stay in cache from staging to the epilogue.
    fn piece(&self, call: &VolumeCall<'_>) -> [usize; 2] {
        let VolumeCall { depth, window, input, largest, .. } = *call;
        let staged_channels =
            if self.stages_input(call) { input.first().channels().saturating_mul(depth.extent()) } else { 0 };
        let pixels = 2 * self.layer.block_pixels;
        Demand { staged_channels, output: largest, window, pixels, grain: [1; 2] }.band(self.layer.target)
    }

    pub fn scratch_bytes(&self, call: &VolumeCall<'_>) -> usize {
        let (VolumeCall { depth, window, input, slices, largest, .. }, [rows, columns]) =
            (*call, self.piece(call));
        let staged =
            staged_volume_bytes(&input, (depth, window), [slices, rows, columns, input.first().channels()]);
        let sums = ImageMut::dense_len([slices * rows, columns, largest[2]], Interleaved);
        (self.layer.scratch_bytes())
            .saturating_add(if self.stages_input(call) { staged } else { 0 })
            .saturating_add(if call.reaches_output() { 0 } else { Scratch::bytes_for::<f32>(sums) })
    }

    pub fn run(&self, packed: &[f32], call: &VolumeCall<'_>, task: VolumeTask<'_>, mut scratch: Scratch<'_>) {
        let [rows, columns] = self.piece(call);
        task.for_each_piece([rows, columns, call.largest[2]], &mut |piece| {
            self.run_piece(packed, call, piece, scratch.reborrow())
        });
    }

    fn run_piece(
        &self,
        packed: &[f32],
        call: &VolumeCall<'_>,
        task: VolumeTask<'_>,
        mut scratch: Scratch<'_>,
    ) {
        let VolumeTask { input, addend, mut output, first_slice, origin: [top, left, first] } = task;
        let (target, (clamp, activation)) = (self.layer.target, call.fusion.activation.split());
        let (slices, size @ [height, width, channels]) = (output.depth(), output.first().size());
        let scale_shift = call.fusion.scale_shift.map(|all| all.select(first..first + channels));
        let outputs = [first_slice..first_slice + slices, top..top + height, left..left + width];
        let (mut input, window) = input.crop_for((call.depth, call.window), outputs);
        if self.stages_input(call) {
            input = stage_volume(target, input, call.fusion.input_activation, &mut scratch);
        }
        let mut staged = (!call.reaches_output()).then(|| VolumeMut::in_scratch(&mut scratch, slices, size));

        // The sums start as the addend.
        match (addend, &mut staged) {
            (Addend::Tensor(addend), Some(sums)) => copy(target, addend, sums),
            (Addend::Tensor(addend), None) => copy(target, addend, &mut output),
            (Addend::Output, Some(sums)) => copy(target, output.view(), sums),
            (Addend::Output, None) | (Addend::None, _) => {}
        }
        let mut sums = staged.as_mut().map_or_else(|| output.reborrow(), VolumeMut::reborrow);
        let adds = !matches!(addend, Addend::None);
        self.convolve(packed, (input, window), (sums.reborrow(), first), (adds, clamp), scratch);
        for slice in 0..slices {
            finish(target, activation.unwrap_or(Activation::NONE), scale_shift, sums.slice_mut(slice));
        }
        if let Some(sums) = staged {
            copy(target, sums.view(), &mut output);
        }
    }

    /// Computes `sums`, which are the channels from `first_channel` on, and `adds` their old values.
    fn convolve(
        &self,
        packed: &[f32],
        (input, (depth, window)): (Volume<'_>, (Axis, Window)),
        (mut sums, first_channel): (VolumeMut<'_>, usize),
        (adds, clamp): (bool, Clamp),
        scratch: Scratch<'_>,
    ) {
        // SAFETY: the layer runs only on this task, which has the last slice of `input` and the first of `sums`.
        // Both stay borrowed, and the addend is part of the latter.
        let slices =
            unsafe { Slices::new(depth, [input.depth(), sums.depth()], [input.stride(), sums.stride()]) };
        let input = input.depth().checked_sub(1).map_or(input.first(), |last| input.slice(last));
        let addend = if adds { Addend::Output } else { Addend::None };
        let task = ConvTask { input, window, addend, output: sums.slice_mut(0), first_channel };
        Direct { slices, ..self.layer }.run(packed, task, clamp, scratch);
    }
}

fn copy(target: Target, from: Volume<'_>, to: &mut VolumeMut<'_>) {
    (0..to.depth()).for_each(|slice| copy_image(target, from.slice(slice), to.slice_mut(slice)));
}
