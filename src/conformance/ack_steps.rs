//! The `ack`, `nack` and `extend` steps, replies to deliveries, and the receipt modack.

use std::time::Duration;

use http::StatusCode;
use tokio::time::Instant;

use super::{
    interpreter::ScriptInterpreter,
    step_error::{Mismatch, StepError},
    transcript::format_names,
    unary_call::UnaryCall,
};
use crate::{
    protocol::{Method, limits::ACK_DEADLINE, wire::AckIds},
    scenario::steps::{
        Acknowledge, DeliveryChannel, DeliverySource, ExpectedStatus, Extend, Reply,
    },
};

#[derive(Clone, Copy)]
enum AckOperation {
    Acknowledge,
    /// A deadline of 0 is a nack.
    ModifyDeadline {
        seconds: u32,
    },
}

/// An Acknowledge or ModifyAckDeadline request for the latest delivery of each named message.
struct AckRequest<'a> {
    source_id: &'a DeliverySource,
    names: &'a [&'a str],
    /// The ack ids are repeated until they total at least this size.
    min_bytes: usize,
    expected: &'a ExpectedStatus,
}

impl<'a> AckRequest<'a> {
    fn new(source_id: &'a DeliverySource, names: &'a [&'a str]) -> Self {
        Self { source_id, names, min_bytes: 0, expected: &ExpectedStatus::Ok }
    }
}

impl ScriptInterpreter<'_> {
    pub async fn execute_ack_or_nack(
        &mut self,
        step: &Acknowledge,
        reply: Reply,
    ) -> Result<(), StepError> {
        let source_id = self.get_source_id(&step.from);
        let mut names: Vec<_> = step.messages.iter().map(String::as_str).collect();
        if step.if_received {
            names
                .retain(|name| self.messages.get_received(&source_id.subscription, name).is_some());
        }
        let min_bytes = step.pad_to.map_or(0, |size| size.0 as usize);
        let request = AckRequest { source_id, names: &names, min_bytes, expected: &step.status };
        self.send_reply(&request, reply).await
    }

    pub async fn execute_extend(&mut self, step: &Extend) -> Result<(), StepError> {
        let names: Vec<_> = step.messages.iter().map(String::as_str).collect();
        let source_id = self.get_source_id(&step.from);
        let request = AckRequest { expected: &step.status, ..AckRequest::new(source_id, &names) };
        let seconds = u32::try_from(step.to.0.as_secs()).unwrap_or(u32::MAX);
        let call = self.build_ack_call(&request, AckOperation::ModifyDeadline { seconds })?;
        self.send_and_check(&call).await.map(drop)
    }

    /// Sends `reply` for the latest delivery of each message in `names`, and expects success.
    pub async fn reply_to_messages(
        &mut self,
        source_id: &DeliverySource,
        names: &[&str],
        reply: Reply,
    ) -> Result<(), StepError> {
        self.send_reply(&AckRequest::new(source_id, names), reply).await
    }

    /// Sends the modack with which the official clients confirm the receipt of streamed messages.
    /// Without it, a target may keep a message leased for as long as its stream is open.
    ///
    /// The status is not checked: the script did not request the call, and it fails legitimately
    /// if a lease has expired or the subscription has been deleted.
    pub async fn send_receipt_modack(
        &mut self,
        source_id: &DeliverySource,
        names: &[&str],
        stream_deadline_seconds: i32,
        receipt_time: Instant,
    ) -> Result<(), StepError> {
        if names.is_empty() {
            return Ok(());
        }
        let seconds = compute_receipt_deadline(stream_deadline_seconds, receipt_time.elapsed());
        let request = AckRequest::new(source_id, names);
        let call = self.build_ack_call(&request, AckOperation::ModifyDeadline { seconds })?;
        _ = self.send_with_retries(&call).await;
        Ok(())
    }

    async fn send_reply(
        &mut self,
        request: &AckRequest<'_>,
        reply: Reply,
    ) -> Result<(), StepError> {
        let (operation, push_status) = match reply {
            _ if request.names.is_empty() => return Ok(()),
            Reply::Hold => return Ok(()),
            Reply::Ack => (AckOperation::Acknowledge, StatusCode::OK),
            Reply::Nack => {
                (AckOperation::ModifyDeadline { seconds: 0 }, StatusCode::INTERNAL_SERVER_ERROR)
            }
            Reply::Http(status) => {
                (AckOperation::Acknowledge, StatusCode::from_u16(status).unwrap_or_default())
            }
        };
        let is_final = reply != Reply::Nack && *request.expected == ExpectedStatus::Ok;
        let subscription = &request.source_id.subscription;
        for name in request.names {
            let Some(received) = self.messages.get_received(subscription, name) else { continue };
            received.final_reply = is_final.then_some(reply);
            for responder in received.push_responders.drain(..) {
                _ = responder.send(push_status);
            }
        }
        if request.source_id.channel == DeliveryChannel::Push {
            let names = format_names(request.names);
            let description = format!("responded to {names} with {}", push_status.as_u16());
            self.record_event(Instant::now(), &description);
            return Ok(());
        }
        let call = self.build_ack_call(request, operation)?;
        self.send_and_check(&call).await.map(drop)
    }

    fn build_ack_call<'r>(
        &mut self,
        request: &AckRequest<'r>,
        operation: AckOperation,
    ) -> Result<UnaryCall<'r>, StepError> {
        let ack_ids = self.collect_ack_ids(request)?;
        let subscription = self.resolve_subscription(request.source_id)?;
        let description = format!("{} on {subscription}", format_names(request.names));
        Ok(match operation {
            AckOperation::Acknowledge => {
                let encoded = ack_ids.to_acknowledge_request(&subscription);
                UnaryCall::new(Method::ACKNOWLEDGE, encoded, description, request.expected)
            }
            AckOperation::ModifyDeadline { seconds } => {
                let encoded = ack_ids.to_modify_deadline_request(&subscription, seconds);
                let description = format!("{description} to {seconds} s");
                UnaryCall::new(Method::MODIFY_ACK_DEADLINE, encoded, description, request.expected)
            }
        })
    }

    fn collect_ack_ids(&mut self, request: &AckRequest<'_>) -> Result<AckIds, Mismatch> {
        let mut distinct_ids = Vec::new();
        for name in request.names {
            match self.messages.get_received(&request.source_id.subscription, name) {
                Some(received) if !received.ack_id.is_empty() => {
                    distinct_ids.push(received.ack_id.clone());
                }
                _ => return Err(Mismatch::new(format!("an ack id for `{name}`"), "none")),
            }
        }
        let total_bytes: usize = distinct_ids.iter().map(String::len).sum();
        let repeat_count = request.min_bytes.div_ceil(total_bytes.max(1)).max(1);
        let mut ack_ids = AckIds::default();
        for ack_id in (0..repeat_count).flat_map(|_| &distinct_ids) {
            ack_ids.push(ack_id.as_bytes());
        }
        Ok(ack_ids)
    }
}

/// Returns the deadline in seconds for a receipt modack sent `elapsed` after the delivery.
///
/// This is the remainder of the stream's deadline, so that the lease expires at the same time
/// however late a step reads the delivery. If nothing remains it is the whole deadline, because 0
/// would be a nack.
fn compute_receipt_deadline(stream_deadline_seconds: i32, elapsed: Duration) -> u32 {
    let requested = Duration::from_secs(stream_deadline_seconds.try_into().unwrap_or(0));
    let deadline = requested.clamp(*ACK_DEADLINE.start(), *ACK_DEADLINE.end()).as_secs();
    let remaining = deadline.saturating_sub(elapsed.as_secs());
    (if remaining == 0 { deadline } else { remaining }) as u32
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn receipt_modack_preserves_the_lease_expiry_and_is_never_a_nack() {
        assert_eq!(compute_receipt_deadline(25, Duration::from_millis(3)), 25);
        assert_eq!(compute_receipt_deadline(25, Duration::from_millis(15_500)), 10);
        assert_eq!(compute_receipt_deadline(25, Duration::from_secs(25)), 25);
        assert_eq!(compute_receipt_deadline(-1, Duration::ZERO), 10);
        assert_eq!(compute_receipt_deadline(601, Duration::ZERO), 600);
    }
}
