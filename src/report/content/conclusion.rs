//! The sentences that state the outcome of a comparison.

use super::{
    comparable_sets::{ComparableSet, GroupMetrics},
    matrix::{ComparisonLayout, Matrix},
    ranking::{RankedMetric, Ranking, RankingEntry},
};
use crate::{
    outcome::Verdict,
    report::{
        collections::group_by,
        document::{Block, Detail, Line, Style, build_truncation_notice},
        format::{format_list, truncate_name},
        run_groups::{LabelFormat, get_variant_key},
        status::Status,
    },
};

/// The number of entries that one list in a sentence names.
const MAX_LISTED_COUNT: usize = 3;

pub fn build_conclusion(layout: &ComparisonLayout, detail: Detail) -> Vec<Block> {
    let scenario_count = layout.scenario_count;
    let mut sentences = Vec::new();
    for matrix in &layout.matrices {
        sentences.push(add_scope(&matrix.format_scope(scenario_count), describe_matrix(matrix)));
        let bursts = matrix.sets.iter().filter(|set| is_burst(set));
        sentences.extend(bursts.flat_map(|set| describe_set(set, scenario_count)));
    }
    let sets = layout.sets.iter().filter(|set| set.len() > 1);
    for sets in group_by(sets, |set| &set[0].run.scenario).into_values() {
        let (mut mergeable, mut separate): (Vec<_>, Vec<_>) =
            sets.iter().copied().partition(|set| is_target_latency_comparison(set));
        if mergeable.len() < 2 {
            mergeable.clear();
            separate = sets;
        }
        sentences.extend(describe_subscriptions(&mergeable, scenario_count));
        sentences.extend(separate.into_iter().flat_map(|set| describe_set(set, scenario_count)));
    }
    let omitted = sentences.split_off(detail.select_value(8, 40).min(sentences.len()));
    let blocks = sentences.into_iter().map(|sentence| Block::Text(sentence + "."));
    blocks.chain(build_truncation_notice(omitted.len())).collect()
}

fn add_scope(scope: &str, sentence: Line) -> Line {
    if scope.is_empty() { sentence } else { Line::from(format!("{scope}: ")) + sentence }
}

fn is_burst(set: &[GroupMetrics]) -> bool {
    matches!(RankedMetric::from_set(set), RankedMetric::BacklogRecovery)
}

/// Returns whether `set` compares only targets, by the latency of one of several subscriptions.
fn is_target_latency_comparison(set: &[GroupMetrics]) -> bool {
    set[0].subscription_name.is_some()
        && set.iter().all(|metrics| metrics.run.variant.is_empty())
        && matches!(RankedMetric::from_set(set), RankedMetric::MedianLatency)
}

/// For example `14 of 24 cells pass; push, clients=2 has the best done.p99: 45 ms`.
fn describe_matrix(matrix: &Matrix) -> Line {
    let Matrix { metric, cells, .. } = matrix;
    let passing: Vec<_> = cells.iter().filter(|cell| cell.status.is_passing()).collect();
    let pass_count = match passing.len() {
        0 if cells.iter().all(|cell| cell.status.verdict() == Verdict::Fail) => {
            format!("All {} cells fail", cells.len())
        }
        0 => format!("All {} cells fail or have no verdict", cells.len()),
        count if count == cells.len() => format!("All {count} cells pass"),
        1 => format!("1 of {} cells passes", cells.len()),
        count => format!("{count} of {} cells pass", cells.len()),
    };
    let candidates = if passing.is_empty() { cells.iter().collect() } else { passing };
    let label_format = LabelFormat::from_runs(cells.iter().map(|cell| cell.run));
    let ranking = Ranking::with_label_format(*metric, candidates, &label_format);
    let Some(best) = ranking.best.first() else { return pass_count.into() };
    if let ([_, .., last], []) = (&ranking.best[..], &ranking.others[..]) {
        let [first, last] = [best.mean, last.mean].map(|mean| metric.format_value(mean));
        let name = metric.format_name();
        return format!("{pass_count}, and they tie on {name}: {first} to {last}").into();
    }
    let ties = match ranking.best.len() - 1 {
        0 => String::new(),
        tie_count => format!(", tied with {tie_count} more"),
    };
    Line::from(format!("{pass_count}; "))
        + Style::Strong.apply_to(&best.label)
        + format!(
            " has the best {}: {}{ties}",
            metric.format_name(),
            metric.format_value(best.mean)
        )
}

/// For example `a has the lowest median latency for audit and email; the targets tie for ledger`.
fn describe_subscriptions(sets: &[&ComparableSet], scenario_count: usize) -> Option<Line> {
    let mut outcomes = Vec::new();
    for set in sets {
        let ranking = Ranking::new(RankedMetric::MedianLatency, set.iter());
        let Some(name) = set[0].subscription_name else { continue };
        if ranking.ranked_count() < 2 {
            continue;
        }
        let best_labels = Vec::from_iter(ranking.best.iter().map(|entry| entry.label.clone()));
        let winners = if ranking.others.is_empty() { Vec::new() } else { best_labels };
        let caveat = if winners.is_empty() { "" } else { format_caveat(&ranking.best) };
        outcomes.push(((winners, caveat), truncate_name(name)));
    }
    let mut by_outcome = group_by(outcomes, |(outcome, _)| outcome.clone());
    by_outcome.sort_by_key(|(winners, _), _| winners.is_empty());
    let clauses = by_outcome.iter().map(|((winners, caveat), outcomes)| {
        let names = format_list(outcomes.iter().map(|(_, name)| name), 4);
        let verb = match winners.len() {
            0 => return format!("median latency is a tie for {names}").into(),
            1 => "has",
            _ => "tie for",
        };
        Style::Strong.apply_to(format_list(winners, MAX_LISTED_COUNT))
            + format!("{caveat} {verb} the lowest median latency for {names}")
    });
    let sentence = Line::join(clauses, "; ");
    let scenario = &sets.first()?[0].run.scenario;
    let scope = if scenario_count > 1 { truncate_name(scenario) } else { String::new() };
    (!sentence.is_empty()).then(|| add_scope(&scope, Line::from("Across targets, ") + sentence))
}

/// Ranks the variants on each target, and then the targets for each variant.
fn describe_set<'a>(set: &'a [GroupMetrics<'a>], scenario_count: usize) -> Vec<Line> {
    let metric = RankedMetric::from_set(set);
    let context = match metric {
        RankedMetric::BacklogRecovery => "When a backlog forms".to_owned(),
        _ => format!("At {}", set[0].format_load()),
    };
    let scope = set[0].list_scope_names(scenario_count).join(", ");
    let build_sentence =
        |context: &str, clause: Line| add_scope(&scope, Line::from(context) + ", " + clause);
    let by_target = group_by(set, |metrics| &metrics.run.target);
    let by_variant = group_by(set, |metrics| get_variant_key(metrics.run));
    if by_target.len() == 1 || by_variant.len() == 1 {
        let clause = describe_ranking(&Ranking::new(metric, set));
        return Vec::from_iter(clause.map(|clause| build_sentence(&context, clause)));
    }
    let mut sentences = Vec::new();
    for (target, variants) in by_target {
        let context = format!("{context} on {}", truncate_name(target));
        let clause = describe_ranking(&Ranking::new(metric, variants));
        sentences.extend(clause.map(|clause| build_sentence(&context, clause)));
    }
    let mut target_rankings: Vec<_> =
        by_variant.into_values().map(|targets| Ranking::new(metric, targets)).collect();
    target_rankings.retain(is_conclusive);
    if !target_rankings.is_empty() {
        sentences.push(build_sentence(&context, describe_best_targets(&target_rankings)));
    }
    sentences
}

/// A ranking needs two values, except that never recovering is also an outcome.
fn is_conclusive(ranking: &Ranking) -> bool {
    match ranking.metric {
        RankedMetric::BacklogRecovery => ranking.ranked_count() + ranking.unranked_labels.len() > 1,
        _ => ranking.ranked_count() > 1,
    }
}

/// For example `reference is the faster target in 2 of 3 variants`.
fn describe_best_targets(rankings: &[Ranking]) -> Line {
    let by_target = group_by(rankings.iter().filter_map(Ranking::winner), |entry| &entry.label);
    if by_target.is_empty() {
        return "no target is ahead of all others in any variant".into();
    }
    let predicate = match rankings[0].metric {
        RankedMetric::BacklogRecovery => "is the target that recovers first".to_owned(),
        metric => {
            format!("is the target with the {} {}", metric.superlative(), metric.format_name())
        }
    };
    let clauses = by_target.iter().enumerate().map(|(index, (label, entries))| {
        let variants = if entries.len() == rankings.len() {
            "every variant".to_owned()
        } else {
            format!("{} of {} variants", entries.len(), rankings.len())
        };
        let status = Status::find_worst(entries.iter().map(|entry| entry.metrics.status));
        let caveat = format_status_caveat(status);
        let predicate = if index == 0 { format!(" {predicate}") } else { String::new() };
        Style::Strong.apply_to(label) + format!("{caveat}{predicate} in {variants}")
    });
    Line::join(clauses, ", and ")
}

fn describe_ranking(ranking: &Ranking) -> Option<Line> {
    if !is_conclusive(ranking) {
        return None;
    }
    let Ranking { metric, best, others, unranked_labels } = ranking;
    let is_recovery = matches!(metric, RankedMetric::BacklogRecovery);
    let mut clauses = Vec::new();
    if best.len() > 1 && others.is_empty() {
        let means = format_labeled_means(*metric, best);
        clauses.push(format!("{} is a tie: {means}", metric.format_name()).into());
    } else if !best.is_empty() {
        let extreme = format!("the {} {}", metric.superlative(), metric.format_name());
        let predicate = match (best.len(), is_recovery) {
            (1, true) => "recovers first".to_owned(),
            (_, true) => "recover first, in a tie".to_owned(),
            (1, false) => format!("has {extreme}"),
            (_, false) => format!("tie for {extreme}"),
        };
        let labels = format_labels(best.iter().map(|entry| entry.label.clone()));
        let means = best.iter().map(|entry| format_mean(*metric, entry, ""));
        let mut text = format!(
            "{} {predicate}: {}",
            format_caveat(best),
            format_list(means, MAX_LISTED_COUNT)
        );
        if !others.is_empty() {
            text += &format!(", against {}", format_labeled_means(*metric, others));
        }
        clauses.push(Style::Strong.apply_to(labels) + text);
    }
    if is_recovery && !unranked_labels.is_empty() {
        let labels = format_labels(unranked_labels.iter().cloned());
        clauses.push(format!("{labels} did not recover").into());
    }
    if is_limited_by_handlers(ranking) {
        clauses.push("the handlers were the limit in every run".into());
    }
    Some(Line::join(clauses, "; "))
}

fn is_limited_by_handlers(ranking: &Ranking) -> bool {
    let entries = ranking.best.iter().chain(&ranking.others);
    let mut subscriptions = entries.flat_map(|entry| entry.metrics.subscriptions());
    matches!(ranking.metric, RankedMetric::Throughput)
        && subscriptions.all(|subscription| subscription.has_saturated_handlers())
}

/// Encloses a label with several parts in brackets, so that its commas do not read as the list's.
fn format_labels(labels: impl ExactSizeIterator<Item = String>) -> String {
    if labels.len() == 1 {
        return labels.collect();
    }
    format_list(labels.map(|label| enclose_label(&label)), MAX_LISTED_COUNT)
}

fn enclose_label(label: &str) -> String {
    if label.contains(", ") { format!("[{label}]") } else { label.to_owned() }
}

fn format_mean(metric: RankedMetric, entry: &RankingEntry, qualifier: &str) -> String {
    let suffix = if entry.metrics.is_harness_limited() { " (limited by the harness)" } else { "" };
    format!("{}{qualifier}{suffix}", metric.format_value(entry.mean))
}

fn format_labeled_means(metric: RankedMetric, entries: &[RankingEntry]) -> String {
    let format_entry = |entry: &RankingEntry| {
        format_mean(metric, entry, &format!(" for {}", enclose_label(&entry.label)))
    };
    format_list(entries.iter().map(format_entry), MAX_LISTED_COUNT)
}

/// Qualifies the best entries of a ranking if they did not pass.
fn format_caveat(best: &[RankingEntry]) -> &'static str {
    let statuses = best.iter().map(|entry| entry.metrics.status);
    match format_status_caveat(Status::find_worst(statuses)) {
        "" => "",
        caveat if best.len() == 1 => caveat,
        _ => ", although not all passed,",
    }
}

fn format_status_caveat(status: Status) -> &'static str {
    match status.verdict() {
        _ if status == Status::KNOWN_FAILURE => ", with a known failure,",
        Verdict::Fail => ", although it failed,",
        Verdict::Inconclusive => ", although its run was inconclusive,",
        _ => "",
    }
}
