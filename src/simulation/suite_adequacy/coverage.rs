//! Every RPC and field of the API must be exercised by a case, or be exempt for a stated reason.
//!
//! An item is `call METHOD`, `set MESSAGE.FIELD`, `update MESSAGE.FIELD` or `return MESSAGE.FIELD`.
//! A field is set if a request has it, updated if an update mask names it, and returned if a
//! step's pattern checks it.

use std::{collections::BTreeSet, sync::Arc};

use bytes::Bytes;
use parking_lot::Mutex;
use prost_reflect::{DynamicMessage, FieldDescriptor, MessageDescriptor, ReflectMessage, Value};

use super::{
    coverage_exemptions::EXEMPTIONS,
    field_mutation::{CheckedField, list_checked_fields, list_delivery_fields},
    harness::{ScriptCase, load_script_cases},
    interceptor::{CallInfo, Interceptor, Response},
};
use crate::{
    outcome::Verdict,
    protocol::Method,
    scenario::steps::{Action, DeliveryChannel},
};

type Items = BTreeSet<String>;

fn format_item(usage: &str, field: &FieldDescriptor) -> String {
    format!("{usage} {}.{}", field.parent_message().name(), field.name())
}

/// Returns the field's type if it is a message of the API, as opposed to a map or a timestamp.
fn get_nested_descriptor(field: &FieldDescriptor) -> Option<MessageDescriptor> {
    let descriptor = field.kind().as_message()?.clone();
    (!field.is_map() && descriptor.package_name() != "google.protobuf").then_some(descriptor)
}

/// Returns the field of an update request that holds the resource.
fn find_updated_resource(request: &MessageDescriptor) -> Option<MessageDescriptor> {
    request.get_field_by_name("update_mask")?;
    request.fields().find_map(|field| get_nested_descriptor(&field))
}

#[derive(Default)]
struct CoverageRecorder {
    items: Mutex<Items>,
}

impl CoverageRecorder {
    fn record_set_fields(&self, message: &DynamicMessage) {
        for (field, value) in message.fields() {
            self.items.lock().insert(format_item("set", &field));
            let values = value.as_list().unwrap_or(std::slice::from_ref(value));
            let nested_messages = values.iter().filter_map(Value::as_message);
            nested_messages.for_each(|nested| self.record_set_fields(nested));
        }
    }

    fn record_updated_fields(&self, request: &DynamicMessage) {
        let Some(resource) = find_updated_resource(&request.descriptor()) else { return };
        let mask = request.get_field_by_name("update_mask").unwrap();
        let mask: prost_types::FieldMask = mask.as_message().unwrap().transcode_to().unwrap();
        let fields = mask.paths.iter().filter_map(|path| resource.get_field_by_name(path));
        self.items.lock().extend(fields.map(|field| format_item("update", &field)));
    }

    fn record_returned_fields(
        &self,
        method: Method,
        fields: impl IntoIterator<Item = CheckedField>,
    ) {
        for CheckedField { path, .. } in fields {
            path.iter().try_fold(method.response_descriptor(), |descriptor, name| {
                let field = descriptor.get_field_by_json_name(name)?;
                self.items.lock().insert(format_item("return", &field));
                get_nested_descriptor(&field)
            });
        }
    }

    /// Records what the interceptor cannot observe: patterns, and later requests on a stream.
    fn record_steps(&self, case: &ScriptCase) {
        let stream_method = Method::STREAMING_PULL;
        for step in &case.script.steps {
            match &step.value {
                Action::Call(call) => {
                    let fields = list_checked_fields(&[], &call.response);
                    self.record_returned_fields(call.method.0, fields);
                }
                Action::Receive(receive) => {
                    let method = match case.script.delivery_sources[&receive.from].channel {
                        DeliveryChannel::Push => continue,
                        DeliveryChannel::Stream(_) => stream_method,
                        DeliveryChannel::Pull | DeliveryChannel::OpenPull(_) => Method::PULL,
                    };
                    if let Some(pattern) = &receive.response {
                        self.record_returned_fields(method, list_checked_fields(&[], pattern));
                    }
                    let fields = receive.fields.values().flat_map(list_delivery_fields);
                    self.record_returned_fields(method, fields);
                }
                Action::Send(send) => {
                    let descriptor = stream_method.request_descriptor();
                    let request = DynamicMessage::deserialize(descriptor, &send.request).unwrap();
                    self.record_set_fields(&request);
                }
                _ => {}
            }
        }
    }
}

impl Interceptor for CoverageRecorder {
    fn intercept_request(&self, call: CallInfo<'_>, request: &mut Bytes) -> Option<Response> {
        self.items.lock().insert(format!("call {}", call.method.name()));
        let request = DynamicMessage::decode(call.method.request_descriptor(), request.clone());
        let request = request.unwrap();
        self.record_set_fields(&request);
        self.record_updated_fields(&request);
        None
    }
}

/// Lists the items of the API. The fields within an exempt field or method are omitted.
fn list_api_items(exempt_items: &Items) -> Items {
    let mut items = Items::new();
    for method in Method::ALL {
        let call_item = format!("call {}", method.name());
        let is_exempt = exempt_items.contains(&call_item);
        items.insert(call_item);
        if is_exempt {
            continue;
        }
        collect_field_items("set", &method.request_descriptor(), exempt_items, &mut items);
        collect_field_items("return", &method.response_descriptor(), exempt_items, &mut items);
        if let Some(resource) = find_updated_resource(&method.request_descriptor()) {
            items.extend(resource.fields().map(|field| format_item("update", &field)));
        }
    }
    items
}

fn collect_field_items(
    usage: &str,
    descriptor: &MessageDescriptor,
    exempt_items: &Items,
    items: &mut Items,
) {
    for field in descriptor.fields() {
        let item = format_item(usage, &field);
        let is_exempt = exempt_items.contains(&item);
        if items.insert(item)
            && !is_exempt
            && let Some(nested) = get_nested_descriptor(&field)
        {
            collect_field_items(usage, &nested, exempt_items, items);
        }
    }
}

/// An exemption such as `set,return A.b` is short for `set A.b` and `return A.b`.
fn list_exempt_items() -> Items {
    let mut items = Items::new();
    for entry in EXEMPTIONS.iter().flat_map(|exemption| {
        assert!(!exemption.reason.is_empty());
        exemption.items
    }) {
        let (usages, name) = entry.split_once(' ').unwrap();
        items.extend(usages.split(',').map(|usage| format!("{usage} {name}")));
    }
    items
}

#[test]
fn every_rpc_and_field_is_exercised_or_exempt() {
    let recorder = Arc::new(CoverageRecorder::default());
    let mut failed_ids = Vec::new();
    for case in load_script_cases() {
        if case.run_all_steps(recorder.clone()).verdict != Verdict::Pass {
            failed_ids.push(case.id().to_owned());
        }
        recorder.record_steps(&case);
    }
    let exercised_items = recorder.items.lock();
    let exempt_items = list_exempt_items();
    let api_items = list_api_items(&exempt_items);
    let unexercised_items = &api_items - &*exercised_items;
    let missing_items = &unexercised_items - &exempt_items;
    let obsolete_items = &exempt_items - &unexercised_items;
    println!("{} items, of which {} are exempt", api_items.len(), exempt_items.len());
    assert!(
        failed_ids.is_empty() && missing_items.is_empty() && obsolete_items.is_empty(),
        "cases that the reference broker does not pass: {failed_ids:#?}\n\
         items that need a case or an entry in EXEMPTIONS: {missing_items:#?}\n\
         entries in EXEMPTIONS that are exercised or do not exist: {obsolete_items:#?}"
    );
}
