//! Untrusted text from a scenario or a target is escaped in every output format.

use super::{fixtures::*, render_all_files};
use crate::{
    compare::{Comparison, Tolerance},
    outcome::*,
};

const UNTRUSTED_TEXT: &str = "=1|<img x>\x1b[2J\n::a\n```[b](c)@d/../\u{0}\u{ffff}&]]>\"";

/// Prefixes `UNTRUSTED_TEXT` to every string and name that is not an enum or an encoded value.
fn inject_untrusted_text(results: Results) -> Results {
    fn prefix_strings(value: &mut serde_json::Value) {
        use serde_json::Value::*;
        match value {
            String(text) => *text = format!("{UNTRUSTED_TEXT}{text}"),
            Array(items) => items.iter_mut().for_each(prefix_strings),
            Object(fields) => {
                for (key, field) in fields {
                    if let ("publishers" | "subscriptions" | "variant", Object(map)) =
                        (&**key, &mut *field)
                    {
                        *map = map
                            .iter()
                            .map(|(name, entry)| (format!("{UNTRUSTED_TEXT}{name}"), entry.clone()))
                            .collect();
                    }
                    if !["verdict", "started_at", "hdr", "level"].contains(&&**key) {
                        prefix_strings(field);
                    }
                }
            }
            _ => {}
        }
    }
    let mut value = serde_json::to_value(results).unwrap();
    prefix_strings(&mut value);
    serde_json::from_value(value).unwrap()
}

fn build_all_report_kinds() -> [Results; 4] {
    let mut run = add_message_loss(build_load_run(1000.0, generate_latency(1.0)));
    let windows = vec![Window { from: 1.0, to: 2.0 }];
    run.faults.push(FaultResult { fired_count: 1, windows, ..Default::default() });
    run.hints.push(Hint { finding: String::new(), remedy: String::new() });
    let check = run.subscriptions[0].checks.get_mut(&Check::AtLeastOnce).unwrap();
    check.excluded_count = Some(1);
    check.exclusions.push(ExclusionCount { reason: String::new(), count: 1 });
    run.reasons.push(String::new());
    run.endpoint.last_output.push(String::new());
    run.target_usage =
        Some(TargetUsage { timeline: vec![UsagePoint::default()], ..Default::default() });
    run.settings = Some([(UNTRUSTED_TEXT.to_owned(), String::new())].into());
    let variants = [("a", "pull"), ("a", "push"), ("b", "pull")]
        .map(|(target, delivery)| set_variant(run.clone(), target, delivery));
    let trials = vec![Trial {
        requested_rate: 1.0,
        failure_reason: Some(String::new()),
        ..Trial::default()
    }];
    let capacity = Some(Capacity { trials, ..Capacity::default() });
    let cases = [build_case("a.b", Verdict::Fail), build_case("c.d", Verdict::Skipped)];
    [
        build_results([run.clone()]),
        build_results(variants),
        build_results(cases),
        Results { capacity, ..build_results([run]) },
    ]
    .map(inject_untrusted_text)
}

fn has_control_characters(text: &str) -> bool {
    text.contains(|character: char| {
        character.is_control() && character != '\n' || character == '\u{ffff}'
    })
}

#[test]
fn terminal_output_escapes_control_characters() {
    let tolerance = Tolerance { fraction: 0.1, floor_ms: 1.0 };
    let [mut base, ..] = build_all_report_kinds();
    base.runs[0].settings = Some(Settings::new());
    for results in build_all_report_kinds() {
        let comparison = Comparison::from_results(&base, &results, tolerance);
        for text in [crate::report::render_summary(&results), comparison.render_for_terminal()] {
            assert!(!text.contains("\x1b[2J"));
            let text = anstream::adapter::strip_str(&text).to_string();
            assert!(!has_control_characters(&text));
            assert!(text.lines().all(|line| !line.trim_start().starts_with("::")), "{text}");
        }
    }
}

#[test]
fn files_and_file_names_escape_untrusted_text() {
    for (name, text) in build_all_report_kinds().iter().flat_map(render_all_files) {
        assert!(
            name.chars()
                .all(|character| character.is_ascii_alphanumeric() || "-./".contains(character)),
            "{name}"
        );
        assert!(!name.contains("..") && !has_control_characters(&text), "{name}");
        match name.rsplit('.').next().unwrap() {
            "html" | "svg" | "xml" => {
                assert!(!text.contains("<img") && !text.contains("]]>"), "{name}")
            }
            "csv" => assert_no_formulas(&text),
            "md" => assert_no_markup(&text),
            _ => assert!(!text.contains("img"), "{name}"),
        }
    }
}

fn assert_no_formulas(text: &str) {
    for record in csv::Reader::from_reader(text.as_bytes()).records().map(Result::unwrap) {
        assert!(record.iter().any(|cell| cell.starts_with("'=1|<img")));
        assert!(record.iter().all(|cell| !cell.starts_with('=')));
    }
}

/// Parses `text` as Markdown, and asserts that `UNTRUSTED_TEXT` occurs only as text or code.
fn assert_no_markup(text: &str) {
    use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd, TextMergeStream};

    let mut in_code = false;
    let mut intact_count = 0;
    for event in TextMergeStream::new(Parser::new_ext(text, Options::ENABLE_TABLES)) {
        match event {
            Event::Html(_) | Event::InlineHtml(_) | Event::Start(Tag::Link { .. }) => {
                panic!("{event:?}")
            }
            Event::Start(Tag::CodeBlock(_)) => in_code = true,
            Event::End(TagEnd::CodeBlock) => in_code = false,
            Event::Text(text) if !in_code => {
                assert!(
                    !text.contains("@d") && !text.contains("**") && !text.ends_with("=1"),
                    "{text}"
                );
                intact_count += text.matches("=1|<img x>").count();
            }
            _ => {}
        }
    }
    assert!(intact_count > 0);
}
