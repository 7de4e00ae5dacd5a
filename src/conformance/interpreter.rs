//! The state of a running script, its setup, and the dispatch of its steps.

use std::{collections::HashMap, time::Duration};

use tokio::time::{Instant, sleep};

use super::{
    context::ScriptContext,
    message_registry::MessageRegistry,
    message_source::MessageSource,
    step_error::{Mismatch, StepError, evaluate_status, is_expected_error, is_rejection},
    transcript::Transcript,
    variables::VariableValues,
};
use crate::{
    client::Client,
    protocol::{
        Code, Method, Status, proto::GetTopicRequest, redaction::redact_and_truncate_middle,
    },
    scenario::{
        Scenario,
        steps::{
            Action, DeliveryChannel, DeliverySource, ExpectedStatus, Reply, Script, Step,
            template::Variables,
        },
    },
};

pub const RPC_TIMEOUT: Duration = Duration::from_secs(30);
/// The time allowed for a resource change to propagate, or for a transient error to clear.
pub const PROPAGATION_TIMEOUT: Duration = Duration::from_secs(5);
pub const RETRY_DELAY: Duration = Duration::from_millis(250);
const MAX_DISPLAYED_REQUEST_BYTES: usize = 400;

pub struct ScriptInterpreter<'a> {
    pub context: &'a ScriptContext,
    pub scenario: &'a Scenario,
    pub script: &'a Script,
    pub client: Client,
    pub variables: VariableValues,
    pub messages: MessageRegistry,
    pub transcript: Transcript,
    /// The open sources that no step is reading.
    pub idle_sources: HashMap<DeliverySource, MessageSource>,
    /// The number of sources that the script has opened on each subscription.
    pub opened_source_counts: HashMap<String, usize>,
    pub marks: HashMap<&'a str, Instant>,
    /// `None` during setup.
    pub current_step: Option<&'a Step>,
    pub previous_step_start: Instant,
    /// The first mismatch that did not stop the script.
    pub first_warning: Option<(&'a Step, Mismatch)>,
    /// Whether the target has accepted a request for which a step expected INVALID_ARGUMENT.
    pub accepted_invalid_request: bool,
    /// Whether the target has closed a stream with UNAVAILABLE.
    pub stream_was_disconnected: bool,
    /// Whether a step timed out waiting for a push before any message had been received.
    pub timed_out_before_any_push: bool,
}

impl<'a> ScriptInterpreter<'a> {
    pub fn new(context: &'a ScriptContext, scenario: &'a Scenario, script: &'a Script) -> Self {
        Self {
            context,
            scenario,
            script,
            client: context.target.create_client(),
            variables: VariableValues::new(context, scenario, script),
            messages: MessageRegistry::default(),
            transcript: Transcript::new(),
            idle_sources: HashMap::new(),
            opened_source_counts: HashMap::new(),
            marks: HashMap::new(),
            current_step: None,
            previous_step_start: Instant::now(),
            first_warning: None,
            accepted_invalid_request: false,
            stream_was_disconnected: false,
            timed_out_before_any_push: false,
        }
    }

    pub async fn execute_script(&mut self) -> Result<(), StepError> {
        self.set_up().await?;
        for step in &self.script.steps {
            tracing::debug!(case = %self.scenario.name, line = step.line, "executing step");
            let step_start = Instant::now();
            self.current_step = Some(step);
            self.execute_action(&step.value).await?;
            self.previous_step_start = step_start;
        }
        Ok(())
    }

    async fn set_up(&mut self) -> Result<(), StepError> {
        let _permit = self.context.target.acquire_setup_permit().await;
        if self.client.connect().await.is_err() {
            self.require_reachable_target().await?;
        }
        self.transcript = Transcript::new();
        self.previous_step_start = Instant::now();
        for subscription in &self.script.push_endpoints {
            self.open_push_endpoint(subscription)?;
        }
        self.create_resources().await
    }

    fn open_push_endpoint(&mut self, subscription: &str) -> Result<(), StepError> {
        let (source, url) = MessageSource::open_push_endpoint(&self.context.push_servers)
            .map_err(|error| StepError::Inconclusive(error.to_string()))?;
        self.variables.set_displayed_by_name(&format!("{subscription}.push_url"), &url);
        let source_id =
            DeliverySource { subscription: subscription.into(), channel: DeliveryChannel::Push };
        self.count_opened_source(&source_id);
        self.idle_sources.insert(source_id, source);
        Ok(())
    }

    async fn create_resources(&self) -> Result<(), StepError> {
        let resources = &self.context.resources;
        for (kind, name) in &self.script.step_resources {
            resources.track_resource(*kind, &resources.format_name(*kind, 0, name));
        }
        let get_push_url = |_, name: &str| {
            if !self.scenario.subscriptions.get(name)?.delivery.is_push() {
                return None;
            }
            self.variables.get(&format!("{name}.push_url")).map(Into::into)
        };
        resources.create_all(self.scenario, get_push_url).await.map_err(|error| {
            let reason = format!("Setup failed: {error}");
            match error.status.code {
                _ if error.status.is_unsupported_encoding() => StepError::Inconclusive(reason),
                Code::Unimplemented => StepError::Unsupported(reason),
                code if is_rejection(code) => Mismatch::new("OK", reason).into(),
                _ => StepError::Inconclusive(reason),
            }
        })
    }

    async fn execute_action(&mut self, action: &'a Action) -> Result<(), StepError> {
        match action {
            Action::Publish(step) => self.execute_publish(step).await?,
            Action::Receive(step) => self.execute_receive(step).await?,
            Action::Quiet(step) => self.execute_quiet(step).await?,
            Action::Ack(step) => self.execute_ack_or_nack(step, Reply::Ack).await?,
            Action::Nack(step) => self.execute_ack_or_nack(step, Reply::Nack).await?,
            Action::Extend(step) => self.execute_extend(step).await?,
            Action::Call(step) => self.execute_call(step).await?,
            Action::Http(step) => self.execute_http(step).await?,
            Action::Open(step) => self.execute_open(step).await?,
            Action::Send(step) => self.execute_send(step)?,
            Action::Close(step) => self.execute_close(step).await,
            Action::Wait(duration) => sleep(duration.0).await,
            Action::Mark(name) => _ = self.marks.insert(name, Instant::now()),
            Action::SkipOn(_) => {}
        }
        Ok(())
    }

    pub fn count_opened_source(&mut self, source_id: &DeliverySource) {
        *self.opened_source_counts.entry(source_id.subscription.clone()).or_default() += 1;
    }

    /// Validation resolves every `from` and `stream` name, so the lookup cannot fail.
    pub fn get_source_id(&self, name: &str) -> &'a DeliverySource {
        &self.script.delivery_sources[name]
    }

    /// Returns the full resource name of the subscription that `source_id` reads.
    pub fn resolve_subscription(
        &mut self,
        source_id: &DeliverySource,
    ) -> Result<String, StepError> {
        self.variables
            .resolve_variable(&source_id.subscription)
            .map_err(StepError::from_invalid_variable)
    }

    pub fn scale_timeout(&self, timeout: Duration) -> Duration {
        timeout.mul_f64(self.context.timeout_multiplier)
    }

    pub fn record_event(&mut self, time: Instant, description: &str) {
        self.transcript.push(time, self.variables.sanitize_text(description));
    }

    /// Shortens `request` separately, so that a long one does not displace `result`.
    pub fn record_call(&mut self, send_time: Instant, request: &str, result: &str) {
        let request = self.variables.sanitize_text(request);
        let request = redact_and_truncate_middle(&request, MAX_DISPLAYED_REQUEST_BYTES);
        let result = self.variables.sanitize_text(result);
        self.transcript.push(send_time, format!("{request} → {result}"));
    }

    pub fn check_status(
        &mut self,
        expected: &ExpectedStatus,
        error: Option<&Status>,
    ) -> Result<(), StepError> {
        let result = evaluate_status(expected, error);
        let expects_invalid_argument = is_expected_error(expected, &Status::invalid_argument(""))
            && *expected != ExpectedStatus::Rejected;
        self.accepted_invalid_request =
            result.is_err() && error.is_none() && expects_invalid_argument;
        if let Some(mismatch) = result? {
            self.record_warning(mismatch);
        }
        Ok(())
    }

    pub fn record_warning(&mut self, mismatch: Mismatch) {
        if self.first_warning.is_none() {
            self.first_warning = self.current_step.map(|step| (step, mismatch));
        }
    }

    pub async fn require_reachable_target(&self) -> Result<(), StepError> {
        // The open connection is tried first, because a busy target is slow to accept a new one.
        let request =
            GetTopicRequest { topic: self.context.resources.format_topic_name(0, "probe") };
        let timeout = self.scale_timeout(PROPAGATION_TIMEOUT);
        let response = self.client.call_unary::<_, ()>(Method::GET_TOPIC, &request, timeout).await;
        if response.is_err_and(|error| is_rejection(error.code)) {
            return Ok(());
        }
        let health = self.context.target.check_health().await;
        health.map_err(|error| {
            StepError::Inconclusive(format!("The target is unreachable: {error:#}"))
        })
    }
}
