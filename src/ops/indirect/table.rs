//! The indirection table.

use std::fmt;

use kernlet_kernels::base::Window;
use kernlet_kernels::sliding::Entries;

use crate::aligned::Aligned;
use crate::error::{Named, ensure};
use crate::ops::Padding;
use crate::ops::window::{Placement, WindowSpec};
use crate::tensor::with_three_axes;
use crate::{Result, Shape};

const NAME: &str = "indirect::Table";
/// The entry that marks padding. Every row is below it.
const PADDING: u32 = u32::MAX;

/// For each output row, the input row under each tap.
///
/// It holds row numbers and no addresses, and is checked when it is built. One table then serves
/// any input with that many rows, whatever its buffer, batch, channels, strides and element type,
/// from any number of threads. An entry takes four bytes.
#[derive(Clone)]
pub struct Table {
    entries: Aligned<u32>,
    input_rows: usize,
    taps: usize,
    step: usize,
    output_size: [usize; 2],
}

/// The window of a [`Table`]. Pairs hold the vertical value, then the horizontal one.
#[derive(Clone, Debug)]
#[must_use = "call `build` to get the table"]
pub struct TableBuilder(WindowSpec);

impl Table {
    /// A table in which each output row has `taps` entries of its own. An entry is an input row, or
    /// `None` for padding.
    ///
    /// # Errors
    /// Those of [`with_step`](Self::with_step).
    pub fn new(input_rows: usize, taps: usize, entries: &[Option<usize>]) -> Result<Self> {
        Self::with_step(input_rows, taps, taps, entries)
    }

    /// A table in which output row `i` reads the `taps` entries from `i * step` on, so that
    /// neighbours share entries if `step` is below `taps`.
    ///
    /// ```
    /// use kernlet::ops::indirect::Table;
    ///
    /// // Every run of three in a ring of five rows, whose oldest row is 3.
    /// let table = Table::with_step(5, 3, 1, &[3, 4, 0, 1, 2].map(Some))?;
    /// assert_eq!(table.output_rows(), 3);
    /// # Ok::<(), kernlet::Error>(())
    /// ```
    ///
    /// # Errors
    /// If `step` is not from 1 to `taps`, if the entries do not end with an output's last tap, if an
    /// entry is not below `input_rows`, if `input_rows` is 2^32 or more, or if the memory cannot be had.
    pub fn with_step(input_rows: usize, taps: usize, step: usize, entries: &[Option<usize>]) -> Result<Self> {
        Self::from_entries(input_rows, taps, step, entries).named(NAME)
    }

    /// Starts a table for a sliding window of that height and width. Its taps run along the
    /// window's rows, as a convolution's weights do.
    ///
    /// ```
    /// use kernlet::ops::Padding;
    /// use kernlet::ops::indirect::Table;
    ///
    /// let table = Table::window([3, 3]).stride([2, 2]).padding(Padding::all(1)).build([28, 20])?;
    /// assert_eq!((table.input_rows(), table.taps(), table.output_size()), (560, 9, [14, 10]));
    /// # Ok::<(), kernlet::Error>(())
    /// ```
    pub fn window(window: [usize; 2]) -> TableBuilder {
        TableBuilder(WindowSpec::new(window))
    }

    /// The number of rows that an input must have.
    pub fn input_rows(&self) -> usize {
        self.input_rows
    }

    /// The number of rows that an output must have.
    pub fn output_rows(&self) -> usize {
        self.output_size[0] * self.output_size[1]
    }

    /// The height and width of a window's output. For any other table, 1 and the number of rows.
    pub fn output_size(&self) -> [usize; 2] {
        self.output_size
    }

    /// The number of entries that each output row reads.
    pub fn taps(&self) -> usize {
        self.taps
    }

    /// The multipliers with which [`average_pool`](super::average_pool) leaves padding out of its
    /// divisor. An output of padding alone is then 0.
    pub fn mean_multipliers(&self) -> Vec<f32> {
        let count = |taps: &[u32]| taps.iter().filter(|&&row| row != PADDING).count();
        self.entries
            .windows(self.taps)
            .step_by(self.step)
            .map(|taps| 1.0 / count(taps).max(1) as f32)
            .collect()
    }

    pub(super) fn entries(&self) -> Entries<'_> {
        Entries { rows: &self.entries, taps: self.taps, step: self.step }
    }

    fn from_entries(input_rows: usize, taps: usize, step: usize, given: &[Option<usize>]) -> Result<Self> {
        ensure!(taps > 0, Argument, "taps is 0, but must be at least 1");
        ensure!(
            (1..=taps).contains(&step),
            Argument,
            "step is {step}, but must be from 1 to the {taps} taps"
        );
        let len = given.len();
        ensure!(
            len >= taps && (len - taps).is_multiple_of(step),
            Shape,
            "there are {len} entries, but the first output needs {taps} and each further one {step}"
        );
        let mut table = Self::blank(input_rows, taps, step, [1, (len - taps) / step + 1])?;
        for (index, (entry, &row)) in table.entries.iter_mut().zip(given).enumerate() {
            if let Some(row) = row {
                ensure!(row < input_rows, Argument, "entry {index} is row {row}, but there are {input_rows}");
                *entry = row as u32;
            }
        }
        Ok(table)
    }

    fn from_window(spec: WindowSpec, input @ [height, width]: [usize; 2]) -> Result<Self> {
        spec.validate()?;
        let input_rows = Shape::new(&input)?.elements();
        let Placement { window: Window { y, x }, output: [_, output @ ..], .. } =
            spec.place([1, height, width])?;
        let taps = Shape::new(&spec.size)?.elements();
        let mut table = Self::blank(input_rows, taps, taps, output)?;
        for (index, entries) in table.entries.chunks_exact_mut(taps).enumerate() {
            let (row, column) = (index / output[1], index % output[1]);
            for down in y.taps(row, height) {
                for across in x.taps(column, width) {
                    let pixel = y.position(row, down) * width as isize + x.position(column, across);
                    entries[down * x.size + across] = pixel as u32;
                }
            }
        }
        Ok(table)
    }

    /// A table of padding alone, with at least one output.
    fn blank(input_rows: usize, taps: usize, step: usize, output_size: [usize; 2]) -> Result<Self> {
        ensure!(
            u32::try_from(input_rows).is_ok(),
            TooLarge,
            "the input has {input_rows} rows, but the limit is {PADDING}"
        );
        let outputs = output_size[0].saturating_mul(output_size[1]);
        let mut entries = Aligned::zeros((outputs - 1).saturating_mul(step).saturating_add(taps))?;
        entries.fill(PADDING);
        Ok(Self { entries, input_rows, taps, step, output_size })
    }
}

impl fmt::Debug for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Table")
            .field("input_rows", &self.input_rows)
            .field("output_size", &self.output_size)
            .field("taps", &self.taps)
            .field("step", &self.step)
            .finish_non_exhaustive()
    }
}

impl TableBuilder {
    /// The distance between windows. The default is `[1, 1]`.
    pub fn stride(self, stride: [usize; 2]) -> Self {
        Self(WindowSpec { stride: with_three_axes(stride, 1), ..self.0 })
    }

    /// The distance between a window's taps. The default is `[1, 1]`.
    pub fn dilation(self, dilation: [usize; 2]) -> Self {
        Self(WindowSpec { dilation: with_three_axes(dilation, 1), ..self.0 })
    }

    /// The padding around the input. The default is none.
    pub fn padding(self, padding: Padding) -> Self {
        Self(WindowSpec { padding, ..self.0 })
    }

    /// As [`Pool2dBuilder::ceil_mode`](crate::ops::Pool2dBuilder::ceil_mode). Taps on the overhang
    /// are padding. The default is `false`.
    pub fn ceil_mode(self, ceil_mode: bool) -> Self {
        Self(WindowSpec { ceil_mode, ..self.0 })
    }

    /// The table for an input of that height and width.
    ///
    /// # Errors
    /// If the window, a stride or a dilation is zero, if a stride, a padding or the dilated window is
    /// above 2^24, if the window yields no output, if the input has 2^32 pixels or more, or if the
    /// memory cannot be had.
    pub fn build(self, input_size: [usize; 2]) -> Result<Table> {
        Table::from_window(self.0, input_size).named(NAME)
    }
}
