//! The `receive` and `quiet` steps.

use std::time::Duration;

use tokio::time::{Instant, sleep, sleep_until};

use super::{
    expectations::{Expectations, UnlistedPolicy},
    interpreter::{PROPAGATION_TIMEOUT, RETRY_DELAY, ScriptInterpreter},
    message_source::MessageSource,
    receive_state::ReceiveState,
    step_error::{Mismatch, StepError},
};
use crate::scenario::{
    ApiFields,
    steps::{Action, DeliveryChannel, DeliverySource, ExpectedStatus, Quiet, Receive, Reply},
    units::Time,
};

/// Without `within`, a step fails after this long with no expected delivery.
const DEFAULT_PROGRESS_TIMEOUT: Duration = Duration::from_secs(15);

impl<'a> ScriptInterpreter<'a> {
    pub async fn execute_receive(&mut self, step: &'a Receive) -> Result<(), StepError> {
        let mut main = self.start_main_source(step).await?;
        let mut secondary = None;
        if let Some(meanwhile) = &step.meanwhile {
            let expectations = Expectations::new(UnlistedPolicy::AllowAll, &[], meanwhile.at_most);
            let state =
                self.start_reading(&meanwhile.from, expectations, &ApiFields::new()).await?;
            secondary = Some(ReceiveState { replies: Some(&meanwhile.reply), ..state });
        }
        main.checks_consecutive_order = step.ordered && self.can_prove_key_gap(main.source_id);
        self.wait_for_expected(&mut main, secondary.as_mut(), step.within).await?;
        if let Some(linger) = step.linger {
            let deadline = Instant::now() + self.scale_timeout(linger.0);
            while self.process_next_event(&mut main, secondary.as_mut(), deadline).await? {}
            self.require_healthy_source(&main).await?;
        }
        for state in [main].into_iter().chain(secondary) {
            self.finish_reading(state).await?;
        }
        Ok(())
    }

    async fn start_main_source(
        &mut self,
        step: &'a Receive,
    ) -> Result<ReceiveState<'a>, StepError> {
        let unlisted_policy = match step.status {
            ExpectedStatus::Ok => UnlistedPolicy::AllowRedeliveries,
            _ => UnlistedPolicy::AllowAll,
        };
        let mut expectations = Expectations::new(unlisted_policy, &step.allow, step.at_most);
        for name in &step.expect {
            let sequence = if step.ordered { self.messages.get_ordering_key(name) } else { name };
            expectations.expect_delivery(name, sequence);
        }
        let mark = step.since.as_ref().and_then(|mark| self.marks.get(mark.as_str()));
        let reference_time = mark.copied().unwrap_or(self.previous_step_start);
        Ok(ReceiveState {
            step: Some(step),
            replies: Some(&step.reply),
            not_before: step.not_before.map(|delay| reference_time + delay.0),
            ..self.start_reading(&step.from, expectations, &step.request).await?
        })
    }

    /// Returns whether a key that restarts and then skips a message on `source_id` is a violation.
    ///
    /// It is not if another source could have received the skipped message, if deliveries are push
    /// requests, which can overtake each other, or if a dead-letter policy permits gaps.
    fn can_prove_key_gap(&self, source_id: &DeliverySource) -> bool {
        let Some(subscription) = self.scenario.subscriptions.get(&source_id.subscription) else {
            return false;
        };
        let mentions_policy =
            |text: &str| text.contains("deadLetterPolicy") || text.contains("dead_letter_policy");
        let is_policy_set_by_step = self.script.steps.iter().any(|step| {
            matches!(step.value, Action::Call(_) | Action::Http(_)) && mentions_policy(&step.text)
        });
        let may_dead_letter = subscription.dead_letter.is_some()
            || subscription.api.keys().any(|field| mentions_policy(field))
            || is_policy_set_by_step;
        let is_only_source = self.opened_source_counts.get(&source_id.subscription) == Some(&1);
        subscription.ordering
            && !may_dead_letter
            && is_only_source
            && source_id.channel != DeliveryChannel::Push
    }

    async fn wait_for_expected(
        &mut self,
        main: &mut ReceiveState<'a>,
        mut secondary: Option<&mut ReceiveState<'a>>,
        within: Option<Time>,
    ) -> Result<(), StepError> {
        let timeout = self.scale_timeout(within.map_or(DEFAULT_PROGRESS_TIMEOUT, |time| time.0));
        while !main.is_complete() {
            let timer_start = if within.is_some() { main.start } else { main.last_progress };
            let deadline = timer_start + timeout;
            if !self.process_next_event(main, secondary.as_deref_mut(), deadline).await? {
                break;
            }
        }
        // Only a Pull sent after the deadline proves that a message is late. The first response
        // may belong to a Pull that was already in flight, so two are read.
        for _ in 0..2 {
            if !main.is_complete() && matches!(main.source, MessageSource::Pull(_)) {
                let deadline = Instant::now() + self.scale_timeout(PROPAGATION_TIMEOUT);
                self.process_next_event(main, None, deadline).await?;
            }
        }
        if main.is_complete() {
            return Ok(());
        }
        self.timed_out_before_any_push =
            main.source_id.channel == DeliveryChannel::Push && !self.messages.has_received_any();
        Err(main.build_timeout_mismatch(timeout).into())
    }

    pub async fn execute_quiet(&mut self, step: &'a Quiet) -> Result<(), StepError> {
        // An `at_most` limit is valid only for the stated duration, so that is not scaled.
        let duration = if step.at_most.is_some() {
            step.duration.0
        } else {
            self.scale_timeout(step.duration.0)
        };
        let expectations = Expectations::new(UnlistedPolicy::Reject, &step.allow, step.at_most);
        let mut state = self.start_reading(&step.from, expectations, &ApiFields::new()).await?;
        let mut deadline = state.start + duration;
        if let Some(max_delay) = step.starts_within {
            let latest_start = state.start + self.scale_timeout(max_delay.0);
            deadline =
                self.nack_until_quiet(&mut state, &step.allow, duration, latest_start).await?;
        }
        while self.process_next_event(&mut state, None, deadline).await? {}
        self.require_healthy_source(&state).await?;
        self.finish_reading(state).await
    }

    /// Nacks the deliveries not in `allowed` until `latest_start`, and returns the time at which
    /// `duration` will have passed since the last of them.
    async fn nack_until_quiet(
        &mut self,
        state: &mut ReceiveState<'a>,
        allowed: &[String],
        duration: Duration,
        latest_start: Instant,
    ) -> Result<Instant, StepError> {
        let mut deadline = state.start + duration;
        loop {
            let event = tokio::select! {
                biased;
                () = sleep_until(deadline.min(latest_start)) => return Ok(deadline),
                event = state.source.next() => event,
            };
            let mut batch = match event.result {
                Ok(batch) => batch,
                Err(error) => {
                    self.handle_source_error(state, event.time, error).await?;
                    continue;
                }
            };
            let names = self.identify_deliveries(state, event.time, &batch.deliveries)?;
            for (name, delivery) in names.iter().zip(&mut batch.deliveries) {
                self.messages.record_delivery(&state.source_id.subscription, name, delivery);
            }
            let (allowed_names, nacked_names): (Vec<_>, Vec<_>) = names
                .iter()
                .map(String::as_str)
                .partition(|name| allowed.iter().any(|allowed_name| allowed_name == name));
            self.send_replies(state, &allowed_names, Reply::Hold, event.time).await?;
            if !nacked_names.is_empty() {
                sleep(RETRY_DELAY).await;
                self.send_replies(state, &nacked_names, Reply::Nack, event.time).await?;
                deadline = Instant::now() + duration;
            }
        }
    }

    /// The absence of deliveries is evidence only if the target is reachable and calls succeed.
    async fn require_healthy_source(&mut self, state: &ReceiveState<'a>) -> Result<(), StepError> {
        self.require_reachable_target().await?;
        match &state.last_error {
            Some(error) => Err(Mismatch::new("OK", error).into()),
            None => Ok(()),
        }
    }
}
