//! StreamingPull: reads acks from the client while sending messages to it.

use std::{convert::Infallible, sync::Arc, task::Poll};

use bytes::Bytes;
use futures::{Stream, stream};
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

use super::{
    response::Response,
    shared_state::{ConsumerGuard, SharedState},
};
use crate::{
    broker::rpc::{StreamHandle, decode_request},
    client::Transport,
    protocol::{Code, Status, proto::StreamingPullResponse, wire::Frame},
    server::RequestStream,
};

const MAX_QUEUED_REPLIES: usize = 16;

pub fn open_stream(
    state: Arc<SharedState>,
    first_request: Bytes,
    later_requests: RequestStream,
) -> Result<impl Stream<Item = Result<Response, Status>>, Status> {
    let first_request = decode_request(first_request)?;
    let (stream, first_reply) =
        state.with_broker(|broker, now| broker.open_stream(first_request, now))?;
    let guard = ConsumerGuard { state: Arc::clone(&state), consumer: stream.consumer.clone() };

    // A separate task reads requests, so that acks apply while flow control blocks responses.
    let (reply_sender, mut reply_receiver) = mpsc::channel(MAX_QUEUED_REPLIES);
    let reader_task = AbortOnDropHandle::new(tokio::spawn(async move {
        let Err(status) =
            handle_requests(&state, &stream, later_requests, first_reply, &reply_sender).await;
        let _ = reply_sender.send(Err(status)).await;
    }));

    Ok(stream::poll_fn(move |context| {
        // Captured so that dropping the response stream aborts the task.
        let _reader_task = &reader_task;
        if let Poll::Ready(reply) = reply_receiver.poll_recv(context) {
            return Poll::Ready(reply);
        }
        let response = guard.poll_batch(context).map_ok(|batch| {
            let properties = Some(batch.properties);
            Response::from_leases(batch.leases, properties, Transport::Grpc, &guard.state.defects)
        });
        response.map(Some)
    }))
}

/// Sends `reply`, then handles each request and sends its reply. Returns the stream's final status.
async fn handle_requests(
    state: &SharedState,
    stream: &StreamHandle,
    mut requests: RequestStream,
    mut reply: Option<StreamingPullResponse>,
    reply_sender: &mpsc::Sender<Result<Response, Status>>,
) -> Result<Infallible, Status> {
    loop {
        if let Some(reply) = &reply {
            let _ = reply_sender.send(Ok(Response::Encoded(Frame::encode(reply)))).await;
        }
        let Some(request) = requests.next().await? else {
            // Pub/Sub never ends a stream with OK.
            return Err(Status::new(Code::Unavailable, "the client half-closed the stream"));
        };
        let request = decode_request(request)?;
        reply =
            state.with_broker(|broker, now| broker.handle_stream_request(stream, &request, now))?;
    }
}
