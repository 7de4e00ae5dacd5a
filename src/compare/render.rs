//! Renders a comparison for the terminal or as Markdown.

use std::mem::replace;

use super::{
    comparison::Comparison,
    metric_change::{Classification, MetricChange, RepeatSummary},
    verdict_changes::VerdictChange,
};
use crate::{
    outcome::{Unit, Verdict},
    report::{
        document::{Block, Line, Style, TableBuilder},
        format::{
            format_count_with_noun, format_millis, format_number, format_quantity, truncate_name,
        },
        render::{markdown, terminal},
        statistics::{ASSUMED_NOISE_TEXT, format_change},
    },
};

const MAX_ROW_COUNT: usize = 60;

const CLASSIFICATION_NOTES: [(Classification, &str); 3] = [
    (
        Classification::Unresolved,
        "An unconfirmed change is too large to pass, but could be noise. Run more repeats.",
    ),
    (
        Classification::Intermittent,
        "An intermittent change is large, but absent from some repeats.",
    ),
    (
        Classification::Invalid,
        "A change is not counted if a failed check or additional errors can explain it.",
    ),
];

impl Comparison {
    /// Renders text with ANSI styles, whose last line is the verdict.
    pub fn render_for_terminal(&self) -> String {
        terminal::render_sections(&[self.build_body(), vec![self.build_verdict_line()]])
    }

    pub fn render_markdown(&self) -> String {
        markdown::render_document(&self.build_verdict_line(), &self.build_body())
    }

    fn build_body(&self) -> Vec<Block> {
        let caveats = self.caveats.iter().map(|caveat| {
            let style = if caveat.verdict > Verdict::Pass { Style::Warning } else { Style::Dim };
            Block::Text(style.apply_with_inline_code(&caveat.message))
        });
        [
            self.build_metric_table(),
            self.build_method_notes(),
            self.build_verdict_table(),
            self.build_setting_table(),
            caveats.collect(),
        ]
        .concat()
    }

    fn build_metric_table(&self) -> Vec<Block> {
        let mut rows: Vec<&MetricChange> = self.metric_changes.iter().collect();
        if rows.len() > MAX_ROW_COUNT {
            rows.sort_by_key(|row| row.classification);
        }
        // A label that repeats the previous row's is left blank.
        let mut previous_pair = "";
        let mut previous_owner = ("", "");
        TableBuilder::new(&rows, MAX_ROW_COUNT)
            .label_column("", |row| {
                let pair = row.pair_label.as_str();
                let is_repeated = replace(&mut previous_pair, pair) == pair;
                Style::Strong.apply_to(if is_repeated { "" } else { pair })
            })
            .label_column("", |row| {
                let owner = (row.pair_label.as_str(), row.owner.as_str());
                let is_repeated = replace(&mut previous_owner, owner) == owner;
                if is_repeated { String::new() } else { truncate_name(&row.owner) }
            })
            .label_column("metric", |row| &row.name)
            .number_column("base", |row| format_quantity(row.base.median, row.unit))
            .number_column("new", |row| format_quantity(row.new.median, row.unit))
            .number_column("change", |row| format_change(row.base.median, row.new.median))
            .number_column("base range", |row| format_range(row.base, row.unit))
            .number_column("new range", |row| format_range(row.new, row.unit))
            .label_column("", |row| self.format_classification(row.classification))
            .build()
    }

    pub(super) fn format_classification(&self, classification: Classification) -> Line {
        match classification {
            Classification::Regressed => Line::with_verdict_symbol(Verdict::Fail, "regressed"),
            Classification::Unresolved => {
                Line::with_verdict_symbol(Verdict::Inconclusive, "unconfirmed")
            }
            Classification::Intermittent => {
                Line::with_verdict_symbol(Verdict::Warn, "intermittent")
            }
            Classification::Invalid => "not counted".into(),
            Classification::Improved => Line::with_verdict_symbol(Verdict::Pass, "improved"),
            Classification::NotSignificant => "not significant".into(),
            Classification::WithinTolerance => Style::Dim.apply_to("within tolerance"),
            Classification::BelowFloor => {
                Style::Dim.apply_to(format!("within {}", format_millis(self.tolerance.floor_ms)))
            }
            Classification::NotTested => Style::Dim.apply_to("not tested"),
        }
    }

    fn build_method_notes(&self) -> Vec<Block> {
        let mut tested = Vec::from_iter(&self.metric_changes);
        tested.retain(|row| row.classification != Classification::NotTested);
        let mut notes = Vec::new();
        if !tested.is_empty() {
            notes.push(format!(
                "A regression is a significant change of more than {}% and, in a latency, more \
                 than {}.",
                format_number(100.0 * self.tolerance.fraction),
                format_millis(self.tolerance.floor_ms)
            ));
        }
        if tested.iter().any(|row| row.base.repeat_count == 1) {
            notes.push(format!(
                "Without repeats, the noise is assumed to be {ASSUMED_NOISE_TEXT}. Use \
                 `--repeat 5` to measure it."
            ));
        }
        for (classification, note) in CLASSIFICATION_NOTES {
            if self.count_metrics(classification) > 0 {
                notes.push(note.to_owned());
            }
        }
        notes.iter().map(|note| Block::Text(Style::Dim.apply_with_inline_code(note))).collect()
    }

    fn build_verdict_table(&self) -> Vec<Block> {
        let mut changes: Vec<&VerdictChange> = self.verdict_changes.iter().collect();
        changes.sort_by_key(|change| !change.is_regression());
        TableBuilder::new(&changes, MAX_ROW_COUNT)
            .label_column("check or case", |change| &change.title)
            .verdict_column("base", |change| Line::from_verdict(change.base))
            .verdict_column("new", |change| Line::from_verdict(change.new))
            .text_column("", |change| if change.is_regression() { &change.summary } else { "" })
            .build()
    }

    fn build_setting_table(&self) -> Vec<Block> {
        let format_value = |value: &Option<String>| match value {
            Some(value) => Line::from(truncate_name(value)),
            None => Style::Dim.apply_to("(not set)"),
        };
        TableBuilder::new(&self.setting_differences, MAX_ROW_COUNT)
            .label_column("", |(pair_label, _)| Style::Strong.apply_to(pair_label))
            .label_column("setting", |(_, difference)| &difference.key)
            .label_column("base", |(_, difference)| format_value(&difference.base))
            .label_column("new", |(_, difference)| format_value(&difference.new))
            .build()
    }

    fn build_verdict_line(&self) -> Block {
        let regressed_verdict_count =
            self.verdict_changes.iter().filter(|change| change.is_regression()).count();
        let counts = [
            (self.count_metrics(Classification::Regressed), "metric", "regressed"),
            (regressed_verdict_count, "verdict", "regressed"),
            (self.count_metrics(Classification::Unresolved), "metric", "unconfirmed"),
            (self.count_metrics(Classification::Intermittent), "metric", "intermittent"),
            (self.count_metrics(Classification::Improved), "metric", "improved"),
            (self.verdict_changes.len() - regressed_verdict_count, "verdict", "improved"),
        ];
        let mut details =
            format!(": {} compared", format_count_with_noun(self.pair_count as u64, "pair"));
        for (count, noun, verb) in counts {
            if count > 0 {
                details += &format!("; {} {verb}", format_count_with_noun(count as u64, noun));
            }
        }
        let verdict = self.verdict();
        let conclusion = Style::Strong.apply_to(match verdict {
            Verdict::Fail => "Regression",
            Verdict::Inconclusive => "A regression cannot be ruled out",
            _ => "No regression",
        });
        Block::Text(Line::from_overall_verdict(verdict) + conclusion + details)
    }
}

/// The lowest and highest repeat, or nothing for a single run.
fn format_range(values: RepeatSummary, unit: Unit) -> Line {
    if values.repeat_count == 1 {
        return Line::default();
    }
    let [min, max] = [values.min, values.max].map(|value| format_quantity(value, unit));
    Style::Dim.apply_to(if min == max { min } else { format!("{min} to {max}") })
}
