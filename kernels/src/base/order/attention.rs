//! For attention. `attention/mod.rs` draws the order that these fix.

/// The queries that skip hidden keys together. The widest register holds one of each.
pub const STRIP: usize = 16;
/// The queries that share each read of a key.
pub const PANEL: usize = 4 * STRIP;
/// The most queries that are taken one by one, as they would leave most of a strip empty.
pub const FEW_QUERIES: usize = 8;

/// The terms of a strip's scores that are added one after another.
pub const SCORE_CHAIN: usize = 128;
/// The keys whose weighted values are added one after another. For strips they are also a block.
pub const KEY_CHAIN: usize = 64;
/// The last block of a strip takes up to this many keys, so that no short one follows it.
pub const LONGEST_KEY_CHAIN: usize = 96;
/// The keys in a block for few queries.
pub const FEW_QUERIES_BLOCK: usize = 4 * KEY_CHAIN;
/// The keys whose sums are formed in `f32`. These sums are added in `f64`.
pub const SPAN: usize = 1024;

/// A key whose score is this far below the largest has no weight. At 2e-28 of the largest weight, it
/// would only make subnormal products.
pub const NEGLIGIBLE: f32 = -64.0;
