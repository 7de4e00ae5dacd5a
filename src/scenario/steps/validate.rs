//! Validates each step against the preceding steps and the API.

use std::{collections::HashSet, mem};

use http::{HeaderName, HeaderValue};
use indexmap::IndexMap;
use prost_reflect::MessageDescriptor;

use super::{
    actions::{Action, Call, Http, Open, Publish, Receive},
    api::{validate_field_names, validate_operators, validate_request},
    scope::{MAX_MESSAGES, Scope, ensure_valid},
    script::{DeliveryChannel, DeliverySource, Script, Step},
    status_and_reply::{ExpectedStatus, Replies},
    template::Variables,
};
use crate::{
    outcome::Level,
    protocol::Method,
    scenario::{
        names::validate_resource_name,
        suggestions::format_unknown_name,
        validation_error::ValidationError,
        workload::{ApiFields, Subscription},
    },
};

/// The fields of a delivery that `fields` and `save` can read. The last four are for push only.
const DELIVERY_FIELDS: [&str; 10] = [
    "ackId",
    "messageId",
    "publishTime",
    "attributes",
    "orderingKey",
    "deliveryAttempt",
    "method",
    "headers",
    "body",
    "token",
];
const MAX_PUBLISHED_BYTES: usize = 256 << 20;

/// The keys of a scenario file that only a script has. See [`Script`] for the fields.
pub struct ScriptConfig {
    pub file: String,
    pub level: Level,
    pub source: String,
    pub is_slow: bool,
    pub steps: Vec<Step>,
}

impl ScriptConfig {
    /// Validates the steps against the API and the declared `topics` and `subscriptions`.
    pub fn into_script(
        self,
        topics: impl IntoIterator<Item = String>,
        subscriptions: &IndexMap<String, Subscription>,
    ) -> Result<Script, ValidationError> {
        let Self { file, level, source, is_slow, mut steps } = self;
        if steps.is_empty() {
            return Err(ValidationError::invalid_value("steps", "at least one step is required"));
        }
        let mut scope = Scope::new(topics, subscriptions, &steps);
        for (index, step) in steps.iter_mut().enumerate() {
            scope.validate_action(&mut step.value).map_err(|message| {
                ValidationError::invalid_value(index, message).with_parent("steps")
            })?;
        }
        let Scope { topics, step_resources, delivery_sources, push_endpoints, .. } = scope;
        Ok(Script {
            file,
            level,
            source,
            is_slow,
            steps,
            topics,
            step_resources,
            delivery_sources,
            push_endpoints,
        })
    }
}

impl Scope<'_> {
    fn validate_action(&mut self, action: &mut Action) -> Result<(), String> {
        match action {
            Action::Publish(publish) => self.validate_publish(publish),
            Action::Receive(receive) => self.validate_receive(receive),
            Action::Quiet(quiet) => {
                self.resolve_readable_source(&quiet.from)?;
                self.expand_groups(&mut quiet.allow)
            }
            Action::Ack(step) | Action::Nack(step) => {
                self.validate_acknowledge(&step.from, &mut step.messages, &step.status).map(drop)
            }
            Action::Extend(extend) => {
                let source =
                    self.validate_acknowledge(&extend.from, &mut extend.messages, &extend.status)?;
                ensure_valid(
                    source.channel != DeliveryChannel::Push,
                    "`extend` is not valid for a push subscription",
                )?;
                ensure_valid(
                    extend.to.0.subsec_nanos() == 0,
                    &format!("`to` must be a whole number of seconds, found {}", extend.to),
                )
            }
            Action::Mark(name) => {
                self.marks.insert(name.clone());
                Ok(())
            }
            Action::Call(call) => self.validate_call(call),
            Action::Http(http) => self.validate_http(http),
            Action::Open(open) => self.validate_open(open),
            Action::Send(send) => {
                self.require_open_stream(&send.stream)?;
                self.validate_request_fields(
                    &send.request,
                    &Method::STREAMING_PULL.request_descriptor(),
                )
            }
            Action::Close(close) => {
                self.require_open_stream(&close.stream)?;
                self.open_streams.shift_remove(&close.stream);
                Ok(())
            }
            Action::Wait(_) | Action::SkipOn(_) => Ok(()),
        }
    }

    fn validate_publish(&mut self, publish: &mut Publish) -> Result<(), String> {
        self.expand_text(&publish.topic)?;
        if !publish.topic.starts_with('$') {
            validate_resource_name(&publish.topic).map_err(|error| error.message)?;
        }
        for message in mem::take(&mut publish.messages) {
            let mut size = message.len().saturating_add(16 * usize::from(message.extra_attributes));
            let attributes = message.attributes.iter().flat_map(|(key, value)| [key, value]);
            for text in attributes.chain([&message.key]) {
                size = size.saturating_add(self.expand_text(text)?.len());
            }
            let count = message.count.map_or(1, |count| count.0 as usize);
            self.published_bytes = self.published_bytes.saturating_add(size.saturating_mul(count));
            let message_count = self.messages.len() + count;
            if message_count > MAX_MESSAGES {
                return Err(format!(
                    "the script publishes {message_count} messages, which exceeds the limit of \
                     {MAX_MESSAGES}"
                ));
            }
            if self.published_bytes > MAX_PUBLISHED_BYTES {
                return Err(format!(
                    "the script publishes {} bytes, which exceeds the limit of \
                     {MAX_PUBLISHED_BYTES} bytes",
                    self.published_bytes
                ));
            }
            let members = message.expand_group()?;
            let names: Vec<_> = members.iter().map(|member| member.name.clone()).collect();
            for name in &names {
                self.define_messages(name, vec![name.clone()])?;
            }
            if message.count.is_some() {
                self.define_messages(&message.name, names)?;
            }
            publish.messages.extend(members);
        }
        Ok(())
    }

    fn validate_receive(&mut self, receive: &mut Receive) -> Result<(), String> {
        let source = self.resolve_readable_source(&receive.from)?;
        self.expand_groups(&mut receive.expect)?;
        self.expand_groups(&mut receive.allow)?;
        self.validate_replies(&mut receive.reply, &source)?;
        for name in receive.expect.iter().chain(&receive.allow) {
            self.received.insert((source.subscription.clone(), name.clone()));
        }
        if let Some(meanwhile) = &mut receive.meanwhile {
            let other_source = self.resolve_readable_source(&meanwhile.from)?;
            ensure_valid(
                other_source != source,
                "`meanwhile.from` must differ from the step's `from`",
            )?;
            self.validate_replies(&mut meanwhile.reply, &other_source)?;
        }
        if let Some(mark) = &receive.since {
            ensure_valid(receive.not_before.is_some(), "`since` requires `not_before`")?;
            ensure_valid(
                self.marks.contains(mark),
                &format_unknown_name("mark", mark, &self.marks),
            )?;
        }
        self.validate_expectations(receive, &source)?;
        self.validate_delivery_fields(receive)
    }

    fn validate_expectations(
        &mut self,
        receive: &Receive,
        source: &DeliverySource,
    ) -> Result<(), String> {
        let expects_error = receive.status != ExpectedStatus::Ok;
        let expects_messages = !receive.expect.is_empty();
        ensure_valid(
            !(expects_error && expects_messages),
            "`receive` cannot have both `expect` and an error `status`",
        )?;
        ensure_valid(
            expects_error || expects_messages || receive.response.is_some(),
            "`receive` requires `expect`, `response` or `status`; to expect no messages, use `quiet`",
        )?;
        ensure_valid(
            source.channel != DeliveryChannel::Push
                || (!expects_error && receive.response.is_none()),
            "`status` and `response` are not valid for a push subscription; use `fields`",
        )?;
        ensure_valid(
            source.channel == DeliveryChannel::Pull || receive.request.is_empty(),
            "`request` requires a subscription with `delivery: pull`",
        )?;
        let method = if matches!(source.channel, DeliveryChannel::Stream(_)) {
            Method::STREAMING_PULL
        } else {
            Method::PULL
        };
        self.validate_request_fields(&receive.request, &method.request_descriptor())?;
        receive.response.iter().try_for_each(|pattern| {
            self.validate_response_pattern(pattern, &method.response_descriptor())
        })
    }

    fn validate_delivery_fields(&mut self, receive: &mut Receive) -> Result<(), String> {
        let validate_field = |field: &str| {
            ensure_valid(
                DELIVERY_FIELDS.contains(&field),
                &format_unknown_name("field", field, DELIVERY_FIELDS),
            )
        };
        for pattern in receive.fields.values() {
            self.validate_pattern(pattern)?;
            pattern.keys().try_for_each(|field| validate_field(field))?;
        }
        self.expand_group_keys(&mut receive.fields)?;
        let expected: HashSet<_> = receive.expect.iter().collect();
        if let Some(name) = receive.fields.keys().find(|name| !expected.contains(name)) {
            return Err(format!("`fields` refers to `{name}`, which is not in `expect`"));
        }
        ensure_valid(receive.save.is_empty() || !expected.is_empty(), "`save` requires `expect`")?;
        let mut saved_fields = receive.save.values().filter_map(|path| path.split('.').next());
        saved_fields.try_for_each(validate_field)?;
        self.define_saved_variables(&receive.save)
    }

    fn validate_replies(
        &self,
        replies: &mut Replies,
        source: &DeliverySource,
    ) -> Result<(), String> {
        let is_valid = source.channel == DeliveryChannel::Push || !replies.has_http_status();
        ensure_valid(is_valid, "an HTTP status in `reply` requires a push subscription")?;
        self.expand_group_keys(&mut replies.by_message)
    }

    fn validate_acknowledge(
        &mut self,
        from: &str,
        messages: &mut Vec<String>,
        status: &ExpectedStatus,
    ) -> Result<DeliverySource, String> {
        let source = self.resolve_source(from)?;
        ensure_valid(
            source.channel != DeliveryChannel::Push || *status == ExpectedStatus::Ok,
            "`status` is not valid for a push subscription",
        )?;
        self.expand_groups(messages)?;
        let is_received =
            |name: &String| self.received.contains(&(source.subscription.clone(), name.clone()));
        match messages.iter().find(|name| !is_received(name)) {
            Some(name) => Err(format!("no earlier step receives `{name}` from `{from}`")),
            None => Ok(source),
        }
    }

    fn validate_call(&mut self, call: &Call) -> Result<(), String> {
        let method = call.method.0;
        ensure_valid(
            method != Method::STREAMING_PULL,
            "`call` does not support StreamingPull; use `open`",
        )?;
        self.validate_request_fields(&call.request, &method.request_descriptor())?;
        self.validate_response_pattern(&call.response, &method.response_descriptor())?;
        call.details.iter().try_for_each(|pattern| self.validate_pattern(pattern))?;
        let reads_response = !call.response.is_empty() || !call.save.is_empty();
        match call.status {
            ExpectedStatus::Ok => {
                ensure_valid(call.details.is_none(), "`details` requires an error `status`")?
            }
            _ => ensure_valid(
                !reads_response,
                "`response` and `save` are not valid with an error `status`",
            )?,
        }
        self.define_saved_variables(&call.save)
    }

    fn validate_http(&mut self, http: &Http) -> Result<(), String> {
        ensure_valid(self.expand_text(&http.path)?.starts_with('/'), "`path` must start with `/`")?;
        for (name, value) in &http.headers {
            let is_valid =
                HeaderName::try_from(name).is_ok() && HeaderValue::try_from(value).is_ok();
            ensure_valid(is_valid, &format!("`headers` has an invalid name or value: {name:?}"))?;
        }
        http.body.iter().try_for_each(|body| self.expand_json(body).map(drop))?;
        self.validate_pattern(&http.response)?;
        self.define_saved_variables(&http.save)
    }

    fn validate_open(&mut self, open: &Open) -> Result<(), String> {
        let (name, channel, method) = match (&open.stream, &open.pull) {
            (Some(name), None) => {
                (name, DeliveryChannel::Stream(name.clone()), Method::STREAMING_PULL)
            }
            (None, Some(name)) => (name, DeliveryChannel::OpenPull(name.clone()), Method::PULL),
            _ => return Err("`open` requires exactly one of `stream` and `pull`".into()),
        };
        let subscription = self.resolve_source(&open.from)?.subscription;
        let is_new =
            !self.delivery_sources.contains_key(name) && !self.subscriptions.contains_key(name);
        ensure_valid(is_new, &format!("the name `{name}` is already in use"))?;
        self.delivery_sources.insert(name.clone(), DeliverySource { subscription, channel });
        self.open_streams.extend(open.stream.clone());
        self.validate_request_fields(&open.request, &method.request_descriptor())
    }

    fn validate_request_fields(
        &mut self,
        request: &ApiFields,
        descriptor: &MessageDescriptor,
    ) -> Result<(), String> {
        self.expand_fields(request)?;
        validate_request(request, descriptor)
    }

    fn validate_response_pattern(
        &mut self,
        pattern: &ApiFields,
        descriptor: &MessageDescriptor,
    ) -> Result<(), String> {
        self.validate_pattern(pattern)?;
        validate_field_names(pattern, descriptor)
    }

    fn validate_pattern(&mut self, pattern: &ApiFields) -> Result<(), String> {
        self.expand_fields(pattern)?;
        validate_operators(pattern)
    }
}
