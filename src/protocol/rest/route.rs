//! Converts between calls and HTTP requests. The resource name is in the path, and the other fields
//! are in the body or query string.

use bytes::Bytes;
use http::header;
use percent_encoding::{AsciiSet, percent_decode_str, utf8_percent_encode};
use prost::Message as _;
use prost_reflect::{DynamicMessage, ReflectMessage, Value};

use super::json;
use crate::protocol::{
    Code, Method, Request, Status, USER_AGENT, method::Route, names::PERCENT_ENCODED,
};

const PERCENT_ENCODED_IN_PATH: &AsciiSet = &PERCENT_ENCODED.remove(b'/').remove(b'@');

/// The query parameters that every Google API accepts, besides those that start with `$`.
const SYSTEM_PARAMETERS: [&str; 11] = [
    "access_token",
    "alt",
    "callback",
    "fields",
    "key",
    "oauth_token",
    "prettyPrint",
    "quotaUser",
    "uploadType",
    "upload_protocol",
    "userIp",
];

/// The part of the request message that is the HTTP body. The remaining fields are in the query
/// string.
enum BodyMapping {
    None,
    Whole,
    Field(&'static str),
}

fn get_body_mapping(method: Method, route: Route) -> BodyMapping {
    match route.verb {
        "GET" | "DELETE" => BodyMapping::None,
        _ if method == Method::CREATE_SCHEMA => BodyMapping::Field("schema"),
        _ => BodyMapping::Whole,
    }
}

/// Returns the error for a `method` that has no REST route.
pub(crate) fn build_no_route_error(method: Method) -> Status {
    Status::new(Code::Unimplemented, format!("{method} is not available over REST"))
}

pub fn encode_request(
    method: Method,
    resource: &str,
    request: Request,
) -> Result<http::Request<Bytes>, Status> {
    let route = method.route().ok_or_else(|| build_no_route_error(method))?;
    let mut message = json::to_dynamic_message(method.request_descriptor(), request.into())?;
    message.clear_field_by_name(method.resource_field());
    let (body, query) = match get_body_mapping(method, route) {
        BodyMapping::None => (Bytes::new(), write_query(&message)?),
        BodyMapping::Whole => (json::encode_message(&message)?, String::new()),
        BodyMapping::Field(name) => {
            let field = message.take_field_by_name(name);
            let body =
                field.as_ref().and_then(Value::as_message).map(json::encode_message).transpose()?;
            (body.unwrap_or_default(), write_query(&message)?)
        }
    };
    let path = utf8_percent_encode(resource, PERCENT_ENCODED_IN_PATH);
    http::Request::builder()
        .method(route.verb)
        .uri(format!("/v1/{path}{}{query}", route.suffix))
        .header(header::CONTENT_TYPE, json::CONTENT_TYPE)
        .header(header::USER_AGENT, USER_AGENT)
        .body(body)
        .map_err(|error| {
            Status::invalid_argument(format!(
                "resource name {resource:?} is not valid in a URL: {error}"
            ))
        })
}

fn write_query(message: &DynamicMessage) -> Result<String, Status> {
    let fields = serde_json::to_value(message).map_err(json::build_conversion_error)?;
    let mut query = form_urlencoded::Serializer::new(String::new());
    for (name, value) in fields.as_object().into_iter().flatten() {
        query.append_pair(name, &value.as_str().map_or_else(|| value.to_string(), str::to_owned));
    }
    let query = query.finish();
    Ok(if query.is_empty() { query } else { format!("?{query}") })
}

/// Returns the method and its request, encoded as protobuf.
pub fn decode_request(head: &http::request::Parts, body: &[u8]) -> Result<(Method, Bytes), Status> {
    let path = head.uri.path();
    let verb = get_verb(head);
    let (method, route, resource) = find_route(verb, path).ok_or_else(|| {
        Status::from_untrusted_text(Code::NotFound, &format!("no route matches {verb} {path}"))
    })?;
    let query = read_query(head.uri.query().unwrap_or(""));
    let mut message = json::decode_strict_message(method.request_descriptor(), query.as_bytes())?;
    match get_body_mapping(method, route) {
        BodyMapping::None => {}
        BodyMapping::Whole => {
            let mut body = json::decode_strict_message(method.request_descriptor(), body)?;
            message.take_fields().for_each(|(field, value)| body.set_field(&field, value));
            message = body;
        }
        BodyMapping::Field(name) => {
            if let Some(Value::Message(field)) = message.get_field_by_name_mut(name) {
                *field = json::decode_strict_message(field.descriptor(), body)?;
            }
        }
    }
    // Without its wrapper field, an update would reset every field in the mask.
    if let Some((wrapper, _)) = method.resource_field().split_once('.')
        && !message.has_field_by_name(wrapper)
    {
        return Err(Status::invalid_argument(format!(
            "the {method} body has no {wrapper:?} field"
        )));
    }
    let resource = percent_decode_str(resource).decode_utf8_lossy().into_owned();
    set_string_field(&mut message, method.resource_field(), resource);
    Ok((method, message.encode_to_vec().into()))
}

/// Java's HTTP client cannot send PATCH, so it sends POST and names the method in a header.
fn get_verb(head: &http::request::Parts) -> &str {
    match head.headers.get("x-http-method-override").map(|verb| verb.to_str()) {
        Some(Ok(verb)) if head.method == http::Method::POST => verb,
        _ => head.method.as_str(),
    }
}

/// Converts the request fields in `query` to a JSON object. Numbers can remain strings, except for
/// the enum `view`.
fn read_query(query: &str) -> String {
    let mut fields = serde_json::Map::new();
    for (name, value) in form_urlencoded::parse(query.as_bytes()) {
        let value: serde_json::Value = match &*name {
            name if name.starts_with('$') || SYSTEM_PARAMETERS.contains(&name) => continue,
            "view" => value.parse::<i32>().map_or_else(|_| (&*value).into(), Into::into),
            "updateMask" | "update_mask" => to_camel_case(&value).into(),
            _ => value.into(),
        };
        fields.insert(name.into_owned(), value);
    }
    serde_json::Value::Object(fields).to_string()
}

fn to_camel_case(text: &str) -> String {
    let mut words = text.split('_');
    let mut converted = words.next().unwrap_or_default().to_owned();
    for word in words {
        let mut characters = word.chars();
        converted.extend(characters.next().map(|initial| initial.to_ascii_uppercase()));
        converted.extend(characters);
    }
    converted
}

fn find_route<'p>(verb: &str, path: &'p str) -> Option<(Method, Route, &'p str)> {
    let path = path.strip_prefix("/v1/")?;
    Method::ALL.iter().find_map(|&method| {
        let route = method.route().filter(|route| route.verb == verb)?;
        let resource = path.strip_suffix(route.suffix)?;
        let mut parts = resource.strip_prefix("projects/")?.split('/').skip(1);
        let noun = match (parts.next(), parts.next(), parts.next()) {
            (None, ..) => "project",
            (Some(collection), Some(id), None) if !id.contains(':') => {
                collection.strip_suffix('s')?
            }
            _ => return None,
        };
        (noun == route.resource_type).then_some((method, route, resource))
    })
}

fn set_string_field(message: &mut DynamicMessage, path: &str, text: String) {
    match path.split_once('.') {
        None => message.set_field_by_name(path, Value::String(text)),
        Some((outer, rest)) => {
            if let Some(Value::Message(inner)) = message.get_field_by_name_mut(outer) {
                set_string_field(inner, rest, text);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the request line and body of a call, and asserts that they decode to the same call.
    fn round_trip_request(method: Method, resource: &str, fields: &str) -> String {
        let mut message =
            json::decode_message(method.request_descriptor(), fields.as_bytes()).unwrap();
        set_string_field(&mut message, method.resource_field(), resource.into());
        let request = Request::encode(&message);
        let (head, body) = encode_request(method, resource, request.clone()).unwrap().into_parts();
        let (read_method, read_request) = decode_request(&head, &body).unwrap();
        assert_eq!((read_method, &*read_request), (method, request.message()));
        format!("{} {} {}", head.method, head.uri, String::from_utf8_lossy(&body))
    }

    #[test]
    fn every_route_decodes_to_its_method() {
        for (method, route) in
            Method::ALL.iter().filter_map(|&method| Some((method, method.route()?)))
        {
            let resource = match route.resource_type {
                "project" => "projects/example.com:shop".into(),
                noun => format!("projects/shop/{noun}s/a+b%c"),
            };
            let fields = if method == Method::CREATE_SCHEMA { r#"{"schema":{}}"# } else { "" };
            round_trip_request(method, &resource, fields);
        }
    }

    #[test]
    fn fields_are_encoded_in_path_query_or_body() {
        assert_eq!(
            round_trip_request(
                Method::LIST_TOPICS,
                "projects/p",
                r#"{"pageSize":2,"pageToken":"a&b"}"#
            ),
            "GET /v1/projects/p/topics?pageSize=2&pageToken=a%26b "
        );
        assert_eq!(
            round_trip_request(
                Method::PULL,
                "projects/p/subscriptions/a%b",
                r#"{"maxMessages":1}"#
            ),
            r#"POST /v1/projects/p/subscriptions/a%25b:pull {"maxMessages":1}"#
        );
        let fields = r#"{"schemaId":"s","schema":{"type":"AVRO"}}"#;
        assert_eq!(
            round_trip_request(Method::CREATE_SCHEMA, "projects/p", fields),
            r#"POST /v1/projects/p/schemas?schemaId=s {"type":"AVRO"}"#
        );
    }
}
