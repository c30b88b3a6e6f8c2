//! Not written yet.

use anyhow::Result;

use super::Call;
use crate::problem::Attention;
use crate::timing::Run;

pub fn prepare<'a>(_: Call<'a>, _: &Attention) -> Result<Option<Run<'a>>> {
    Ok(None)
}
