//! One publisher client. It sends its batches on schedule and retries them.

use std::{sync::Arc, time::Duration};

use futures::{StreamExt, stream::FuturesUnordered};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::{
    batcher::{Batch, Batcher, BatcherAction},
    request::encode_request,
    schedule::Schedule,
};
use crate::{
    client::{Client, Transport, retry::RetryPolicy},
    clock::{Clock, PreciseTimer, Time},
    fault::MessageSelector,
    history::{CallError, Event, PublishAttempt, PublishOutcome, PublishedMessage},
    message::{MAX_PUBLISH_ATTEMPTS, PublisherClientId, PublisherClientInfo, PublisherRegistry},
    protocol::{Code, Method, Status, wire::MessageIds},
    scenario::{Publisher, PublisherFault},
    workload::{consumer_progress::ConsumerProgress, recorder::PublisherRecorder},
};

const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(60);
/// The official clients wait up to a minute, which would be measured as the target's recovery time.
const MAX_RETRY_BACKOFF: Duration = Duration::from_secs(2);
/// The bounds on the extra time for a client that is behind its schedule, which otherwise equals
/// the run's duration.
const MIN_CATCH_UP_TIME: Duration = Duration::from_secs(5);
const MAX_CATCH_UP_TIME: Duration = Duration::from_secs(60);
/// Requests are written to the socket after this many bytes, while they are still in the CPU cache.
const MAX_UNFLUSHED_BYTES: usize = 256 << 10;

/// The state that the clients of one publisher share.
pub struct PublisherContext {
    pub plan: Publisher,
    pub duration: Option<Duration>,
    pub transport: Transport,
    pub registry: Arc<PublisherRegistry>,
    pub selector: MessageSelector<PublisherFault>,
    /// False while a restarted target lacks the run's resources.
    pub is_provisioned: watch::Receiver<bool>,
}

pub struct PublisherClient {
    pub context: Arc<PublisherContext>,
    pub id: PublisherClientId,
    /// The full resource name.
    pub topic: String,
    pub recorder: PublisherRecorder,
    pub consumer_progress: Arc<ConsumerProgress>,
}

impl PublisherClient {
    pub fn info(&self) -> &PublisherClientInfo {
        self.context.registry.get_client(self.id)
    }

    /// Returns once every message has an outcome, or when `stop_token` is cancelled.
    pub async fn run(&self, client: &Client, clock: Clock, stop_token: &CancellationToken) {
        let PublisherContext { plan, duration, transport, .. } = &*self.context;
        let info = self.info();
        let schedule = Schedule::new(plan, *duration, info);
        let mut batcher = Batcher::new(info, plan, schedule, *transport);
        let is_unthrottled = plan.is_unthrottled();
        let mut deadline = match *duration {
            None => Time::NEVER,
            Some(duration) if is_unthrottled => duration.into(),
            Some(duration) => {
                Time::from(duration) + duration.clamp(MIN_CATCH_UP_TIME, MAX_CATCH_UP_TIME)
            }
        };
        let discard_unsent = |batcher: &mut Batcher| {
            self.recorder.metrics.lock().add_unsent(batcher.discard_unsent(clock.now()))
        };

        let mut requests = FuturesUnordered::new();
        let mut timer = PreciseTimer::new(clock);
        let mut stopped = std::pin::pin!(stop_token.cancelled());
        let mut unflushed_bytes = 0;
        timer.sleep_until(Time::ZERO).await;
        loop {
            let now = clock.now();
            if now >= deadline {
                deadline = Time::NEVER;
                if is_unthrottled { batcher.end_schedule() } else { discard_unsent(&mut batcher) }
            }
            let mut next_timer = deadline;
            let mut awaited_watermark = None;
            match batcher.next(now, || self.consumer_progress.min_watermark()) {
                BatcherAction::Done => return,
                BatcherAction::Send(batch) => {
                    unflushed_bytes += batch.max_request_bytes;
                    requests.push(self.publish_with_retries(client, clock, batch));
                    if unflushed_bytes < MAX_UNFLUSHED_BYTES {
                        continue;
                    }
                }
                BatcherAction::WaitUntil(time) => next_timer = time.min(deadline),
                BatcherAction::WaitForConsumers(watermark) => awaited_watermark = Some(watermark),
            }
            let has_more_batches = std::mem::take(&mut unflushed_bytes) >= MAX_UNFLUSHED_BYTES;
            tokio::select! {
                biased;
                Some(batch) = requests.next() => batcher.complete_batch(&batch),
                () = &mut stopped => return discard_unsent(&mut batcher),
                () = tokio::task::yield_now(), if has_more_batches => {}
                () = self.consumer_progress.wait_for_watermark(awaited_watermark.unwrap_or_default()), if awaited_watermark.is_some() => {}
                () = timer.sleep_until(next_timer) => {}
            }
        }
    }

    /// Returns `batch` once it is confirmed or has failed permanently.
    async fn publish_with_retries(&self, client: &Client, clock: Clock, batch: Batch) -> Batch {
        let mut backoff = RetryPolicy::Publish.backoff().with_max_delay(MAX_RETRY_BACKOFF);
        let mut sent_at = clock.now();
        let mut request = PublishAttempt {
            client: self.id,
            attempt: 0,
            first_sent_at: sent_at,
            data_bytes: batch.data_bytes,
            follows_unknown_outcome: false,
        };
        loop {
            self.recorder.record_event(
                sent_at,
                &Event::PublishRequest { request, messages: batch.messages.as_slice().into() },
            );
            let result = self.send_request(client, &batch, request.attempt).await;
            let outcome = match &result {
                Ok(ids) if ids.count() == batch.messages.len() => PublishOutcome::Confirmed,
                // Some messages may be stored, and a retry would not identify them.
                Ok(ids) => PublishOutcome::WrongIdCount { id_count: ids.count() },
                Err(status) => {
                    let will_retry = RetryPolicy::Publish.is_retryable(status.code)
                        && request.attempt + 1 < MAX_PUBLISH_ATTEMPTS;
                    PublishOutcome::Failed { error: CallError::from(status), will_retry }
                }
            };
            self.record_response(clock.now(), request, &outcome, &batch, result.as_ref().ok());
            let PublishOutcome::Failed { error, will_retry: true } = outcome else { return batch };
            request.follows_unknown_outcome |= !error.is_rejection();
            request.attempt += 1;
            tokio::time::sleep(backoff.next_delay()).await;
            sent_at = clock.now();
        }
    }

    fn record_response(
        &self,
        now: Time,
        request: PublishAttempt,
        outcome: &PublishOutcome,
        batch: &Batch,
        ids: Option<&MessageIds>,
    ) {
        let messages = batch.messages.iter();
        let mut messages: Vec<_> = messages
            .map(|message| PublishedMessage {
                sequence: message.sequence,
                scheduled_at: message.scheduled_at,
                message_id: &[],
            })
            .collect();
        if let (PublishOutcome::Confirmed, Some(ids)) = (outcome, ids) {
            for (message, id) in messages.iter_mut().zip(ids.iter()) {
                message.message_id = id;
            }
        }
        self.recorder.record_event(
            now,
            &Event::PublishResponse {
                request,
                outcome: outcome.clone(),
                messages: messages.into(),
            },
        );
    }

    async fn send_request(
        &self,
        client: &Client,
        batch: &Batch,
        attempt: u32,
    ) -> Result<MessageIds, Status> {
        let PublisherContext { registry, selector, is_provisioned, .. } = &*self.context;
        if !*is_provisioned.borrow() {
            let _ = is_provisioned.clone().wait_for(|is_provisioned| *is_provisioned).await;
        }
        let request = encode_request(registry.run_tag, self.info(), &self.topic, batch, attempt);
        let response =
            client.call_encoded(Method::PUBLISH, &self.topic, request, ATTEMPT_TIMEOUT).await;
        let first = batch.messages[0];
        if attempt == 0
            && selector.should_lose_response(
                self.info().derive_message_seed(first.sequence),
                first.scheduled_at,
            )
        {
            return Err(Status::new(
                Code::Unavailable,
                "the `lose-reply` fault discarded the response",
            ));
        }
        MessageIds::read(response?)
    }
}
