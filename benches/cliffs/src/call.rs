//! A call as a line of text. README.md lists the keys.

use std::str::FromStr;

use anyhow::{Context as _, Result, bail};
use kernlet::Layout;

#[derive(Default)]
pub struct Call {
    pub op: String,
    pub dtype: String,
    pub shape: Vec<usize>,
    pub other_shape: Option<Vec<usize>>,
    pub other_value: Option<f32>,
    pub input_strides: Option<Vec<isize>>,
    pub other_strides: Option<Vec<isize>>,
    pub output_strides: Option<Vec<isize>>,
    pub axis: usize,
    pub layout: Layout,
    pub out_channels: Option<usize>,
    pub groups: usize,
    pub window: [usize; 2],
    pub stride: [usize; 2],
    pub dilation: [usize; 2],
    pub padding: [usize; 2],
    pub hint: bool,
    pub direct_only: bool,
}

impl Call {
    fn set(&mut self, setting: &str) -> Result<()> {
        let (key, value) = setting.split_once('=').context("expected key=value")?;
        match key {
            "x" => self.shape = list(value, 'x')?,
            "b" => self.other_shape = Some(list(value, 'x')?),
            "value" => self.other_value = Some(value.parse()?),
            "xs" => self.input_strides = Some(list(value, ',')?),
            "bs" => self.other_strides = Some(list(value, ',')?),
            "ys" => self.output_strides = Some(list(value, ',')?),
            "dtype" => self.dtype = value.into(),
            "axis" => self.axis = value.parse()?,
            "layout" => self.layout = layout(value)?,
            "k" => self.out_channels = Some(value.parse()?),
            "g" => self.groups = value.parse()?,
            "r" => self.window = height_and_width(value)?,
            "s" => self.stride = height_and_width(value)?,
            "d" => self.dilation = height_and_width(value)?,
            "p" => self.padding = height_and_width(value)?,
            "hint" => self.hint = value.parse()?,
            "direct" => self.direct_only = value.parse()?,
            _ => bail!("unknown key"),
        }
        Ok(())
    }
}

impl FromStr for Call {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut words = text.split_whitespace();
        let mut call = Self { op: words.next().context("a call is empty")?.into(), ..Self::default() };
        for setting in ["dtype=f32", "g=1", "r=1", "s=1", "d=1"].into_iter().chain(words) {
            call.set(setting).with_context(|| format!("`{setting}`"))?;
        }
        Ok(call)
    }
}

fn list<T: FromStr<Err = std::num::ParseIntError>>(text: &str, separator: char) -> Result<Vec<T>> {
    Ok(text.split(separator).map(str::parse).collect::<Result<_, _>>()?)
}

fn height_and_width(text: &str) -> Result<[usize; 2]> {
    match list(text, 'x')?[..] {
        [both] => Ok([both; 2]),
        [height, width] => Ok([height, width]),
        _ => bail!("expected one or two numbers"),
    }
}

fn layout(name: &str) -> Result<Layout> {
    match name {
        "nchw" => Ok(Layout::Nchw),
        "nhwc" => Ok(Layout::Nhwc),
        "nchw4" => Ok(Layout::Nchw4),
        _ => bail!("expected nchw, nhwc or nchw4"),
    }
}
