use super::{template::Variables, *};
use crate::scenario::{Body, from_text};

const FILE_PREFIX: &str = "\
subscriptions:
  invoices: {topic: orders, delivery: pull}
  hook: {topic: orders, delivery: push}
steps:
  - publish: {topic: orders, messages: [a, {name: m, count: 2}]}
";

fn parse_step(step: &str) -> Result<Script, String> {
    let cells = from_text(&format!("{FILE_PREFIX}  - {step}\n"), "case.yaml", &[]);
    match cells.map_err(|error| error.to_string())?.remove(0).body {
        Body::Script(script) => Ok(script),
        Body::Load(_) => panic!("expected a script"),
    }
}

#[test]
fn group_name_expands_to_member_names() {
    let script =
        parse_step("receive: {from: invoices, expect: [m, a], reply: {m: [nack, ack]}}").unwrap();
    let Action::Receive(receive) = &script.steps[1].value else { panic!() };
    assert_eq!(receive.expect, ["m1", "m2", "a"]);
    let replies = [0, 1, 2].map(|delivery_index| receive.reply.select_reply("m2", delivery_index));
    assert_eq!(replies, [Reply::Nack, Reply::Ack, Reply::Ack]);
    assert_eq!(receive.reply.select_reply("a", 0), Reply::Hold);
}

#[test]
fn invalid_step_is_rejected_with_its_line_number() {
    for (step, expected_message) in [
        ("recieve: {from: invoices}", "did you mean `receive`?"),
        ("receive: {from: invoice, expect: [a]}", "did you mean `invoices`?"),
        ("receive: {from: invoices, expect: [b]}", "unknown published message `b`"),
        ("receive: {from: invoices}", "use `quiet`"),
        ("receive: {from: invoices, expect: [a], reply: 500}", "requires a push subscription"),
        ("receive: {from: invoices, expect: [a], not_before: 1s, since: x}", "unknown mark `x`"),
        ("receive: {from: invoices, expect: [a], fields: {a: {ackid: x}}}", "mean `ackId`?"),
        ("receive: {from: invoices.dead_letters, expect: [a]}", "unknown variable"),
        ("receive: {from: invoices.push, expect: [a]}", "$invoices.push_url"),
        ("receive: {from: hook, status: NOT_FOUND}", "not valid for a push subscription"),
        ("ack: {from: invoices, messages: [a]}", "no earlier step receives `a`"),
        ("publish: {topic: orders, messages: [m2]}", "duplicate message name `m2`"),
        ("publish: {topic: orders, messages: [{name: b, size: 1GB}]}", "limit of 268435456 bytes"),
        (
            "publish: {topic: orders, messages: [{name: b, size: 2, data: four}]}",
            "has 4 bytes, which exceeds its `size` (2 bytes)",
        ),
        ("send: {stream: invoices, request: {}}", "unknown open stream"),
        ("call: {method: GetTopc}", "did you mean `GetTopic`?"),
        ("publish: {topic: bad name, messages: [z]}", "bad name"),
        ("call: {method: StreamingPull}", "use `open`"),
        ("call: {method: GetTopic, request: {topic: $order}}", "did you mean `orders`?"),
        ("call: {method: Pull, request: {max_messages: 1}}", "did you mean `maxMessages`?"),
        ("call: {method: Pull, request: {maxMessages: many}}", "not a valid PullRequest"),
        ("call: {method: GetTopic, response: {schemaSettings: {shema: x}}}", "mean `schema`?"),
        ("call: {method: GetTopic, response: {name: {$between: 1}}}", "a list of two"),
        ("call: {method: GetTopic, status: MISSING}", "not a status code"),
    ] {
        let error = parse_step(step).unwrap_err();
        assert!(
            error.contains("case.yaml:6:") && error.contains(expected_message),
            "{step}: {error}"
        );
    }
}

struct StubVariables;

impl Variables for StubVariables {
    fn resolve_variable(&mut self, name: &str) -> Result<String, String> {
        Ok(if name == "a.publish_time" {
            "2030-01-01T00:00:00Z".into()
        } else {
            format!("<{name}>")
        })
    }

    fn padding_text(&self) -> &str {
        "xy"
    }
}

#[test]
fn variables_are_expanded() {
    for (template, expanded) in [
        ("/v1/$orders:publish", "/v1/<orders>:publish"),
        ("$topics/new-one.id~", "<topics/new-one.id>~"),
        ("$project/topics/a$fill(6)z", "<project>/topics/axyxyz"),
        ("$a.publish_time + 1.5s", "2030-01-01T00:00:01.5Z"),
        ("$a.publish_time - 1d", "2029-12-31T00:00:00Z"),
        ("$$orders, $5 and $", "$orders, $5 and $"),
        ("$absent", "$absent"),
    ] {
        assert_eq!(StubVariables.expand_text(template).unwrap(), expanded);
    }
    assert!(StubVariables.expand_text("$fill(99999999)").is_err());
    assert!(StubVariables.expand_text("$orders + 1s").is_err());
}
