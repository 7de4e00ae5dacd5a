//! The tables and the conclusion of capacity searches.

use super::tile::Tile;
use crate::{
    outcome::{Capacity, Run, Trial, Verdict},
    report::{
        document::{Block, Detail, Line, Style, TableBuilder, build_truncation_notice},
        format::{format_count, format_list, format_millis, format_rate},
        run_groups::LabelFormat,
    },
};

const HARNESS_LIMITED_MESSAGE: &str = "The harness was the bottleneck, not the target. Use larger \
    batches, more `clients` on a machine with more cores, or `--shard`.";
/// A confirmed rate can be this factor below the true capacity.
const RATE_PRECISION: f64 = 1.1;
/// The most searches whose trials the HTML report lists.
const MAX_DETAILED_SEARCH_COUNT: usize = 16;
const MAX_NAMED_SEARCH_COUNT: usize = 4;

/// Returns a label for each search, made of the properties that differ among them.
pub fn format_labels(searches: &[Capacity]) -> Vec<String> {
    let to_identity = |search: &Capacity| Run {
        scenario: search.scenario.clone(),
        target: search.target.clone(),
        variant: search.variant.clone(),
        ..Run::default()
    };
    let identities: Vec<_> = searches.iter().map(to_identity).collect();
    let mut label_format = LabelFormat::from_runs(identities.iter());
    label_format.includes_target |= identities.len() == 1;
    identities.iter().map(|identity| label_format.format_label(identity)).collect()
}

pub fn build_tables(searches: &[Capacity], detail: Detail) -> Vec<Block> {
    if let [search] = searches {
        return build_trial_table(search, detail);
    }
    let mut rows: Vec<_> = format_labels(searches).into_iter().zip(searches).collect();
    // Searches without a result come first, so that truncation cannot hide them.
    rows.sort_by(|(_, left), (_, right)| {
        (left.is_confirmed(), left.minimum_value)
            .cmp(&(right.is_confirmed(), right.minimum_value))
            .then(right.rate.total_cmp(&left.rate))
    });
    let mut blocks = build_search_table(&rows, detail);
    if detail == Detail::Full {
        for (label, search) in rows.iter().take(MAX_DETAILED_SEARCH_COUNT) {
            blocks.push(Block::Text(Style::Strong.apply_to(format!("Trials of {label}"))));
            blocks.extend(build_trial_table(search, detail));
        }
        blocks
            .extend(build_truncation_notice(rows.len().saturating_sub(MAX_DETAILED_SEARCH_COUNT)));
    }
    blocks
}

fn build_search_table(rows: &[(String, &Capacity)], detail: Detail) -> Vec<Block> {
    let heading =
        rows.first().and_then(|(_, search)| search.minimized_name()).unwrap_or("capacity");
    let format_confirmed = |search: &Capacity, select_latency: fn(&Trial) -> f64| {
        search.find_confirmed_trial().map(select_latency).map(format_latency).unwrap_or_default()
    };
    TableBuilder::new(rows, detail.select_value(40, 1000))
        .label_column("", |(label, _)| label)
        .number_column(heading, |(_, search)| format_result(search).unwrap_or("none".into()))
        .number_column("p50", |(_, search)| format_confirmed(search, |trial| trial.latency_ms.p50))
        .number_column("p99", |(_, search)| format_confirmed(search, |trial| trial.latency_ms.p99))
        .text_column("", |(_, search)| format_limit(search).unwrap_or_default())
        .build()
}

fn build_trial_table(search: &Capacity, detail: Detail) -> Vec<Block> {
    let mut trials: Vec<_> = search.trials.iter().collect();
    trials.sort_by(|left, right| {
        left.value.cmp(&right.value).then(left.requested_rate.total_cmp(&right.requested_rate))
    });
    TableBuilder::new(&trials, detail.select_value(40, 200))
        .label_column("", |trial| {
            let has_passed = trial.failure_reason.is_none();
            Line::from_verdict(if has_passed { Verdict::Pass } else { Verdict::Fail })
        })
        .number_column(search.minimized_name().unwrap_or_default(), |trial| {
            trial.value.map(format_count).unwrap_or_default()
        })
        .number_column("requested", |trial| format_rate(trial.requested_rate))
        .number_column("achieved", |trial| format_rate(trial.achieved_rate))
        .number_column("p50", |trial| format_latency(trial.latency_ms.p50))
        .number_column("p99", |trial| format_latency(trial.latency_ms.p99))
        .text_column("", |trial| {
            let label = trial.is_confirmation.then(|| Style::Dim.apply_to("confirmation run"));
            Line::join(label.into_iter().chain(trial.failure_reason.iter().map(Line::from)), ": ")
        })
        .build()
}

fn format_latency(millis: f64) -> String {
    if millis > 0.0 { format_millis(millis) } else { String::new() }
}

/// Whether the target may sustain more than the confirmed rate.
fn is_lower_bound(search: &Capacity) -> bool {
    search.is_confirmed() && (search.harness_limited || search.find_limiting_trial().is_none())
}

/// For example `30` or `5,000/s or more`. Returns `None` if nothing was confirmed.
fn format_result(search: &Capacity) -> Option<String> {
    search.is_confirmed().then(|| match search.minimum_value {
        Some(value) => format_count(value),
        None if is_lower_bound(search) => format_rate(search.rate) + " or more",
        None => format_rate(search.rate),
    })
}

/// For example `concurrency=29` or `5,000/s`.
fn format_trial(search: &Capacity, trial: &Trial) -> String {
    match search.minimized_name().zip(trial.value) {
        Some((name, value)) => format!("{name}={value}"),
        None => format_rate(trial.requested_rate),
    }
}

/// Describes what prevented a better result, as a clause that starts with a verb.
fn format_limit(search: &Capacity) -> Option<String> {
    let trial = search.find_limiting_trial();
    let failure = trial.and_then(|trial| trial.failure_reason.as_ref());
    let clause = match (&search.abort_reason, trial.zip(failure)) {
        (Some(reason), _) if failure != Some(reason) => format!("stopped: {reason}"),
        (_, Some((trial, reason))) => {
            format!("failed at {}: {reason}", format_trial(search, trial))
        }
        _ if search.max_rate == Some(search.rate) => "reached --max-rate".to_owned(),
        _ => return None,
    };
    Some(clause.trim_end_matches('.').to_owned())
}

pub fn build_conclusion(searches: &[Capacity]) -> Vec<Block> {
    let line = match searches {
        [search] => build_single_conclusion(search),
        _ => build_ranking(searches),
    };
    let mut blocks = vec![Block::Text(line)];
    let labels = format_labels(searches).into_iter().zip(searches);
    let limited = labels.filter(|(_, search)| search.harness_limited).map(|(label, _)| label);
    let limited = format_list(limited, MAX_NAMED_SEARCH_COUNT);
    if searches.iter().any(|search| search.harness_limited) {
        let prefix = if searches.len() > 1 { format!("{limited}: ") } else { String::new() };
        let message = Style::Plain.apply_with_inline_code(HARNESS_LIMITED_MESSAGE);
        blocks.push(Block::Text(Line::from(prefix) + message));
    }
    blocks
}

fn build_single_conclusion(search: &Capacity) -> Line {
    let line = match search.find_confirmed_trial().zip(format_result(search)) {
        Some((trial, result)) => {
            let subject = match &search.minimized_key {
                Some(key) => {
                    Line::from("The smallest ")
                        + Style::InlineCode.apply_to(key)
                        + " that passes is "
                }
                None => Line::from("The scenario sustains "),
            };
            let latency = format!(", with a p99 of {}.", format_millis(trial.latency_ms.p99));
            subject + Style::Strong.apply_to(result) + latency
        }
        None if search.abort_reason.is_some() => {
            Style::Strong.apply_to("The search stopped at a failed check.")
        }
        None if search.trials.iter().any(|trial| trial.failure_reason.is_none()) => {
            let text = format!("No {} was confirmed", get_result_noun(search));
            Style::Strong.apply_to(text) + ", although a short trial passed."
        }
        None => Style::Strong.apply_to("Every trial failed."),
    };
    line + format_limit(search).map(|clause| format!(" It {clause}.")).unwrap_or_default()
}

fn get_result_noun(search: &Capacity) -> &'static str {
    if search.minimized_key.is_some() { "value" } else { "rate" }
}

fn build_ranking(searches: &[Capacity]) -> Line {
    let mut confirmed: Vec<_> = format_labels(searches).into_iter().zip(searches).collect();
    confirmed.retain(|(_, search)| search.is_confirmed());
    confirmed.sort_by(|(_, left), (_, right)| {
        left.minimum_value.cmp(&right.minimum_value).then(right.rate.total_cmp(&left.rate))
    });
    let Some((best_label, best)) = confirmed.first() else {
        return Style::Strong.apply_to("No search confirmed a result.");
    };
    let list_results = |rows: &[&(String, &Capacity)]| {
        let results = rows.iter().map(|(label, search)| {
            format!("{} for {label}", format_result(search).unwrap_or_default())
        });
        // Labels and rates can contain commas.
        let listed = Vec::from_iter(results.take(MAX_NAMED_SEARCH_COUNT)).join("; ");
        match rows.len().saturating_sub(MAX_NAMED_SEARCH_COUNT) {
            0 => listed,
            omitted_count => format!("{listed}; the table has {omitted_count} more"),
        }
    };
    let mut rows = Vec::from_iter(&confirmed);
    if let Some(key) = &best.minimized_key {
        let results = Style::Strong.apply_to(list_results(&rows));
        return Line::from("The smallest ")
            + Style::InlineCode.apply_to(key)
            + " that passes is "
            + results
            + ".";
    }
    rows.retain(|(_, search)| search.rate * RATE_PRECISION >= best.rate || is_lower_bound(search));
    if rows.len() > 1 {
        return Style::Strong.apply_to("No rate is clearly the highest")
            + format!(": {}.", list_results(&rows));
    }
    let result = format_result(best).unwrap_or_default();
    Style::Strong.apply_to(best_label)
        + " sustains the highest rate, "
        + Style::Strong.apply_to(result)
        + "."
}

pub fn format_verdict_reason(searches: &[Capacity]) -> String {
    let [search] = searches else {
        let confirmed_count = searches.iter().filter(|search| search.is_confirmed()).count();
        return format!("{confirmed_count} of {} searches confirmed a result", searches.len());
    };
    match (&search.abort_reason, search.minimized_name().zip(search.minimum_value)) {
        (Some(reason), _) => reason.clone(),
        (None, Some((name, value))) => format!("{name}={value} is the minimum"),
        _ if search.is_confirmed() => format!("{} sustained", format_rate(search.rate)),
        _ => format!("no {} was confirmed", get_result_noun(search)),
    }
}

pub fn build_tiles(searches: &[Capacity]) -> Vec<Tile> {
    let [search] = searches else { return Vec::new() };
    let Some(trial) = search.find_confirmed_trial() else { return Vec::new() };
    let rate = format_rate(search.rate);
    let result_tile = match search.minimized_name().zip(search.minimum_value) {
        Some((name, value)) => {
            Tile::new(&format!("Minimum {name}"), format_count(value), format!("for {rate}"))
        }
        None if search.harness_limited => {
            Tile::new("Capacity", rate, "or more: the harness was the bottleneck")
        }
        None if is_lower_bound(search) => {
            Tile::new("Capacity", rate, "or more: no higher rate was tried")
        }
        None => Tile::new("Capacity", rate, "the highest confirmed rate"),
    };
    let caption = format!("at that {}", get_result_noun(search));
    vec![
        result_tile,
        Tile::new("Median latency", format_millis(trial.latency_ms.p50), &caption),
        Tile::new("p99 latency", format_millis(trial.latency_ms.p99), &caption),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn build_search(target: &str, rate: f64) -> Capacity {
        let failure_reason = Some("the backlog grew".into());
        let failed = Trial { requested_rate: rate * 1.05, failure_reason, ..Trial::default() };
        Capacity { target: target.into(), rate, trials: vec![failed], ..Capacity::default() }
    }

    #[test]
    fn ranking_names_a_highest_rate_only_beyond_the_precision_of_the_search() {
        let rank_against = |other| build_ranking(&[other, build_search("fast", 5000.0)]).text();
        assert_eq!(
            rank_against(build_search("slow", 4000.0)),
            "fast sustains the highest rate, 5,000/s."
        );
        assert_eq!(
            rank_against(build_search("slow", 4800.0)),
            "No rate is clearly the highest: 5,000/s for fast; 4,800/s for slow."
        );
        assert_eq!(
            rank_against(Capacity { harness_limited: true, ..build_search("slow", 4000.0) }),
            "No rate is clearly the highest: 5,000/s for fast; 4,000/s or more for slow."
        );
    }
}
