//! The metrics of each named stage, which cover the messages that are scheduled in it.

use std::ops::Range;

use indexmap::IndexMap;

use super::rate::MeasuredWindow;
use crate::{clock::Time, outcome::Window};

/// The scheduled send times of each named stage.
pub type StageRanges = IndexMap<String, Range<Time>>;

/// One `T` for each named stage.
#[derive(Debug)]
pub struct PerStage<T>(Vec<(String, Range<Time>, T)>);

impl<T> PerStage<T> {
    /// `build_metrics` gets the part of each stage that follows the warm-up of `run_window`.
    pub fn new(
        ranges: StageRanges,
        run_window: MeasuredWindow,
        build_metrics: impl Fn(MeasuredWindow) -> T,
    ) -> Self {
        let build_entry = |(name, range): (String, Range<Time>)| {
            let start = range.start.max(run_window.start);
            let metrics = build_metrics(MeasuredWindow { start, end: range.end, ..run_window });
            (name, range, metrics)
        };
        Self(ranges.into_iter().map(build_entry).collect())
    }

    /// The stages of different publishers can overlap, so a message can be in several.
    #[inline]
    pub fn select_stages(&mut self, scheduled_at: Time) -> impl Iterator<Item = &mut T> {
        let entries = self.0.iter_mut().filter(move |(_, range, _)| range.contains(&scheduled_at));
        entries.map(|(_, _, metrics)| metrics)
    }

    pub fn take_results<R>(
        &mut self,
        build_result: impl Fn(Window, T) -> R,
    ) -> IndexMap<String, R> {
        let build_entry = |(name, range, metrics): (String, Range<Time>, T)| {
            let window = Window { from: range.start.seconds(), to: range.end.seconds() };
            (name, build_result(window, metrics))
        };
        self.0.drain(..).map(build_entry).collect()
    }
}
