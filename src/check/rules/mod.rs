//! One file for each check, and the set of those that apply to a subscription.
//!
//! The checks are listed in `outcome/check_registry.rs`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{
    config::CheckConfig, delivery_tracker::DeliveryTracker, rule::Rule, summary::DeliverySummary,
};
use crate::{
    clock::Time,
    history::Event,
    outcome::{Check, CheckResult, with_all_checks},
};

macro_rules! define_rule_set {
    ($($check:ident => $file:ident,)*) => {
        $(mod $file;)*

        #[derive(Debug, Default, Serialize, Deserialize)]
        pub struct RuleSet {
            $(#[serde(default, skip_serializing_if = "Option::is_none")]
            $file: Option<$file::$check>,)*
        }

        impl RuleSet {
            pub fn new(config: &CheckConfig) -> Self {
                Self { $($file: Rule::from_config(config),)* }
            }

            #[inline]
            pub fn observe_batch(&mut self, time: Time, event: &Event<'_>, tracker: &DeliveryTracker) {
                $(if let Some(rule) = &mut self.$file {
                    rule.observe_batch(time, event, tracker);
                })*
            }

            pub fn merge_state(&mut self, other: Self) {
                $(merge_rule(&mut self.$file, other.$file);)*
            }

            pub fn build_results(&self, summary: &DeliverySummary) -> BTreeMap<Check, CheckResult> {
                let mut results = BTreeMap::new();
                $(if let Some(rule) = &self.$file {
                    results.insert(Check::$check, rule.build_result(summary).into());
                })*
                results
            }

            pub fn violation_count(&self) -> u64 {
                0 $(+ self.$file.as_ref().map_or(0, Rule::violation_count))*
            }
        }
    };
}

with_all_checks!(define_rule_set);

fn merge_rule<R: Rule>(merged: &mut Option<R>, other: Option<R>) {
    match (merged.as_mut(), other) {
        (Some(merged), Some(other)) => merged.merge_state(other),
        (None, other) => *merged = other,
        (Some(_), None) => {}
    }
}
