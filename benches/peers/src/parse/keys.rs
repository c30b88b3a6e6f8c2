//! The `key=value` words of a line.

use anyhow::{Context, Result, bail, ensure};

use super::MAX_ELEMENTS;

/// The settings of one line that have not been read yet.
pub struct Keys<'a>(Vec<(&'a str, &'a str)>);

impl<'a> Keys<'a> {
    pub fn new(words: &[&'a str]) -> Result<Self> {
        let mut keys = Self(Vec::new());
        for word in words {
            let (key, value) = word
                .split_once('=')
                .filter(|(key, value)| !key.is_empty() && !value.is_empty())
                .with_context(|| format!("expected key=value without spaces, found `{word}`"))?;
            ensure!(!keys.has(key), "`{key}` is given twice");
            keys.0.push((key, value));
        }
        Ok(keys)
    }

    /// Fails if a setting was never read.
    pub fn finish(self, op: &str) -> Result<()> {
        match self.0.first() {
            Some((key, _)) => bail!("`{key}` is no setting of this `{op}`"),
            None => Ok(()),
        }
    }

    pub fn has(&self, key: &str) -> bool {
        self.0.iter().any(|entry| entry.0 == key)
    }

    pub fn take(&mut self, key: &str) -> Option<&'a str> {
        let position = self.0.iter().position(|entry| entry.0 == key)?;
        Some(self.0.remove(position).1)
    }

    pub fn number(&mut self, key: &str, default: usize) -> Result<usize> {
        self.take(key).map_or(Ok(default), |text| whole_number(key, text, 1))
    }

    /// One number for all axes, or one for each: `3` or `1x3`. The least value is also the default.
    pub fn per_axis<const AXES: usize>(&mut self, key: &str, least: usize) -> Result<[usize; AXES]> {
        let Some(text) = self.take(key) else {
            return Ok([least; AXES]);
        };
        let numbers =
            text.split('x').map(|part| whole_number(key, part, least)).collect::<Result<Vec<_>>>()?;
        match numbers[..] {
            [all] => Ok([all; AXES]),
            _ => numbers
                .try_into()
                .ok()
                .with_context(|| format!("`{key}` needs 1 or {AXES} numbers, found `{text}`")),
        }
    }

    pub fn choice<T: Copy>(&mut self, key: &str, choices: &[(&str, T)], default: T) -> Result<T> {
        let Some(text) = self.take(key) else {
            return Ok(default);
        };
        let chosen = choices.iter().find(|choice| choice.0 == text);
        chosen.map(|choice| choice.1).with_context(|| {
            let names: Vec<_> = choices.iter().map(|choice| choice.0).collect();
            format!("`{key}` must be one of {}, found `{text}`", names.join(", "))
        })
    }
}

pub fn whole_number(key: &str, text: &str, least: usize) -> Result<usize> {
    let number = text.parse().ok();
    number
        .filter(|number| (least..=MAX_ELEMENTS).contains(number))
        .with_context(|| format!("`{key}` must be a whole number from {least} to 2^30, found `{text}`"))
}
