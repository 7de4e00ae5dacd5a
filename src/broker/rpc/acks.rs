//! Acks and deadline changes, in unary calls and on streams.

use std::time::Duration;

use crate::{
    broker::{
        lease::AckId,
        state::Broker,
        subscription::Subscription,
        time::Time,
        validation::{require, validate_seconds, validate_size},
    },
    protocol::{
        AckFailure, Status,
        limits::{ACK_DEADLINE, MAX_ACK_REQUEST_BYTES},
        proto::{streaming_pull_response::*, *},
        wire::server::ListRequest,
    },
};

#[derive(Clone, Copy, PartialEq, Eq)]
enum AckOperation {
    Ack,
    ModifyDeadline(Duration),
}

impl AckOperation {
    fn from_deadline_seconds(field: &str, seconds: i32) -> Result<Self, Status> {
        let range = Duration::ZERO..=*ACK_DEADLINE.end();
        validate_seconds(field, seconds, range).map(Self::ModifyDeadline)
    }
}

impl Broker {
    pub(super) fn acknowledge_messages(&mut self, request: &[u8], now: Time) -> Result<(), Status> {
        validate_size("the Acknowledge request", request.len(), MAX_ACK_REQUEST_BYTES)?;
        self.handle_ack_request(&ListRequest::from_acknowledge(request)?, AckOperation::Ack, now)
    }

    pub(super) fn modify_ack_deadline(&mut self, request: &[u8], now: Time) -> Result<(), Status> {
        validate_size("the ModifyAckDeadline request", request.len(), MAX_ACK_REQUEST_BYTES)?;
        let request = ListRequest::from_modify_ack_deadline(request)?;
        let operation =
            AckOperation::from_deadline_seconds("ack_deadline_seconds", request.seconds)?;
        self.handle_ack_request(&request, operation, now)
    }

    fn handle_ack_request(
        &mut self,
        request: &ListRequest,
        operation: AckOperation,
        now: Time,
    ) -> Result<(), Status> {
        require!(!request.items.is_empty(), "ack_ids is empty; it must have at least one id");
        let operations = request.items.iter().map(|&ack_id| (ack_id, operation));
        let rejected_ids = self.with_subscription(request.resource, now, |subscription| {
            if operation == AckOperation::Ack && subscription.intercept_ack_request(&request.items)
            {
                return Ok(Vec::new());
            }
            subscription.apply_ack_operations(operations, now)
        })??;
        if rejected_ids.is_empty() {
            return Ok(());
        }
        let failures = rejected_ids.into_iter().map(|ack_id| (ack_id, AckFailure::Permanent));
        Err(Status::for_ack_failures(failures))
    }
}

impl Subscription {
    /// Returns the rejected ack ids. Only exactly-once delivery reports any.
    fn apply_ack_operations<'a>(
        &mut self,
        operations: impl Iterator<Item = (&'a [u8], AckOperation)>,
        now: Time,
    ) -> Result<Vec<String>, Status> {
        let reports_rejections =
            self.policy.exactly_once && !self.defect_state.defects.accepts_stale_acks();
        let mut rejected_ids = Vec::new();
        for (text, operation) in operations {
            let ack_id = AckId::parse(text);
            require!(
                ack_id.is_some() || self.policy.exactly_once,
                "ack id is malformed: {:?}",
                String::from_utf8_lossy(text)
            );
            let is_accepted = ack_id.is_some_and(|ack_id| match operation {
                AckOperation::Ack => self.ack_message(ack_id),
                AckOperation::ModifyDeadline(deadline) => {
                    self.modify_deadline(ack_id, deadline, now)
                }
            });
            if !is_accepted && reports_rejections {
                rejected_ids.push(String::from_utf8_lossy(text).into_owned());
            }
        }
        Ok(rejected_ids)
    }

    /// Applies the acks and deadline changes of a stream request. With exactly-once, returns their
    /// confirmation.
    pub(super) fn apply_stream_acks(
        &mut self,
        request: &StreamingPullRequest,
        now: Time,
    ) -> Result<Option<StreamingPullResponse>, Status> {
        let ack_ids = &request.ack_ids;
        let modack_ids = &request.modify_deadline_ack_ids;
        let parse_deadline =
            |&seconds| AckOperation::from_deadline_seconds("modify_deadline_seconds", seconds);
        let deadlines: Vec<_> =
            request.modify_deadline_seconds.iter().map(parse_deadline).collect::<Result<_, _>>()?;
        require!(
            deadlines.len() == modack_ids.len(),
            "modify_deadline_seconds has {} items and modify_deadline_ack_ids has {}; \
             the counts must be equal",
            deadlines.len(),
            modack_ids.len()
        );
        if self.defect_state.defects.ignores_stream_acks() {
            return Ok(None);
        }
        let acks = ack_ids.iter().map(|ack_id| (ack_id.as_bytes(), AckOperation::Ack));
        let rejected_acks = self.apply_ack_operations(acks, now)?;
        let modacks = modack_ids.iter().map(String::as_bytes).zip(deadlines);
        let rejected_modacks = self.apply_ack_operations(modacks, now)?;
        if !self.policy.exactly_once || (ack_ids.is_empty() && modack_ids.is_empty()) {
            return Ok(None);
        }
        Ok(Some(StreamingPullResponse {
            acknowledge_confirmation: (!ack_ids.is_empty()).then(|| AcknowledgeConfirmation {
                ack_ids: exclude_rejected(ack_ids, &rejected_acks),
                invalid_ack_ids: rejected_acks,
                ..Default::default()
            }),
            modify_ack_deadline_confirmation: (!modack_ids.is_empty()).then(|| {
                ModifyAckDeadlineConfirmation {
                    ack_ids: exclude_rejected(modack_ids, &rejected_modacks),
                    invalid_ack_ids: rejected_modacks,
                    ..Default::default()
                }
            }),
            subscription_properties: Some(self.properties()),
            ..Default::default()
        }))
    }
}

fn exclude_rejected(ack_ids: &[String], rejected_ids: &[String]) -> Vec<String> {
    let rejected_ids: foldhash::HashSet<_> = rejected_ids.iter().collect();
    ack_ids.iter().filter(|ack_id| !rejected_ids.contains(ack_id)).cloned().collect()
}
