//! A key metric in the header of the HTML report.

use crate::report::document::Style;

pub struct Tile {
    pub label: String,
    pub value: String,
    pub caption: String,
    pub style: Style,
}

impl Tile {
    pub fn new(label: &str, value: String, caption: impl Into<String>) -> Self {
        Self { label: label.to_owned(), value, caption: caption.into(), style: Style::Plain }
    }
}
