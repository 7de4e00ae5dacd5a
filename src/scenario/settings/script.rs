//! The settings of a script: its topics, and one hash for each step.

use indexmap::IndexMap;

use super::writer::{SettingsWriter, format_json};
use crate::scenario::{
    steps::{
        Acknowledge, Action, Call, Close, ConcurrentReceive, ExpectedStatus, Extend, Http, Message,
        Open, Publish, Quiet, Receive, Replies, Reply, Script, SendOnStream, SkipCondition,
    },
    workload::ApiFields,
};

pub(super) fn write_script(writer: &mut SettingsWriter, script: &Script) {
    // The last three fields are derived from the steps.
    let Script {
        file: _,
        level: _,
        source: _,
        is_slow: _,
        steps,
        topics,
        step_resources: _,
        delivery_sources: _,
        push_endpoints: _,
    } = script;
    for topic in topics {
        writer.enter_key("topics").set_value(topic, "{}");
    }
    for (index, step) in steps.iter().enumerate() {
        writer
            .enter_key("steps")
            .set_nested_hash(index, |writer| write_action(writer, &step.value));
    }
}

fn write_action(writer: &mut SettingsWriter, action: &Action) {
    match action {
        Action::Publish(publish) => write_publish(&mut writer.enter_key("publish"), publish),
        Action::Receive(receive) => write_receive(&mut writer.enter_key("receive"), receive),
        Action::Quiet(quiet) => write_quiet(&mut writer.enter_key("quiet"), quiet),
        Action::Ack(ack) => write_acknowledge(&mut writer.enter_key("ack"), ack),
        Action::Nack(nack) => write_acknowledge(&mut writer.enter_key("nack"), nack),
        Action::Extend(Extend { from, messages, to, status }) => {
            let mut writer = writer.enter_key("extend");
            writer.set_value("from", from);
            writer.set_hash("messages", messages);
            writer.set_value("to", to);
            write_status(&mut writer, status);
        }
        Action::Wait(duration) => writer.set_value("wait", duration),
        Action::Mark(name) => writer.set_value("mark", name),
        Action::Call(call) => write_call(&mut writer.enter_key("call"), call),
        Action::Http(http) => write_http(&mut writer.enter_key("http"), http),
        Action::Open(Open { stream, pull, from, request }) => {
            let mut writer = writer.enter_key("open");
            writer.set_optional("stream", stream.as_ref());
            writer.set_optional("pull", pull.as_ref());
            writer.set_value("from", from);
            write_fields(&mut writer, "request", request);
        }
        Action::Send(SendOnStream { stream, request }) => {
            writer.set_value("send.stream", stream);
            write_fields(writer, "send.request", request);
        }
        Action::Close(Close { stream, cancel }) => {
            writer.set_value("close.stream", stream);
            writer.set_unless_default("close.cancel", *cancel, false);
        }
        Action::SkipOn(SkipCondition::Rest) => writer.set_value("skip_on", "rest"),
        Action::SkipOn(SkipCondition::Gcp) => writer.set_value("skip_on", "gcp"),
    }
}

fn write_publish(writer: &mut SettingsWriter, Publish { topic, messages, status }: &Publish) {
    writer.set_value("topic", topic);
    for (index, message) in messages.iter().enumerate() {
        // `Message::data` combines `data`, `hex` and `size`, and groups are already expanded.
        let Message { name, data: _, hex: _, size: _, key, attributes, extra_attributes, count: _ } =
            message;
        let mut writer = writer.enter_key(index);
        writer.set_value("name", name);
        writer.set_hash("data", [message.data()]);
        writer.set_unless_default("key", key.as_str(), "");
        write_strings(&mut writer, "attributes", attributes);
        writer.set_unless_default("extra_attributes", *extra_attributes, 0);
    }
    write_status(writer, status);
}

fn write_receive(writer: &mut SettingsWriter, receive: &Receive) {
    let Receive {
        from,
        expect,
        allow,
        ordered,
        within,
        linger,
        at_most,
        not_before,
        since,
        reply,
        fields,
        save,
        request,
        response,
        status,
        meanwhile,
    } = receive;
    writer.set_value("from", from);
    writer.set_hash("expect", expect);
    writer.set_hash("allow", allow);
    writer.set_unless_default("ordered", *ordered, false);
    writer.set_optional("within", *within);
    writer.set_optional("linger", *linger);
    writer.set_optional("at_most", *at_most);
    writer.set_optional("not_before", *not_before);
    writer.set_optional("since", since.as_ref());
    write_replies(writer, reply);
    for (message_name, pattern) in fields {
        write_fields(&mut writer.enter_key("fields"), message_name, pattern);
    }
    write_strings(writer, "save", save);
    write_fields(writer, "request", request);
    writer.set_optional("response", response.clone().map(format_json));
    write_status(writer, status);
    if let Some(ConcurrentReceive { from, reply, at_most }) = meanwhile {
        let mut writer = writer.enter_key("meanwhile");
        writer.set_value("from", from);
        write_replies(&mut writer, reply);
        writer.set_optional("at_most", *at_most);
    }
}

fn write_quiet(writer: &mut SettingsWriter, quiet: &Quiet) {
    let Quiet { from, duration, allow, at_most, starts_within } = quiet;
    writer.set_value("from", from);
    writer.set_value("for", duration);
    writer.set_hash("allow", allow);
    writer.set_optional("at_most", *at_most);
    writer.set_optional("starts_within", *starts_within);
}

fn write_acknowledge(writer: &mut SettingsWriter, step: &Acknowledge) {
    let Acknowledge { from, messages, if_received, pad_to, status } = step;
    writer.set_value("from", from);
    writer.set_hash("messages", messages);
    writer.set_unless_default("if_received", *if_received, false);
    writer.set_optional("pad_to", *pad_to);
    write_status(writer, status);
}

fn write_call(writer: &mut SettingsWriter, call: &Call) {
    let Call { method, request, status, response, details, within, repeat_for, save } = call;
    writer.set_value("method", method.0.name());
    write_fields(writer, "request", request);
    write_status(writer, status);
    write_fields(writer, "response", response);
    writer.set_optional("details", details.clone().map(format_json));
    writer.set_optional("within", *within);
    writer.set_optional("repeat_for", *repeat_for);
    write_strings(writer, "save", save);
}

fn write_http(writer: &mut SettingsWriter, http: &Http) {
    let Http { method, path, headers, body, status, response, repeat_for, save } = http;
    writer.set_value("method", method.name());
    writer.set_value("path", path);
    write_strings(writer, "headers", headers);
    writer.set_optional("body", body.clone().map(format_json));
    writer.set_unless_default("status", status.unwrap_or(200), 200);
    write_fields(writer, "response", response);
    writer.set_optional("repeat_for", *repeat_for);
    write_strings(writer, "save", save);
}

/// Does not use `Display`, which is report text and may be reworded.
fn write_status(writer: &mut SettingsWriter, status: &ExpectedStatus) {
    match status {
        ExpectedStatus::Ok => {}
        ExpectedStatus::OneOf(codes) => {
            writer.set_hash("status", codes.iter().map(|code| code.name()))
        }
        ExpectedStatus::Rejected => writer.set_value("status", "refused"),
        ExpectedStatus::Preferably(code) => writer.set_value("status.preferably", code.name()),
        ExpectedStatus::Temporary => writer.set_value("status", "temporary"),
    }
}

fn write_replies(writer: &mut SettingsWriter, Replies { default_replies, by_message }: &Replies) {
    let format_reply = |reply: &Reply| match reply {
        Reply::Hold => "hold".to_owned(),
        Reply::Ack => "ack".to_owned(),
        Reply::Nack => "nack".to_owned(),
        Reply::Http(status) => status.to_string(),
    };
    if default_replies.iter().any(|reply| *reply != Reply::Hold) {
        writer.set_hash("reply", default_replies.iter().map(format_reply));
    }
    for (message_name, replies) in by_message {
        writer.enter_key("reply").set_hash(message_name, replies.iter().map(format_reply));
    }
}

fn write_fields(writer: &mut SettingsWriter, key: &str, fields: &ApiFields) {
    if !fields.is_empty() {
        writer.set_value(key, format_json(fields.clone()));
    }
}

fn write_strings(writer: &mut SettingsWriter, key: &str, entries: &IndexMap<String, String>) {
    for (name, value) in entries {
        writer.enter_key(key).set_value(name, value);
    }
}
