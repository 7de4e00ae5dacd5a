//! Machine-readable report files, one format per file. Depends on `outcome` and the helpers in
//! `report`, but not on the document model.

pub mod csv;
pub mod hdr;
pub mod junit;
