//! Implements the defects, as hooks that the correct code calls. A hook has no effect unless its
//! defect is enabled.
//!
//! An `alter_` hook modifies a value. An `intercept_` hook that returns `true` or `Some` has
//! replaced the correct behavior, which the caller must then skip.
//!
//! Depends on the rest of the model and on `protocol`.

mod acks;
mod encoding;
mod held_leases;
mod leasing;
mod recording;
mod requests;
mod routing;
