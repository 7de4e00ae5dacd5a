//! Migrates a `shard.jsonl` record of format 1, which release 0.1.0 wrote with no `format` field.
//!
//! A missing field becomes `null`, which deserializing the migrated record then rejects.

use serde_json::{Map, Value, json};

pub fn migrate_record(record: &Value, format: u64) -> Value {
    json!({
        "format": format,
        "verdict": record["verdict"],
        "reasons": record["reasons"],
        "thresholds": record["thresholds"],
        "subscriptions": map_values(&record["subscriptions"], |subscription| json!({
            "deliveries": migrate_deliveries(subscription),
            "checks": migrate_checks(&subscription["account"]),
        })),
    })
}

fn map_values(object: &Value, migrate_value: impl Fn(&Value) -> Value) -> Value {
    let Some(entries) = object.as_object() else { return Value::Null };
    entries
        .iter()
        .map(|(key, value)| (key.clone(), migrate_value(value)))
        .collect::<Map<_, _>>()
        .into()
}

fn migrate_deliveries(subscription: &Value) -> Value {
    let account = &subscription["account"];
    let local = &account["local"];
    let migrate_client = |client: &Value| {
        // Format 1 stored the messages of which every attempt was rejected, so the first attempt was.
        let attempt_count = client["seen"].as_array().map_or(0, Vec::len).max(1);
        json!({
            "label": client["label"],
            "received": client["seen"],
            "rejected": vec![&client["refused"]; attempt_count],
            "acked": client["acked"],
            "undelivered": client["owed"],
            "unacked": client["stranded"],
            "poison": client["poison"],
            "failed": client["failed"],
            "dead_lettered": client["dead"],
        })
    };
    json!({
        "clients": map_values(&account["lanes"], migrate_client),
        "delivery_count": local["deliveries"],
        "expected_count": local["wanted"],
        "filtered_count": local["unwanted"],
        "is_sharded": true,
        "end_reason": subscription["ending"],
        "timelines": local["notes"],
    })
}

/// Format 1 did not count the messages that `lease` and `flow-control` checked, so all deliveries
/// count as checked, which preserves the verdicts.
fn migrate_checks(account: &Value) -> Value {
    let settings = &account["promises"];
    let local = &account["local"];
    let redeliveries = &local["returns"];
    let is_enabled = |key: &str| !matches!(settings[key], Value::Null | Value::Bool(false));
    let flow_checked_count =
        if local["reached_limit"] == true { &local["deliveries"] } else { &json!(0) };
    json!({
        "at_least_once": {},
        "progress": {},
        "integrity": {"invalid_deliveries": local["damaged"]},
        "lease": {"violations": redeliveries["unexplained"], "checked_count": local["deliveries"]},
        "ordering": is_enabled("ordering").then(|| json!({
            "violations": local["disordered"],
            "checked_count": local["ordered"],
            "has_dead_letter_policy": is_enabled("max_attempts"),
        })),
        "dead_letter": is_enabled("max_attempts").then(|| json!({
            "max_attempts": settings["max_attempts"],
            "never_failed": map_values(&account["lanes"], |client| client["dead_unexplained"].clone()),
            "timelines": local["notes"],
            "has_unseen_leases": local["in_doubt"],
            "counted_dead_letter_count": local["attempts"]["counted"],
            "wrong_delivery_counts": local["attempts"]["off"],
        })),
        "exactly_once": is_enabled("exactly_once").then(|| json!({
            "violations": local["resent"],
            "confirmed_ack_count": local["confirmed_acks"],
        })),
        "filter": is_enabled("filter").then(|| json!({
            "expression": settings["filter"],
            "violations": local["leaked"],
        })),
        "flow_control": is_enabled("stream_limits").then(|| json!({
            "max_messages": settings["stream_limits"][0],
            "max_bytes": settings["stream_limits"][1],
            "violations": local["overflow"],
            "checked_count": flow_checked_count,
        })),
        "retry_backoff": is_enabled("min_backoff_ms").then(|| json!({
            "min_backoff_ms": settings["min_backoff_ms"],
            "retry_count": redeliveries["backoffs"],
            "early_retry_count": redeliveries["hasty_backoffs"],
            "violations": redeliveries["hasty"],
        })),
    })
}
