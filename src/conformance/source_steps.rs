//! The `open`, `send` and `close` steps, and the creation of message sources.

use prost_reflect::DynamicMessage;
use serde_json::{Value, json};
use tokio::time::{Instant, timeout};

use super::{
    interpreter::{RPC_TIMEOUT, ScriptInterpreter},
    message_source::{MessageSource, PullLoop, PullStream},
    step_error::StepError,
};
use crate::{
    protocol::{
        Method, Request,
        proto::{PullRequest, StreamingPullRequest},
    },
    scenario::{
        ApiFields,
        steps::{Close, DeliveryChannel, DeliverySource, Open, SendOnStream},
    },
};

/// The stream ack deadline for a subscription that the scenario does not declare.
const DEFAULT_STREAM_DEADLINE_SECONDS: u64 = 60;

impl ScriptInterpreter<'_> {
    pub async fn execute_open(&mut self, step: &Open) -> Result<(), StepError> {
        let name = step.stream.as_ref().or(step.pull.as_ref()).unwrap_or(&step.from);
        let source_id = self.get_source_id(name);
        let source = self.open_source(source_id, &step.request).await?;
        self.idle_sources.insert(source_id.clone(), source);
        Ok(())
    }

    pub fn execute_send(&mut self, step: &SendOnStream) -> Result<(), StepError> {
        let fields = Value::from(self.variables.expand_step_fields(&step.request)?);
        let request =
            DynamicMessage::deserialize(Method::STREAMING_PULL.request_descriptor(), &fields)
                .map_err(StepError::from_invalid_variable)?;
        self.record_event(Instant::now(), &format!("sent on {}: {fields}", step.stream));
        for ack_id in fields["ackIds"].as_array().into_iter().flatten().filter_map(Value::as_str) {
            self.messages.record_stream_ack(ack_id, Instant::now());
        }
        let source_id = self.get_source_id(&step.stream);
        if let Some(MessageSource::Stream(stream)) = self.idle_sources.get_mut(source_id) {
            stream.sender.send(Request::encode(&request));
        }
        Ok(())
    }

    pub async fn execute_close(&mut self, step: &Close) {
        let operation = if step.cancel { "cancelled" } else { "half-closed" };
        self.record_event(Instant::now(), &format!("{operation} the stream `{}`", step.stream));
        // Dropping a stream cancels it.
        let source = self.idle_sources.remove(self.get_source_id(&step.stream));
        if let Some(MessageSource::Stream(stream)) = source
            && !step.cancel
        {
            stream.close_gracefully().await;
        }
    }

    /// Opens a source whose first request has the fields in `overrides`.
    pub async fn open_source(
        &mut self,
        source_id: &DeliverySource,
        overrides: &ApiFields,
    ) -> Result<MessageSource, StepError> {
        self.count_opened_source(source_id);
        match source_id.channel {
            DeliveryChannel::Stream(_) => {
                let declared = self.scenario.subscriptions.get(&source_id.subscription);
                let deadline_seconds = declared
                    .map_or(DEFAULT_STREAM_DEADLINE_SECONDS, |plan| plan.ack_deadline.as_secs());
                let defaults = json!({"streamAckDeadlineSeconds": deadline_seconds});
                let request =
                    self.build_request(Method::STREAMING_PULL, source_id, defaults, overrides)?;
                self.open_stream(request).await
            }
            DeliveryChannel::OpenPull(_) => {
                let request = self.build_pull_request(source_id, overrides)?;
                let description = format!("started a Pull on {}", request.subscription);
                self.record_event(Instant::now(), &description);
                Ok(MessageSource::spawn_single_pull(self.client.clone(), request))
            }
            // Push endpoints are opened during setup.
            DeliveryChannel::Pull | DeliveryChannel::Push => {
                Ok(MessageSource::Pull(PullLoop::new(self.client.clone())))
            }
        }
    }

    pub async fn open_stream(
        &mut self,
        initial_request: StreamingPullRequest,
    ) -> Result<MessageSource, StepError> {
        let description = format!("StreamingPull {}", to_json(&initial_request));
        self.record_event(Instant::now(), &description);
        let open_timeout = self.scale_timeout(RPC_TIMEOUT);
        let result = timeout(open_timeout, PullStream::open(&self.client, initial_request)).await;
        let cause = match result {
            Ok(Ok(stream)) => return Ok(MessageSource::Stream(stream)),
            Ok(Err(status)) => status.to_string(),
            Err(_) => format!("connecting timed out after {open_timeout:?}"),
        };
        self.require_reachable_target().await?;
        Err(StepError::Inconclusive(format!("Opening a stream failed: {cause}")))
    }

    pub fn build_pull_request(
        &mut self,
        source_id: &DeliverySource,
        overrides: &ApiFields,
    ) -> Result<PullRequest, StepError> {
        // A blocking Pull in a loop would outlast its step. Google Cloud Pub/Sub, however, often
        // returns no messages to a Pull that does not block.
        let return_immediately = !matches!(source_id.channel, DeliveryChannel::OpenPull(_))
            && !self.context.target.is_gcp();
        let defaults = json!({"maxMessages": 100, "returnImmediately": return_immediately});
        self.build_request(Method::PULL, source_id, defaults, overrides)
    }

    /// Builds a request from `defaults`, the subscription of `source_id`, and then `overrides`.
    fn build_request<M: prost::Message + Default>(
        &mut self,
        method: Method,
        source_id: &DeliverySource,
        defaults: Value,
        overrides: &ApiFields,
    ) -> Result<M, StepError> {
        let mut fields = defaults;
        fields["subscription"] = self.resolve_subscription(source_id)?.into();
        for (name, value) in self.variables.expand_step_fields(overrides)? {
            fields[name] = value;
        }
        let message = DynamicMessage::deserialize(method.request_descriptor(), fields)
            .map_err(StepError::from_invalid_variable)?;
        message.transcode_to().map_err(StepError::from_invalid_variable)
    }
}

fn to_json(request: &StreamingPullRequest) -> Value {
    let encoded = Request::encode(request);
    json!(
        DynamicMessage::decode(Method::STREAMING_PULL.request_descriptor(), encoded.message()).ok()
    )
}
