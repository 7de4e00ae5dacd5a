//! A baseline run group and the new run group that is compared with it.

use crate::{
    outcome::{Capacity, Run},
    report::{run_groups::RunGroup, run_metrics::is_saturated},
};

pub struct Pair<'a> {
    pub base: &'a RunGroup<'a>,
    pub new: &'a RunGroup<'a>,
    /// The base and new capacity searches, if the groups are their trials.
    pub searches: Option<[&'a Capacity; 2]>,
}

impl Pair<'_> {
    /// Returns whether a property that is constant across repeats differs between the groups.
    pub fn differs_in<T: PartialEq>(&self, read_property: fn(&Run) -> T) -> bool {
        read_property(self.base.runs[0]) != read_property(self.new.runs[0])
    }

    /// Returns whether both sides of a throughput comparison measured the harness.
    pub fn measures_harness_throughput(&self) -> bool {
        match self.searches {
            Some(searches) => searches.iter().all(|search| search.harness_limited),
            None => self.is_typical_of_both(|run| is_saturated(run) && run.harness.limited),
        }
    }

    pub fn has_harness_limit(&self) -> bool {
        match self.searches {
            Some(searches) => searches.iter().any(|search| search.harness_limited),
            None => self.has_run(|run| run.harness.limited),
        }
    }

    /// Returns whether at least half of the repeats in each group satisfy `predicate`.
    fn is_typical_of_both(&self, predicate: fn(&Run) -> bool) -> bool {
        [self.base, self.new].iter().all(|group| {
            2 * group.runs.iter().filter(|run| predicate(run)).count() >= group.runs.len()
        })
    }

    pub fn has_run(&self, predicate: fn(&Run) -> bool) -> bool {
        self.base.runs.iter().chain(&self.new.runs).any(|run| predicate(run))
    }
}
