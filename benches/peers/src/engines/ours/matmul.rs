//! Not written yet.

use anyhow::Result;

use super::Call;
use crate::problem::Product;
use crate::timing::Run;

pub fn prepare<'a>(_: Call<'a>, _: &Product) -> Result<Option<Run<'a>>> {
    Ok(None)
}
