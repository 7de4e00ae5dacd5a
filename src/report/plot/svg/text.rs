//! Text that fits a given width. The viewer selects the font, so widths are upper estimates.

use maud::{Markup, html};
use unicode_width::UnicodeWidthChar;

use super::FONT_SIZE;
use crate::report::format::{sanitize_text, truncate_middle};

/// More characters than this never fit in a chart.
const MAX_CHAR_COUNT: usize = 120;

pub struct Label {
    text: String,
}

impl Label {
    /// Sanitizes `text`, and truncates it to `max_width`.
    pub fn new(text: &str, max_width: i32) -> Self {
        let text = sanitize_text(text);
        let mut candidates = (1..=MAX_CHAR_COUNT).rev().map(|count| truncate_middle(&text, count));
        Self { text: candidates.find(|text| estimate_width(text) <= max_width).unwrap_or_default() }
    }

    /// Splits `text` at spaces into lines of at most `max_width`.
    pub fn wrap_text(text: &str, max_width: i32) -> Vec<Self> {
        let mut lines: Vec<String> = Vec::new();
        for word in sanitize_text(text).split(' ') {
            match lines.last_mut() {
                Some(line) if estimate_width(&format!("{line} {word}")) <= max_width => {
                    *line += &format!(" {word}");
                }
                _ => lines.push(word.to_owned()),
            }
        }
        lines.iter().map(|line| Self::new(line, max_width)).collect()
    }

    pub fn width(&self) -> i32 {
        estimate_width(&self.text)
    }

    /// `y` is the vertical center of the text.
    pub fn draw_at(&self, x: i32, y: i32, color: &str) -> Markup {
        html! { text x=(x) y=(y + FONT_SIZE / 3) fill=(color) { (self.text) } }
    }
}

/// The widths are those of DejaVu Sans, the widest of the common default fonts, rounded up.
fn estimate_width(text: &str) -> i32 {
    let estimate_em_percent = |character: char| match character {
        ' ' | '.' | ',' | ':' | 'f' | 'i' | 'j' | 'l' | '-' | '/' => 36,
        'r' | 't' | '(' | ')' => 42,
        'm' | 'w' | 'M' | 'W' | '@' | '%' => 100,
        'a'..='z' | '0'..='9' => 64,
        _ if character.is_ascii() => 84,
        _ if character.width() == Some(2) => 130,
        _ => 100,
    };
    text.chars().take(10 * MAX_CHAR_COUNT).map(estimate_em_percent).sum::<i32>() * FONT_SIZE / 100
}
