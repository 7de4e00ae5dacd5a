//! A StreamingPull call that is reopened whenever it ends.

use std::{sync::Arc, time::Duration};

use futures::{FutureExt, future::BoxFuture};

use super::{
    message_source::{Call, Demand, MAX_RECONNECT_BACKOFF, MessageSource, SourceEvent},
    subscriber::Subscriber,
};
use crate::{
    client::{
        Client, StreamReceiver, StreamSender,
        retry::{Backoff, RetryPolicy},
    },
    clock::{Clock, Time},
    history::Channel,
    protocol::{Code, Request, Status, proto::StreamingPullRequest, wire::Deliveries},
};

/// Some brokers keep sending to a cancelled stream, and others never end a half-closed one.
pub const STREAM_CLOSE_TIMEOUT: Duration = Duration::from_secs(1);
const PING_INTERVAL: Duration = Duration::from_secs(30);
/// A stream that has delivered or lasted this long was accepted, and is reopened without a backoff.
const MIN_ESTABLISHED_DURATION: Duration = Duration::from_millis(500);
/// The codes with which a service or a proxy routinely closes a stream.
const ROUTINE_END_CODES: [Code; 5] =
    [Code::Ok, Code::Unavailable, Code::Cancelled, Code::Aborted, Code::DeadlineExceeded];

pub struct StreamingPull {
    client: Client,
    clock: Clock,
    subscriber: Arc<Subscriber>,
    initial_request: Arc<StreamingPullRequest>,
    state: StreamState,
    backoff: Backoff,
}

enum StreamState {
    Closed {
        reopen_at: Time,
    },
    Opening {
        call: Call,
        opening: BoxFuture<'static, Result<(StreamSender, StreamReceiver), Status>>,
    },
    Open(Box<OpenStream>),
    /// Its end has not been reported yet.
    Cancelled(Call),
}

struct OpenStream {
    call: Call,
    sender: StreamSender,
    receiver: StreamReceiver,
    /// The next ping or, once the stream is closing, the time at which it is cancelled.
    next_timer: Time,
    is_closing: bool,
    has_delivered: bool,
}

impl StreamingPull {
    pub fn new(client: Client, clock: Clock, subscriber: Arc<Subscriber>) -> Self {
        let plan = &subscriber.context.plan;
        let initial_request = Arc::new(StreamingPullRequest {
            subscription: subscriber.name.clone(),
            stream_ack_deadline_seconds: plan.ack_deadline.as_secs() as i32,
            client_id: format!("{:032x}", rand::random::<u128>()),
            max_outstanding_messages: plan
                .flow_control_limits()
                .max_messages
                .try_into()
                .unwrap_or(i64::MAX),
            max_outstanding_bytes: plan
                .flow_control_limits()
                .max_bytes
                .try_into()
                .unwrap_or(i64::MAX),
            ..Default::default()
        });
        let state = StreamState::Closed { reopen_at: Time::ZERO };
        Self { client, clock, subscriber, initial_request, state, backoff: build_backoff() }
    }

    /// `status` is `None` if the consumer cancelled the call.
    fn end_call(&mut self, call: Call, status: Option<Status>) -> SourceEvent {
        let now = self.clock.now();
        let open_stream = match &self.state {
            StreamState::Open(stream) => Some(stream),
            _ => None,
        };
        let is_established = now >= call.opened_at + MIN_ESTABLISHED_DURATION
            || open_stream.is_some_and(|stream| stream.has_delivered);
        let is_broken = status.as_ref().is_none_or(|status| status.is_transport_failure);
        let failure =
            if open_stream.is_some_and(|stream| stream.is_closing) { None } else { status };
        if is_established {
            self.backoff = build_backoff();
        }
        let delay = if is_established || failure.is_none() {
            Duration::ZERO
        } else {
            self.backoff.next_delay()
        };
        self.state = StreamState::Closed { reopen_at: now + delay };
        let error =
            failure.filter(|status| !(is_established && ROUTINE_END_CODES.contains(&status.code)));
        SourceEvent::Ended { call, error, is_broken }
    }

    fn start_call(&mut self, now: Time) {
        let client = self.client.clone();
        let request = self.initial_request.clone();
        let call = Call {
            channel: Channel::Stream(self.subscriber.allocate_call_number()),
            opened_at: now,
        };
        let opening = async move { client.open_streaming_pull(&request).await }.boxed();
        self.state = StreamState::Opening { call, opening };
    }
}

fn build_backoff() -> Backoff {
    RetryPolicy::Stream.backoff().with_max_delay(MAX_RECONNECT_BACKOFF)
}

impl MessageSource for StreamingPull {
    fn update_calls(&mut self, demand: Demand, now: Time) -> Time {
        if demand.is_paused {
            self.close_stream(now);
        }
        match &mut self.state {
            StreamState::Closed { .. } if demand.is_paused => Time::NEVER,
            StreamState::Closed { reopen_at } if now < *reopen_at => *reopen_at,
            StreamState::Closed { .. } => {
                self.start_call(now);
                Time::NEVER
            }
            StreamState::Open(stream) if now < stream.next_timer => stream.next_timer,
            StreamState::Open(stream) if stream.is_closing => {
                self.state = StreamState::Cancelled(stream.call);
                Time::NEVER
            }
            StreamState::Open(stream) => {
                stream.sender.send(Request::encode(&StreamingPullRequest::default()));
                stream.next_timer = now + PING_INTERVAL;
                stream.next_timer
            }
            StreamState::Opening { .. } | StreamState::Cancelled(_) => Time::NEVER,
        }
    }

    async fn next(&mut self) -> SourceEvent {
        match &mut self.state {
            StreamState::Closed { .. } => std::future::pending().await,
            &mut StreamState::Cancelled(call) => self.end_call(call, None),
            &mut StreamState::Opening { call, ref mut opening } => match opening.await {
                Ok((sender, receiver)) => {
                    let next_timer = call.opened_at + PING_INTERVAL;
                    let stream = OpenStream {
                        call,
                        sender,
                        receiver,
                        next_timer,
                        is_closing: false,
                        has_delivered: false,
                    };
                    self.state = StreamState::Open(Box::new(stream));
                    SourceEvent::StreamOpened(call.channel)
                }
                Err(status) => self.end_call(call, Some(status)),
            },
            StreamState::Open(stream) => {
                let call = stream.call;
                match stream.receiver.next().await.and_then(Deliveries::read) {
                    Ok(deliveries) => {
                        stream.has_delivered |= !deliveries.is_empty();
                        SourceEvent::Response { call, deliveries, is_closing: stream.is_closing }
                    }
                    Err(status) => self.end_call(call, Some(status)),
                }
            }
        }
    }

    fn close_stream(&mut self, now: Time) {
        match &mut self.state {
            StreamState::Open(stream) if !stream.is_closing => {
                stream.sender.half_close();
                stream.is_closing = true;
                stream.next_timer = now + STREAM_CLOSE_TIMEOUT;
            }
            &mut StreamState::Opening { call, .. } => self.state = StreamState::Cancelled(call),
            _ => {}
        }
    }

    fn is_open(&self) -> bool {
        matches!(self.state, StreamState::Open(_))
    }
}
