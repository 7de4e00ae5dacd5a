//! The REST mapping of the RPCs: their routes and JSON encoding.

pub mod json;
pub mod route;
