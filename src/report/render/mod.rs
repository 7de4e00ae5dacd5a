//! Converts `document` blocks to each output format. Depends only on `document` and `run_groups`.

pub mod html;
pub mod markdown;
pub mod terminal;
