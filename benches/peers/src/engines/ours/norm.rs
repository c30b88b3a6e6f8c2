//! Not written yet.

use anyhow::Result;

use super::Call;
use crate::problem::Groups;
use crate::timing::Run;

pub fn layer(_: Call<'_>) -> Result<Option<Run<'_>>> {
    Ok(None)
}

pub fn rms(_: Call<'_>) -> Result<Option<Run<'_>>> {
    Ok(None)
}

pub fn group<'a>(_: Call<'a>, _: &Groups) -> Result<Option<Run<'a>>> {
    Ok(None)
}
