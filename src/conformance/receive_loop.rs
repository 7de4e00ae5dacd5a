//! Processes the events of a message source: checks deliveries, replies, and recovers from errors.

use std::collections::BTreeMap;

use tokio::time::{Instant, sleep, sleep_until};

use super::{
    call_steps::decode_response_json,
    delivery::Delivery,
    expectations::Expectations,
    interpreter::{PROPAGATION_TIMEOUT, RETRY_DELAY, ScriptInterpreter},
    message_source::{DeliveryBatch, MessageSource, SourceEvent},
    receive_state::ReceiveState,
    step_error::{Mismatch, StepError},
    transcript::format_names,
};
use crate::{
    client::retry::RetryPolicy,
    protocol::{Code, Method, Status},
    scenario::{
        ApiFields,
        steps::{DeliveryChannel, ExpectedStatus, Receive, Reply},
    },
};

impl<'a> ScriptInterpreter<'a> {
    /// Takes the source named `source_name` for one step, opening it if necessary.
    pub async fn start_reading(
        &mut self,
        source_name: &'a str,
        expectations: Expectations<'a>,
        request_fields: &ApiFields,
    ) -> Result<ReceiveState<'a>, StepError> {
        let source_id = self.get_source_id(source_name);
        let mut source = match self.idle_sources.remove(source_id) {
            Some(source) => source,
            None => self.open_source(source_id, request_fields).await?,
        };
        if let MessageSource::Pull(pull_loop) = &mut source {
            pull_loop.request = self.build_pull_request(source_id, request_fields)?;
        }
        Ok(ReceiveState::new(source_name, source_id, source, expectations, Instant::now()))
    }

    pub async fn finish_reading(&mut self, mut state: ReceiveState<'a>) -> Result<(), StepError> {
        if let Some(event) = state.source.finish_pending_pull().await {
            self.process_event(&mut state, event).await?;
        }
        self.idle_sources.insert(state.source_id.clone(), state.source);
        Ok(())
    }

    /// Processes the next event of either source. Returns `false` once `deadline` has passed.
    pub async fn process_next_event(
        &mut self,
        main: &mut ReceiveState<'a>,
        secondary: Option<&mut ReceiveState<'a>>,
        deadline: Instant,
    ) -> Result<bool, StepError> {
        let next_secondary = async {
            let state = secondary?;
            Some((state.source.next().await, state))
        };
        let (event, state) = tokio::select! {
            biased;
            event = main.source.next() => (event, main),
            Some(next) = next_secondary => next,
            () = sleep_until(deadline) => return Ok(false),
        };
        let is_before_deadline = event.time < deadline;
        self.process_event(state, event).await?;
        Ok(is_before_deadline)
    }

    async fn process_event(
        &mut self,
        state: &mut ReceiveState<'a>,
        SourceEvent { time, result }: SourceEvent,
    ) -> Result<(), StepError> {
        let DeliveryBatch { deliveries, response } = match result {
            Ok(batch) => batch,
            Err(error) => return self.handle_source_error(state, time, error).await,
        };
        state.response_count += 1;
        state.last_error = None;
        let names = self.identify_deliveries(state, time, &deliveries)?;
        if let Some(Receive { response: Some(pattern), expect, .. }) = state.step
            && (expect.is_empty() || !names.is_empty())
        {
            let is_stream = matches!(state.source, MessageSource::Stream(_));
            let method = if is_stream { Method::STREAMING_PULL } else { Method::PULL };
            self.check_json(pattern, &decode_response_json(method, response)?)?;
        }
        state.expectations.check_response_order(&names)?;
        // `Reply` sorts acks before nacks. A nack sent first could redeliver the messages after it.
        let mut names_by_reply: BTreeMap<Reply, Vec<&str>> = BTreeMap::new();
        for (name, delivery) in names.iter().zip(deliveries) {
            let reply = self.check_delivery(state, time, name, delivery)?;
            names_by_reply.entry(reply).or_default().push(name);
        }
        for (reply, names) in names_by_reply {
            self.send_replies(state, &names, reply, time).await?;
        }
        Ok(())
    }

    /// Sends `reply` for each message in `names`. A streamed message that is neither acked nor
    /// nacked gets a receipt modack instead.
    pub async fn send_replies(
        &mut self,
        state: &ReceiveState<'a>,
        names: &[&str],
        reply: Reply,
        receipt_time: Instant,
    ) -> Result<(), StepError> {
        match &state.source {
            MessageSource::Stream(stream) if reply == Reply::Hold => {
                let seconds = stream.initial_request.stream_ack_deadline_seconds;
                self.send_receipt_modack(state.source_id, names, seconds, receipt_time).await
            }
            _ => self.reply_to_messages(state.source_id, names, reply).await,
        }
    }

    /// Returns the script's name for each delivery, and records them in the transcript.
    pub fn identify_deliveries(
        &mut self,
        state: &ReceiveState<'a>,
        time: Instant,
        deliveries: &[Delivery],
    ) -> Result<Vec<String>, Mismatch> {
        if state.source_id.channel == DeliveryChannel::Push
            && let Some(call_log) = self.client.call_log()
        {
            deliveries.iter().for_each(|delivery| call_log.record_push(delivery.fields.clone()));
        }
        let names = deliveries.iter().map(|delivery| self.messages.identify_delivery(delivery));
        let names = names.collect::<Result<Vec<_>, _>>()?;
        if !names.is_empty() || !matches!(state.source, MessageSource::Pull(_)) {
            let description = format!("{} delivered {}", state.source_name, format_names(&names));
            self.record_event(time, &description);
        }
        Ok(names)
    }

    /// Records and checks one delivery, and returns the reply to send.
    fn check_delivery(
        &mut self,
        state: &mut ReceiveState<'a>,
        time: Instant,
        name: &str,
        mut delivery: Delivery,
    ) -> Result<Reply, StepError> {
        let subscription = &state.source_id.subscription;
        let kind = self.messages.record_delivery(subscription, name, &mut delivery);
        for (suffix, field) in [("ack_id", "ackId"), ("publish_time", "publishTime")] {
            if let Some(value) = delivery.fields[field].as_str() {
                self.variables.set_value(&format!("{name}.{suffix}"), value);
            }
        }
        let recorded = state.expectations.record_delivery(name, kind)?;
        if state.checks_consecutive_order && !self.messages.get_ordering_key(name).is_empty() {
            state.expectations.check_consecutive_order(name)?;
        }
        let reply = state
            .replies
            .map_or(Reply::Hold, |replies| replies.select_reply(name, recorded.previous_count));
        match state.step {
            Some(step) if recorded.is_expected => {
                self.check_expected_delivery(state, step, time, name, &delivery)?;
                Ok(reply)
            }
            _ if reply == Reply::Hold => {
                let received = self.messages.get_received(subscription, name);
                Ok(received.map_or(reply, |received| received.get_duplicate_reply(time)))
            }
            _ => Ok(reply),
        }
    }

    fn check_expected_delivery(
        &mut self,
        state: &mut ReceiveState<'a>,
        step: &Receive,
        time: Instant,
        name: &str,
        delivery: &Delivery,
    ) -> Result<(), StepError> {
        if let Some((earliest_time, min_delay)) = state.not_before.zip(step.not_before)
            && time < earliest_time
        {
            let delay = min_delay.0.saturating_sub(earliest_time - time);
            let expected = format!("`{name}` after at least {min_delay}");
            return Err(Mismatch::new(expected, format!("delivered after {delay:.2?}")).into());
        }
        state.last_progress = state.last_progress.max(time);
        self.messages.check_message_id(
            &state.source_id.subscription,
            name,
            &delivery.message_id,
        )?;
        if let Some(pattern) = step.fields.get(name) {
            self.check_json(pattern, &delivery.fields)?;
        }
        Ok(self.variables.save_fields(&step.save, &delivery.fields)?)
    }

    /// Retries or reconnects as a client library would, or else checks `error` against the step's
    /// expected status.
    pub async fn handle_source_error(
        &mut self,
        state: &mut ReceiveState<'a>,
        time: Instant,
        error: Status,
    ) -> Result<(), StepError> {
        // The failed call may have leased messages that this step never receives.
        state.checks_consecutive_order = false;
        if state.last_error.as_ref() != Some(&error) {
            self.record_event(time, &format!("{} returned {error}", state.source_name));
        }
        if error.code == Code::Unavailable {
            self.require_reachable_target().await?;
        }
        let expects_ok = *state.expected_status() == ExpectedStatus::Ok;
        let is_propagating = expects_ok
            && error.code == Code::NotFound
            && time < state.start + self.scale_timeout(PROPAGATION_TIMEOUT);
        // Google Cloud Pub/Sub routinely closes streams with UNAVAILABLE.
        let is_disconnect =
            matches!(state.source, MessageSource::Stream(_)) && error.code == Code::Unavailable;
        let is_repeated_disconnect = is_disconnect && self.stream_was_disconnected;
        self.stream_was_disconnected |= is_disconnect;
        match &state.source {
            MessageSource::Pull(_)
                if is_propagating || RetryPolicy::Pull.is_retryable(error.code) =>
            {
                state.last_error = Some(error);
            }
            MessageSource::Stream(stream) if is_propagating || (is_disconnect && expects_ok) => {
                state.last_error = is_repeated_disconnect.then_some(error);
                sleep(RETRY_DELAY).await;
                state.source = self.open_stream(stream.initial_request.clone()).await?;
            }
            _ if expects_ok && error.code == Code::Ok => {
                return Err(Mismatch::new("the call to stay open", "it ended with OK").into());
            }
            _ => {
                self.check_status(state.expected_status(), Some(&error))?;
                state.received_expected_error = true;
            }
        }
        Ok(())
    }
}
