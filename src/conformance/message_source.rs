//! The sources of deliveries: Pull, StreamingPull and push.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use http::{StatusCode, request::Parts};
use tokio::{
    sync::{mpsc, oneshot},
    time::{Instant, sleep_until, timeout},
};
use tokio_util::task::AbortOnDropHandle;

use super::delivery::Delivery;
use crate::{
    client::{Client, StreamSender, retry::Backoff},
    protocol::{
        Code, Method, Payload, Request, Status,
        proto::{PullRequest, PullResponse, StreamingPullRequest},
    },
    workload::{PushEndpoint, PushHandler, PushResponse, PushServers},
};

/// The maximum number of responses or push requests that no step has read yet.
const QUEUE_CAPACITY: usize = 64;
/// This is long because a cancelled Pull can still lease messages.
const PULL_TIMEOUT: Duration = Duration::from_secs(600);
/// The time allowed for a step's last Pull to return, and for a half-closed stream to end.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);

pub struct SourceEvent {
    pub time: Instant,
    /// An error is the status of one Pull, or the final status of a stream.
    pub result: Result<DeliveryBatch, Status>,
}

/// The deliveries of one response or push request.
pub struct DeliveryBatch {
    pub deliveries: Vec<Delivery>,
    /// Empty for a push.
    pub response: Payload,
}

impl SourceEvent {
    fn from_response(response: Result<Payload, Status>) -> Self {
        let time = Instant::now();
        let result = response.and_then(|response| {
            // `StreamingPullResponse` has the same field number for its messages.
            let messages = response.clone().decode::<PullResponse>()?.received_messages;
            let deliveries = messages.into_iter().map(Delivery::from_received_message).collect();
            Ok(DeliveryBatch { deliveries, response })
        });
        Self { time, result }
    }
}

pub enum MessageSource {
    Pull(PullLoop),
    Stream(PullStream),
    /// A queue that a push endpoint or a single Pull fills until `_producer` is dropped.
    Queue {
        events: mpsc::Receiver<SourceEvent>,
        _producer: Box<dyn Send + Sync>,
    },
}

impl MessageSource {
    /// Returns the source and the URL of its push endpoint.
    pub fn open_push_endpoint(hub: &PushServers) -> std::io::Result<(Self, String)> {
        let (sender, events) = mpsc::channel(QUEUE_CAPACITY);
        let route: PushEndpoint = hub.open(Arc::new(QueueingPushHandler(sender)))?;
        let url = route.url().to_owned();
        Ok((Self::Queue { events, _producer: Box::new(route) }, url))
    }

    pub fn spawn_single_pull(client: Client, request: PullRequest) -> Self {
        let (sender, events) = mpsc::channel(1);
        let task = tokio::spawn(async move {
            _ = sender.send(send_pull(client, request).await).await;
        });
        Self::Queue { events, _producer: Box::new(AbortOnDropHandle::new(task)) }
    }

    /// Waits for the next event. This method is cancel-safe.
    pub async fn next(&mut self) -> SourceEvent {
        let event = match self {
            Self::Pull(pull_loop) => pull_loop.next().await,
            Self::Stream(PullStream { events, .. }) | Self::Queue { events, .. } => {
                events.recv().await
            }
        };
        event.unwrap_or_else(|| {
            SourceEvent::from_response(Err(Status::new(Code::Ok, "the call has ended")))
        })
    }

    /// Waits briefly for a Pull that is in flight, so that it cannot lease a later step's messages.
    /// If it does not return in time, the next step that reads this source receives its response.
    pub async fn finish_pending_pull(&mut self) -> Option<SourceEvent> {
        match self {
            Self::Pull(pull_loop) if pull_loop.in_flight.is_some() => {
                timeout(CLOSE_TIMEOUT, pull_loop.next()).await.ok()?
            }
            _ => None,
        }
    }
}

/// Sends Pull requests sequentially, and only while a step is reading.
pub struct PullLoop {
    client: Client,
    pub request: PullRequest,
    in_flight: Option<AbortOnDropHandle<SourceEvent>>,
    backoff: Backoff,
    next_send_time: Instant,
}

impl PullLoop {
    pub fn new(client: Client) -> Self {
        Self {
            client,
            request: PullRequest::default(),
            in_flight: None,
            backoff: Self::create_backoff(),
            next_send_time: Instant::now(),
        }
    }

    fn create_backoff() -> Backoff {
        Backoff::new(Duration::from_millis(20), 2.0, Duration::from_millis(300))
    }

    async fn next(&mut self) -> Option<SourceEvent> {
        if self.in_flight.is_none() {
            sleep_until(self.next_send_time).await;
            let call = send_pull(self.client.clone(), self.request.clone());
            self.in_flight = Some(AbortOnDropHandle::new(tokio::spawn(call)));
        }
        let event = self.in_flight.as_mut()?.await;
        self.in_flight = None;
        let event = event.ok()?;
        if event.result.as_ref().is_ok_and(|batch| !batch.deliveries.is_empty()) {
            self.backoff = Self::create_backoff();
        }
        self.next_send_time = event.time + self.backoff.next_delay();
        Some(event)
    }
}

async fn send_pull(client: Client, request: PullRequest) -> SourceEvent {
    let encoded = Request::encode(&request);
    let response =
        client.call_encoded(Method::PULL, &request.subscription, encoded, PULL_TIMEOUT).await;
    SourceEvent::from_response(response)
}

/// A StreamingPull call. A background task reads it, so that receipt times are accurate.
pub struct PullStream {
    pub initial_request: StreamingPullRequest,
    pub sender: StreamSender,
    events: mpsc::Receiver<SourceEvent>,
    _read_task: AbortOnDropHandle<()>,
}

impl PullStream {
    pub async fn open(
        client: &Client,
        initial_request: StreamingPullRequest,
    ) -> Result<Self, Status> {
        let (sender, mut receiver) = client.open_streaming_pull(&initial_request).await?;
        let (event_sender, events) = mpsc::channel(QUEUE_CAPACITY);
        let read_task = tokio::spawn(async move {
            loop {
                let event = SourceEvent::from_response(receiver.next().await);
                let is_last = event.result.is_err();
                if event_sender.send(event).await.is_err() || is_last {
                    return;
                }
            }
        });
        Ok(Self { initial_request, sender, events, _read_task: AbortOnDropHandle::new(read_task) })
    }

    /// Half-closes the stream, and cancels it after `CLOSE_TIMEOUT` because some targets never end
    /// a stream.
    pub async fn close_gracefully(mut self) {
        self.sender.half_close();
        _ = timeout(CLOSE_TIMEOUT, async { while self.events.recv().await.is_some() {} }).await;
    }
}

/// Queues each push request and defers its response until a step replies.
struct QueueingPushHandler(mpsc::Sender<SourceEvent>);

impl PushHandler for QueueingPushHandler {
    fn on_push(&self, head: &Parts, body: Bytes) -> PushResponse {
        let Ok(permit) = self.0.try_reserve() else {
            return PushResponse::Immediate(StatusCode::TOO_MANY_REQUESTS);
        };
        let time = Instant::now();
        let (responder, response) = oneshot::channel();
        let deliveries = vec![Delivery::from_push(head, body, responder)];
        let batch = DeliveryBatch { deliveries, response: Payload::default() };
        permit.send(SourceEvent { time, result: Ok(batch) });
        PushResponse::Deferred(response)
    }
}
