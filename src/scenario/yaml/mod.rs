//! A YAML document as a tree that keeps the source text and location of each value.
//!
//! `--set` and `matrix` edit the tree before it is deserialized, so a value is validated the same
//! way regardless of its origin. Scalars remain text until a type deserializes them, which
//! preserves `1.10` and `NO` as written.

mod deserializer;
mod environment;
mod node;
mod parse;
mod serde_wrappers;
mod syntax_error;

pub use self::{
    environment::{find_shell_variable_values, read_environment_variable},
    node::{Node, Origin, Value},
    parse::parse_tree,
    serde_wrappers::{Either, Located, OneOrMany, TextWithSource},
};
