//! Value types that several keys use.

use std::{convert::Infallible, marker::PhantomData, str::FromStr};

use crate::scenario::{
    limits,
    units::{Count, impl_scalar_traits},
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ScenarioKind {
    Load,
    Script,
}

pub type ClientCount = Count<1, { limits::MAX_CLIENTS }>;

/// Any scalar, with its text unchanged.
pub struct Text(pub String);

impl FromStr for Text {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        Ok(Self(text.into()))
    }
}

impl_scalar_traits!([] Text, { "type": ["string", "number", "boolean"] });

/// A keyword that is accepted instead of a number, such as `max` for a rate.
pub trait Keyword {
    const KEYWORD: &str;
}

pub enum KeywordOr<W, T> {
    Keyword(PhantomData<W>),
    Value(T),
}

impl<W: Keyword, T: FromStr<Err = String>> FromStr for KeywordOr<W, T> {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.trim().eq_ignore_ascii_case(W::KEYWORD) {
            return Ok(Self::Keyword(PhantomData));
        }
        text.parse()
            .map(Self::Value)
            .map_err(|error| format!("{error} (or write `{}`)", W::KEYWORD))
    }
}

impl_scalar_traits!([W: Keyword, T: FromStr<Err = String>] KeywordOr<W, T>, {
    "type": ["string", "number"], "examples": [W::KEYWORD]
});
