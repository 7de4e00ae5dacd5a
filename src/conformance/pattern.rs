//! Matches JSON against a step's pattern.

use std::cmp::Ordering;

use serde_json::Value;

use super::step_error::Mismatch;
use crate::scenario::ApiFields;

/// Checks `actual` against `pattern`. Fields that `pattern` omits may have any value.
pub fn check_pattern(pattern: &ApiFields, actual: &Value) -> Result<(), Mismatch> {
    match_object(pattern, actual, "")
}

/// Returns the value at a `path` such as `receivedMessages.0.ackId` as a string.
pub fn extract_string(json: &Value, path: &str) -> Result<String, Mismatch> {
    let value = json.pointer(&format!("/{}", path.replace('.', "/")));
    let text = value.filter(|value| !is_absent(value)).map(to_scalar_string);
    text.ok_or_else(|| Mismatch::new(format!("a value for {path}"), json))
}

fn match_object(pattern: &ApiFields, actual: &Value, path: &str) -> Result<(), Mismatch> {
    pattern.iter().try_for_each(|(key, expected)| {
        let (is_match, operator) = match (key.as_str(), expected) {
            ("$not", _) => (match_value(expected, actual, path).is_err(), "anything but"),
            ("$contains", _) => (contains(actual, expected), "containing"),
            ("$between", Value::Array(bounds)) => (is_between(actual, bounds), "between"),
            ("$at_most", _) => return match_at_most(expected, actual, path),
            _ if path.is_empty() => return match_value(expected, &actual[key], key),
            _ => return match_value(expected, &actual[key], &format!("{path}.{key}")),
        };
        require_match(is_match, path, &format!("{operator} {expected}"), actual)
    })
}

fn match_value(expected: &Value, actual: &Value, path: &str) -> Result<(), Mismatch> {
    let is_match = match expected {
        Value::String(keyword) if keyword == "$present" => {
            return require_match(!is_absent(actual), path, "any value", actual);
        }
        Value::String(keyword) if keyword == "$absent" => {
            return require_match(is_absent(actual), path, "absent", actual);
        }
        Value::String(keyword) if keyword == "$exists" => {
            return require_match(!actual.is_null(), path, "set, even if empty", actual);
        }
        Value::Object(pattern) => return match_object(pattern, actual, path),
        Value::Array(expected) => match (&expected[..], as_items(actual)) {
            ([expected], [actual]) => return match_value(expected, actual, &format!("{path}.0")),
            (expected, actual) => expected.len() == actual.len() && contains_all(actual, expected),
        },
        // The API's JSON encoding omits fields that are false or 0.
        _ if actual.is_null() => !expected.is_string() && is_absent(expected),
        _ => to_scalar_string(expected) == to_scalar_string(actual),
    };
    require_match(is_match, path, &expected.to_string(), actual)
}

fn require_match(
    is_match: bool,
    path: &str,
    expected: &str,
    actual: &Value,
) -> Result<(), Mismatch> {
    if is_match {
        return Ok(());
    }
    let actual = if actual.is_null() { "absent".into() } else { actual.to_string() };
    Err(Mismatch::new(format!("{path}: {expected}"), format!("{path}: {actual}")))
}

fn match_at_most(limit: &Value, actual: &Value, path: &str) -> Result<(), Mismatch> {
    let count = actual.as_u64().unwrap_or(as_items(actual).len() as u64);
    require_match(Some(count) <= limit.as_u64(), path, &format!("at most {limit}"), &count.into())
}

fn contains(actual: &Value, expected: &Value) -> bool {
    match (actual, expected) {
        (Value::String(actual), _) => actual.contains(&to_scalar_string(expected)),
        (_, Value::Array(expected)) => contains_all(as_items(actual), expected),
        _ => contains_all(as_items(actual), std::slice::from_ref(expected)),
    }
}

/// Returns whether each item of `expected` matches a distinct item of `actual`, in any order.
fn contains_all(actual: &[Value], expected: &[Value]) -> bool {
    let mut unmatched: Vec<_> = actual.iter().collect();
    expected.iter().all(|expected| {
        let result = unmatched.iter().position(|actual| match_value(expected, actual, "").is_ok());
        result.map(|index| unmatched.remove(index)).is_some()
    })
}

fn is_between(actual: &Value, bounds: &[Value]) -> bool {
    fn compare_as<T: std::str::FromStr + PartialOrd>(a: &Value, b: &Value) -> Option<Ordering> {
        to_scalar_string(a).parse::<T>().ok()?.partial_cmp(&to_scalar_string(b).parse().ok()?)
    }
    let in_order = |a, b| {
        compare_as::<f64>(a, b).or(compare_as::<jiff::Timestamp>(a, b)).is_some_and(Ordering::is_le)
    };
    matches!(bounds, [low, high] if in_order(low, actual) && in_order(actual, high))
}

fn is_absent(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(flag) => !flag,
        Value::Number(number) => number.as_f64() == Some(0.0),
        Value::String(text) => text.is_empty() || text == "0s",
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
    }
}

fn as_items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// The API encodes some numbers as strings, so scalars are compared as strings.
fn to_scalar_string(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn is_match(expected: Value, actual: Value) -> bool {
        match_value(&expected, &actual, "").is_ok()
    }

    #[test]
    fn mismatch_names_the_field_path() {
        let pattern = json!({"policy": {"attempts": 5}});
        let result =
            check_pattern(pattern.as_object().unwrap(), &json!({"policy": {"attempts": 7}}));
        assert_eq!(result, Err(Mismatch::new("policy.attempts: 5", "policy.attempts: 7")));
    }

    #[test]
    fn absent_field_matches_false_and_zero_but_not_a_string() {
        assert!(is_match(json!({"a": false, "b": {"c": 0}, "d": "$absent", "e": []}), json!({})));
        assert!(!is_match(json!({"a": ""}), json!({})));
        assert!(!is_match(json!({"a": "$present"}), json!({"a": ""})));
        assert!(!is_match(json!({"a": "$absent"}), json!({"a": "x"})));
        assert!(is_match(json!({"a": 10}), json!({"a": "10", "b": 1})));
    }

    #[test]
    fn exists_matches_an_empty_object_but_not_a_missing_field() {
        assert!(is_match(json!({"a": "$exists"}), json!({"a": {}})));
        assert!(!is_match(json!({"a": "$exists"}), json!({})));
    }

    #[test]
    fn list_matches_all_items_in_any_order() {
        assert!(is_match(json!([1, 2]), json!([2, 1])));
        assert!(!is_match(json!([1, 2]), json!([1, 2, 3])));
        assert!(!is_match(json!([1, 1]), json!([1, 2])));
        assert!(is_match(json!({"$contains": [{"n": 1}]}), json!([{"n": 2}, {"n": 1}])));
        assert!(!is_match(json!({"$contains": [3]}), json!([1, 2])));
        assert!(is_match(json!({"$at_most": 2}), json!([1, 2])));
        assert!(!is_match(json!({"$at_most": 1}), json!([1, 2])));
    }

    #[test]
    fn between_compares_numbers_and_timestamps() {
        let day = json!({"$between": ["2030-01-01T00:00:00Z", "2030-01-02T00:00:00Z"]});
        assert!(is_match(day.clone(), json!("2030-01-01T12:00:00.5+01:00")));
        assert!(!is_match(day.clone(), json!("2030-01-02T00:00:01Z")));
        assert!(!is_match(day, Value::Null));
        assert!(is_match(json!({"$between": [5, 10]}), json!("9")));
        assert!(!is_match(json!({"$not": "a"}), json!("a")));
    }
}
