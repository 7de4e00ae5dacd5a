//! States whether the compared consumers had equal settings, as a fair ranking requires.

use super::comparable_sets::GroupMetrics;
use crate::{
    outcome::Consumer,
    report::{
        collections::{collect_distinct, group_by},
        format::{
            format_count, format_count_with_noun, format_list, format_millis, format_number,
            format_seconds, truncate_name,
        },
    },
};

const MAX_SENTENCE_COUNT: usize = 6;
const MAX_VALUE_COUNT: usize = 5;

/// The keys of a subscription that `Consumer` covers, or that do not configure the consumer.
const DESCRIBED_KEYS: [&str; 7] =
    ["topic", "delivery", "clients", "concurrency", "flow_control.max_messages", "work", "start"];

type FormatSetting = fn(&Consumer) -> String;

const SETTINGS: [(&str, FormatSetting); 5] = [
    ("work", |consumer| format_millis(consumer.work_ms)),
    ("clients", |consumer| format_count(consumer.clients.into())),
    ("concurrency", |consumer| consumer.concurrency.map_or("unlimited".into(), format_count)),
    ("flow_control.max_messages", |consumer| format_count(consumer.max_outstanding)),
    ("start", |consumer| format_seconds(consumer.start_seconds)),
];

/// Returns one sentence for each distinct outcome among `sets`, with differences first.
pub fn compare_consumer_settings(sets: &[&[GroupMetrics]], scenario_count: usize) -> Vec<String> {
    let mut findings = Vec::new();
    for set in sets {
        let mut scope = set[0].list_scope_names(scenario_count);
        if set.iter().all(|metrics| metrics.format_load() == set[0].format_load()) {
            scope.push(format!("at {}", set[0].format_load()));
        }
        findings.extend(compare_set(set).into_iter().map(|finding| (finding, scope.join(" "))));
    }
    if sets.len() > 1 && findings.iter().all(|(finding, _)| matches!(finding, Finding::Equal(_))) {
        let descriptions = collect_distinct(findings.iter().map(|(finding, _)| finding));
        if descriptions.len() > 1 {
            return vec!["Consumer settings are equal within each comparison.".to_owned()];
        }
    }
    let mut by_finding = group_by(findings, |(finding, _)| finding.clone());
    by_finding.sort_by_key(|finding, _| matches!(finding, Finding::Equal(_)));
    let mut sentences = Vec::new();
    for (finding, occurrences) in by_finding.iter().take(MAX_SENTENCE_COUNT) {
        let scopes = format_list(occurrences.iter().map(|(_, scope)| scope), 3);
        let applies_to_all = occurrences.len() == sets.len() || scopes.is_empty();
        let scope = if applies_to_all { String::new() } else { format!(" ({scopes})") };
        sentences.push(match finding {
            Finding::Equal(text) => format!("Consumer settings are equal{scope}: {text}."),
            Finding::EqualHandlers(text) => format!("Handlers are equal{scope}: {text}."),
            Finding::Different(text) => format!("Consumer settings differ{scope}: {text}."),
            Finding::PushWindow(text) => format!("Outstanding limits differ{scope}: {text}."),
        });
    }
    if let Some(omitted_count @ 1..) = by_finding.len().checked_sub(MAX_SENTENCE_COUNT) {
        sentences.push(format!("… and {omitted_count} more."));
    }
    sentences
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Finding {
    Equal(String),
    /// The settings are equal, but `flow_control` does not have the same effect in every group.
    EqualHandlers(String),
    Different(String),
    PushWindow(String),
}

fn compare_set(set: &[GroupMetrics]) -> Vec<Finding> {
    let consumers: Vec<_> =
        set.iter().flat_map(GroupMetrics::subscriptions).map(|result| &result.consumer).collect();
    let Some(first) = consumers.first() else { return Vec::new() };
    let mut differences = Vec::new();
    let mut push_window = None;
    let names = collect_distinct(set.iter().flat_map(list_subscription_names));
    for name in &names {
        let prefix = if names.len() > 1 { truncate_name(name) + "." } else { String::new() };
        differences
            .extend(list_differences(set, name).into_iter().map(|text| prefix.clone() + &text));
        push_window = push_window.or_else(|| describe_push_window(set, name));
    }
    let handlers = match names.len() {
        1 => format_handlers(first),
        count => format!("the same for each of {count} subscriptions"),
    };
    let finding = match first.total_outstanding_limit() {
        _ if !differences.is_empty() => Finding::Different(format_list(differences, 6)),
        _ if push_window.is_some() => Finding::EqualHandlers(handlers),
        Some(limit) if names.len() == 1 => Finding::Equal(format!(
            "{handlers}, and up to {} outstanding messages",
            format_count(limit)
        )),
        _ => Finding::Equal(handlers),
    };
    [finding].into_iter().chain(push_window.map(Finding::PushWindow)).collect()
}

fn list_subscription_names<'a>(metrics: &GroupMetrics<'a>) -> Vec<&'a String> {
    let names = metrics.run.subscriptions.keys();
    names.filter(|name| metrics.subscription_name.is_none_or(|own| own == *name)).collect()
}

fn iter_consumers<'a>(
    set: &'a [GroupMetrics],
    name: &'a str,
) -> impl Iterator<Item = &'a Consumer> {
    set.iter().filter_map(move |metrics| Some(&metrics.run.subscriptions.get(name)?.consumer))
}

/// Lists the keys of subscription `name` whose values differ, for example `clients (1 and 2)`.
fn list_differences(set: &[GroupMetrics], name: &str) -> Vec<String> {
    let mut differences = Vec::new();
    for (key, format_value) in SETTINGS {
        let values = collect_distinct(iter_consumers(set, name).map(format_value));
        if values.len() > 1 {
            differences.push(format!("{key} ({})", format_list(values, MAX_VALUE_COUNT)));
        }
    }
    let prefix = format!("subscriptions.{name}.");
    let all_settings: Vec<_> =
        set.iter().filter_map(|metrics| metrics.run.settings.as_ref()).collect();
    for path in collect_distinct(all_settings.iter().flat_map(|settings| settings.keys())) {
        let values = collect_distinct(all_settings.iter().map(|settings| settings.get(path)));
        if let Some(key) = path.strip_prefix(&prefix)
            && values.len() > 1
            && !DESCRIBED_KEYS.contains(&key)
        {
            differences.push(truncate_name(key));
        }
    }
    differences
}

/// `flow_control` limits what a pulling client holds, but the target decides how many push requests
/// are in flight. Returns `None` unless the set has both kinds of consumer.
fn describe_push_window(set: &[GroupMetrics], name: &str) -> Option<String> {
    let limits = iter_consumers(set, name).filter_map(Consumer::total_outstanding_limit);
    let limits = collect_distinct(limits.map(format_count));
    let is_push = |metrics: &&GroupMetrics| {
        metrics.run.subscriptions.get(name).is_some_and(|result| result.consumer.is_push())
    };
    let by_target = group_by(set.iter().filter(is_push), |metrics| &metrics.run.target);
    if limits.is_empty() || by_target.is_empty() {
        return None;
    }
    let peaks = by_target.iter().map(|(target, groups)| {
        let peak = groups.iter().filter_map(|group| group.peak_outstanding()).fold(0.0, f64::max);
        match by_target.len() {
            1 => format_number(peak),
            _ => format!("{} on {}", format_number(peak), truncate_name(target)),
        }
    });
    Some(format!(
        "pulling clients may hold {} messages in total, but the target sets the limit for push, \
         which held up to {}",
        Vec::from_iter(limits.into_iter().take(MAX_VALUE_COUNT)).join(" or "),
        format_list(peaks, MAX_VALUE_COUNT)
    ))
}

fn format_handlers(consumer: &Consumer) -> String {
    let work = if consumer.work_ms > 0.0 {
        format!("{} of work", format_millis(consumer.work_ms))
    } else {
        "no work".to_owned()
    };
    let handlers = match consumer.concurrency {
        Some(count) => format_count_with_noun(count.min(consumer.max_outstanding), "handler"),
        None => "no concurrency limit".to_owned(),
    };
    format!(
        "{work}, {} with {handlers}{}",
        format_count_with_noun(consumer.clients.into(), "client"),
        if consumer.clients > 1 { " each" } else { "" }
    )
}
