//! The state of one message source while a step reads it.

use std::time::Duration;

use tokio::time::Instant;

use super::{expectations::Expectations, message_source::MessageSource, step_error::Mismatch};
use crate::{
    protocol::Status,
    scenario::{
        steps::{DeliverySource, ExpectedStatus, Receive, Replies},
        units::Time,
    },
};

pub struct ReceiveState<'a> {
    /// The source's name in the script.
    pub source_name: &'a str,
    pub source_id: &'a DeliverySource,
    pub source: MessageSource,
    pub expectations: Expectations<'a>,
    pub replies: Option<&'a Replies>,
    /// The `receive` step whose main source this is; it has checks beyond `expectations`.
    pub step: Option<&'a Receive>,
    pub start: Instant,
    /// The receipt time of the latest expected delivery.
    pub last_progress: Instant,
    /// The earliest time at which an expected message may be delivered.
    pub not_before: Option<Instant>,
    /// Whether a gap after a key restarts proves a violation. See `can_prove_key_gap`.
    pub checks_consecutive_order: bool,
    pub response_count: usize,
    /// The latest retryable error, until the next successful response.
    pub last_error: Option<Status>,
    pub received_expected_error: bool,
}

impl<'a> ReceiveState<'a> {
    pub fn new(
        source_name: &'a str,
        source_id: &'a DeliverySource,
        source: MessageSource,
        expectations: Expectations<'a>,
        now: Instant,
    ) -> Self {
        Self {
            source_name,
            source_id,
            source,
            expectations,
            replies: None,
            step: None,
            start: now,
            last_progress: now,
            not_before: None,
            checks_consecutive_order: false,
            response_count: 0,
            last_error: None,
            received_expected_error: false,
        }
    }

    pub fn expected_status(&self) -> &ExpectedStatus {
        self.step.map_or(&ExpectedStatus::Ok, |step| &step.status)
    }

    pub fn is_complete(&self) -> bool {
        match self.expected_status() {
            ExpectedStatus::Ok => self.response_count > 0 && self.expectations.is_complete(),
            _ => self.received_expected_error,
        }
    }

    pub fn build_timeout_mismatch(&self, timeout: Duration) -> Mismatch {
        let expected = match self.expected_status() {
            ExpectedStatus::Ok if self.expectations.is_complete() => "a response".into(),
            ExpectedStatus::Ok => self.expectations.format_missing(),
            status => status.to_string(),
        };
        let timeout = Time::<0>(timeout);
        let actual = match &self.last_error {
            Some(error) => format!("repeated errors, most recently {error}"),
            None => format!("not received within {timeout}"),
        };
        Mismatch::new(format!("{expected} within {timeout}"), actual)
    }
}
