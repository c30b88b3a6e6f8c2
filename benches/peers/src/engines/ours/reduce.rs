//! Not written yet.

use anyhow::Result;

use super::Call;
use crate::problem::Reduction;
use crate::timing::Run;

pub fn prepare<'a>(_: Call<'a>, _: &Reduction) -> Result<Option<Run<'a>>> {
    Ok(None)
}
