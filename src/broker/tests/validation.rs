//! Tests which settings and published messages are rejected.

use super::*;
use crate::protocol::{Code, wire::put_attribute};

/// Returns the status code of updating the field at `mask` to its value in `resource`.
fn update_resource(method: Method, mask: &str, mut resource: Value) -> Code {
    let is_topic = method == Method::UPDATE_TOPIC;
    resource["name"] = if is_topic { TOPIC } else { SUBSCRIPTION }.into();
    let wrapper = if is_topic { "topic" } else { "subscription" };
    let request = json!({wrapper: resource, "updateMask": mask});
    get_code(TestBroker::new(json!({})).call_method(method, request))
}

fn get_code<T>(result: Result<T, Status>) -> Code {
    result.map_or_else(|status| status.code, |_| Code::Ok)
}

#[test]
fn masking_every_subfield_of_an_absent_policy_removes_it() {
    let mut fixture = TestBroker::new(add_dead_letter_policy(json!({"retryPolicy": {}})));
    let mask = "deadLetterPolicy.deadLetterTopic,deadLetterPolicy.maxDeliveryAttempts,\
                retryPolicy.minimumBackoff,retryPolicy.maximumBackoff";
    let request = json!({"subscription": {"name": SUBSCRIPTION}, "updateMask": mask});
    fixture.call_method(Method::UPDATE_SUBSCRIPTION, request).unwrap();
    let config = &fixture.broker.subscriptions[SUBSCRIPTION].config;
    assert_eq!(config.dead_letter_policy, None);
    assert_eq!(config.retry_policy, None);
}

#[test]
fn labels_are_validated_by_every_create_and_update() {
    let too_many: Value = (0..65).map(|index| (format!("k{index}"), "")).collect();
    for (labels, expected) in [
        (json!({"a-_1": "", "東京": "é".repeat(63)}), Code::Ok),
        (json!({"Not Valid": "x"}), Code::InvalidArgument),
        (json!({"1st": "x"}), Code::InvalidArgument),
        (json!({"key": "Upper"}), Code::InvalidArgument),
        (json!({"key": "x".repeat(64)}), Code::InvalidArgument),
        (too_many, Code::InvalidArgument),
    ] {
        let mut fixture = TestBroker::new(json!({}));
        let snapshot = json!({"name": "projects/p/snapshots/old", "subscription": SUBSCRIPTION});
        fixture.call_method(Method::CREATE_SNAPSHOT, snapshot.clone()).unwrap();
        let build_update = |wrapper: &str, name: &Value| json!({wrapper: {"name": name, "labels": labels}, "updateMask": "labels"});
        for (method, request) in [
            (Method::CREATE_TOPIC, json!({"name": "projects/p/topics/new", "labels": labels})),
            (Method::CREATE_SUBSCRIPTION, json!({"topic": TOPIC, "labels": labels})),
            (Method::CREATE_SNAPSHOT, json!({"subscription": SUBSCRIPTION, "labels": labels})),
            (Method::UPDATE_TOPIC, build_update("topic", &TOPIC.into())),
            (Method::UPDATE_SUBSCRIPTION, build_update("subscription", &SUBSCRIPTION.into())),
            (Method::UPDATE_SNAPSHOT, build_update("snapshot", &snapshot["name"])),
        ] {
            assert_eq!(
                get_code(fixture.call_method(method, request)),
                expected,
                "{method} {labels}"
            );
        }
    }
}

#[test]
fn setting_that_would_change_delivery_is_unimplemented() {
    let enabled = json!([{"javascriptUdf": {"functionName": "f", "code": "function f() {}"}}]);
    let disabled = json!([{"javascriptUdf": {}, "disabled": true}]);
    let kinesis = json!({"awsKinesis": {}});
    for (method, field, value, expected) in [
        (Method::UPDATE_TOPIC, "messageTransforms", enabled.clone(), Code::Unimplemented),
        (Method::UPDATE_TOPIC, "messageTransforms", disabled, Code::Ok),
        (Method::UPDATE_TOPIC, "ingestionDataSourceSettings", kinesis, Code::Unimplemented),
        (Method::UPDATE_TOPIC, "messageStoragePolicy", json!({}), Code::InvalidArgument),
        (Method::UPDATE_TOPIC, "kmsKeyName", json!("key"), Code::InvalidArgument),
        (Method::UPDATE_SUBSCRIPTION, "messageTransforms", enabled, Code::Unimplemented),
        (Method::UPDATE_SUBSCRIPTION, "bigqueryConfig", json!({"table": "t"}), Code::Unimplemented),
        (Method::UPDATE_SUBSCRIPTION, "bigqueryConfig", json!({}), Code::Ok),
        (Method::UPDATE_SUBSCRIPTION, "bigtableConfig", json!({"table": "t"}), Code::Unimplemented),
    ] {
        assert_eq!(update_resource(method, field, json!({field: value})), expected, "{field}");
    }
}

/// `fields` follow the message's data.
fn publish_encoded_fields(fields: &[u8]) -> Code {
    let message = [b"\x0a\x01x", fields].concat();
    let mut request = PublishRequest { topic: TOPIC.into(), messages: Vec::new() }.encode_to_vec();
    prost::encoding::bytes::encode(2, &message, &mut request);
    let mut fixture = TestBroker::new(json!({}));
    get_code(fixture.broker.handle_call(Method::PUBLISH, request.into(), fixture.now))
}

#[test]
fn message_that_a_client_could_not_parse_is_rejected() {
    assert_eq!(publish_encoded_fields(b"\x12\x06\x0a\x01k\x12\x01v\x1a\x01i\x2a\x01k"), Code::Ok);
    let rows: [(&str, &[u8]); 7] = [
        ("truncated attribute", b"\x12\x06\x0a\x01k\x12\x05v"),
        ("attribute value", b"\x12\x06\x0a\x01k\x12\x01\xff"),
        ("overridden attribute key", b"\x12\x06\x0a\x01\xff\x0a\x01k"),
        ("numeric attribute value", b"\x12\x05\x0a\x01k\x10\x01"),
        ("message id", b"\x1a\x01\xff"),
        ("truncated publish time", b"\x22\x01\x08"),
        ("overridden ordering key", b"\x2a\x01\xff\x2a\x01k"),
    ];
    for (description, fields) in rows {
        assert_eq!(publish_encoded_fields(fields), Code::InvalidArgument, "{description}");
    }
}

#[test]
fn only_known_client_attributes_may_use_the_reserved_prefix() {
    for (key, expected) in [
        ("googclient_traceparent", Code::Ok),
        ("googclient_schemaname", Code::Ok),
        ("googclient_deliveryattempt", Code::InvalidArgument),
        ("GOOGclient_traceparent", Code::InvalidArgument),
    ] {
        let mut fields = Vec::new();
        put_attribute(&mut fields, key.as_bytes(), b"1");
        assert_eq!(publish_encoded_fields(&fields), expected, "{key}");
    }
}
