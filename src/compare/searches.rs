//! Reads the results of capacity searches.

use crate::outcome::{Capacity, Results, Run, Unit};

/// What a search measured.
pub struct SearchMetric {
    pub name: &'static str,
    pub unit: Unit,
    pub value: f64,
}

impl SearchMetric {
    /// Returns `None` if a `--minimize` search confirmed no value.
    pub fn from_search(search: &Capacity) -> Option<Self> {
        Some(match search.minimized_key {
            Some(_) => Self {
                name: "minimum_value",
                unit: Unit::Count,
                value: search.minimum_value? as f64,
            },
            None => Self { name: "capacity", unit: Unit::PerSecond, value: search.rate },
        })
    }
}

/// Returns the search of which `run` is a trial. A search of release 0.1.0 names no scenario, and
/// is the only one in its result.
pub fn find_search<'a>(results: &'a Results, run: &Run) -> Option<&'a Capacity> {
    results.searches().iter().find(|search| {
        search.scenario.is_empty()
            || (&search.scenario, &search.target, &search.variant)
                == (&run.scenario, &run.target, &run.variant)
    })
}
