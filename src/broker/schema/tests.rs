//! Tests which data each kind of schema accepts.

use super::*;

const LINKED_LIST: &str = r#"{"type": "record", "name": "Node", "namespace": "shop", "fields": [
    {"name": "value", "type": "int"}, {"name": "next", "type": ["null", "Node"]}]}"#;

fn parse_schema(kind: Type, definition: &str) -> Result<ParsedSchema, Status> {
    let definition = definition.into();
    ParsedSchema::parse(&Schema { r#type: kind.into(), definition, ..Default::default() })
}

fn is_valid_avro_json(definition: &str, data: &str) -> bool {
    let schema = parse_schema(Type::Avro, definition).unwrap();
    schema.validate_data(data.as_bytes(), Encoding::Json).is_ok()
}

fn is_valid_avro_binary(definition: &str, data: &[u8]) -> bool {
    parse_schema(Type::Avro, definition).unwrap().validate_data(data, Encoding::Binary).is_ok()
}

#[test]
fn invalid_definitions_are_rejected() {
    assert!(parse_schema(Type::Avro, r#"{"type": "record"}"#).is_err());
    assert!(parse_schema(Type::ProtocolBuffer, "message A { Missing m = 1; }").is_err());
}

#[test]
fn avro_json_union_must_name_its_branch() {
    let is_valid = |data| is_valid_avro_json(r#"["null", "string", "int"]"#, data);
    for data in ["null", r#"{"string": "x"}"#, r#"{"int": 1}"#] {
        assert!(is_valid(data), "{data}");
    }
    for data in [r#""x""#, "1", r#"{"int": "x"}"#, r#"{"long": 1}"#, r#"{"null": null}"#, "{}"] {
        assert!(!is_valid(data), "{data}");
    }
}

#[test]
fn avro_json_resolves_named_types() {
    let definition = r#"{"type": "record", "name": "Order", "namespace": "shop", "fields": [
        {"name": "from", "type": {"type": "record", "name": "Address", "fields": [
            {"name": "zip", "type": ["null", "string"]}]}},
        {"name": "to", "type": "Address"}]}"#;
    let is_valid = |data| is_valid_avro_json(definition, data);
    assert!(is_valid(r#"{"from": {"zip": null}, "to": {"zip": {"string": "1"}}}"#));
    assert!(!is_valid(r#"{"from": {"zip": null}, "to": {"zip": "1"}}"#));
    assert!(!is_valid(r#"{"from": {"zip": null}}"#));
    assert!(!is_valid(r#"{"from": {"zip": null}, "to": {"zip": null}, "via": 1}"#));
    let list = r#"{"value": 1, "next": {"shop.Node": {"value": 2, "next": null}}}"#;
    assert!(is_valid_avro_json(LINKED_LIST, list));
}

#[test]
fn avro_scalars_and_collections_are_validated_in_both_encodings() {
    let fixed = r#"{"type": "fixed", "name": "F", "size": 2}"#;
    let enumeration = r#"{"type": "enum", "name": "E", "symbols": ["A", "B"]}"#;
    let array = r#"{"type": "array", "items": "int"}"#;
    let map = r#"{"type": "map", "values": "boolean"}"#;
    let date = r#"["null", {"type": "int", "logicalType": "date"}]"#;
    /// A definition, and a valid and an invalid value in each encoding.
    type Row<'a> = (&'a str, [&'a str; 2], [&'a [u8]; 2]);
    let rows: [Row; 9] = [
        (r#""int""#, ["-1", "2147483648"], [b"\x01", b"\x80\x80\x80\x80\x10"]),
        (r#""double""#, ["1", r#""1""#], [&[0; 8], &[0; 9]]),
        (r#""string""#, [r#""é""#, "1"], [b"\x02x", b"\x02\xff"]),
        (r#""bytes""#, [r#""ÿ""#, r#""東""#], [b"\x02\xff", b"\x04x"]),
        (fixed, [r#""aÿ""#, r#""a""#], [b"ab", b"a"]),
        (enumeration, [r#""B""#, r#""C""#], [b"\x02", b"\x04"]),
        (array, ["[1, 2]", "[1.5]"], [b"\x03\x04\x02\x04\x02\x06\x00", b"\x04\x02\x04"]),
        (map, [r#"{"k": true}"#, r#"{"k": 1}"#], [b"\x02\x02k\x01\x00", b"\x02\x02k\x02\x00"]),
        (date, [r#"{"int": 1}"#, r#"{"date": 1}"#], [b"\x02\x02", b"\x04\x02"]),
    ];
    for (definition, json, binary) in rows {
        let json_results = json.map(|data| is_valid_avro_json(definition, data));
        assert_eq!(json_results, [true, false], "{definition}");
        let binary_results = binary.map(|data| is_valid_avro_binary(definition, data));
        assert_eq!(binary_results, [true, false], "{definition}");
    }
}

#[test]
fn avro_binary_linked_list_may_be_long() {
    for node_count in [1, 11, 100_000] {
        let data = [b"\x02\x02".repeat(node_count - 1), b"\x02\x00".to_vec()].concat();
        assert!(is_valid_avro_binary(LINKED_LIST, &data));
        assert!(!is_valid_avro_binary(LINKED_LIST, &data[..data.len() - 1]));
    }
}

#[test]
fn avro_binary_validation_terminates_on_values_without_bytes() {
    let endless = r#"{"type": "record", "name": "A", "fields": [{"name": "a", "type": "A"}]}"#;
    assert!(!is_valid_avro_binary(endless, b"x"));
    let nulls = r#"{"type": "array", "items": "null"}"#;
    assert!(!is_valid_avro_binary(nulls, b"\xfe\xff\xff\xff\xff\xff\xff\xff\x7f\x00"));
}

#[test]
fn protobuf_schema_accepts_only_matching_data() {
    let definition = "syntax = 'proto3'; message A { message B { int32 n = 1; } B b = 1; }";
    let schema = parse_schema(Type::ProtocolBuffer, definition).unwrap();
    let is_valid = |data: &[u8], encoding| schema.validate_data(data, encoding).is_ok();
    assert!(is_valid(br#"{"b": {"n": 1}}"#, Encoding::Json));
    assert!(!is_valid(br#"{"c": 1}"#, Encoding::Json));
    assert!(is_valid(b"\x0a\x02\x08\x01", Encoding::Binary));
    assert!(!is_valid(b"\x0a\x05", Encoding::Binary));
}

#[test]
fn proto2_required_fields_are_enforced_at_every_depth() {
    let definition = "syntax = 'proto2';
        message A { message B { required int32 n = 1; } required int32 id = 1; repeated B b = 2; }";
    let schema = parse_schema(Type::ProtocolBuffer, definition).unwrap();
    let is_valid = |data: &[u8], encoding| schema.validate_data(data, encoding).is_ok();
    assert!(is_valid(br#"{"id": 0, "b": [{"n": 0}]}"#, Encoding::Json));
    assert!(!is_valid(br#"{"b": [{"n": 0}]}"#, Encoding::Json));
    assert!(!is_valid(br#"{"id": 0, "b": [{}]}"#, Encoding::Json));
    assert!(is_valid(b"\x08\x00\x12\x02\x08\x00", Encoding::Binary));
    assert!(!is_valid(b"\x12\x02\x08\x00", Encoding::Binary));
    assert!(!is_valid(b"\x08\x00\x12\x00", Encoding::Binary));
}
