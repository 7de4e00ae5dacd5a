//! Tests the transport with a mock service.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use futures::{Stream, stream};
use prost::Message as _;
use tokio::net::TcpListener;

use super::{RequestStream, Service, UnaryCall, accept_tcp_connections, serve_connections};
use crate::{
    client::{Client, Endpoint, TcpDialer, Transport},
    protocol::{Code, Method, Status, proto::*, wire::Frame},
};

const TIMEOUT: Duration = Duration::from_secs(60);
const ERROR_MESSAGE: &str = "100% naïve %41";
const TOPIC: &str = "projects/p/topics/orders";

/// Responds to GetTopic with a topic whose labels describe the call, and rejects other calls.
struct MockService;

impl Service for MockService {
    type Response = Frame;

    async fn handle_unary(self: Arc<Self>, call: UnaryCall) -> Result<Frame, Status> {
        if call.method != Method::GET_TOPIC {
            return Err(Status::new(Code::PermissionDenied, ERROR_MESSAGE));
        }
        let has_timeout =
            call.timeout.is_some_and(|timeout| (TIMEOUT / 2..=TIMEOUT).contains(&timeout));
        let labels = [
            ("transport".into(), call.transport.to_string()),
            ("has_timeout".into(), has_timeout.to_string()),
        ];
        let name = GetTopicRequest::decode(call.request).unwrap().topic;
        Ok(Frame::encode(&Topic { name, labels: labels.into(), ..Default::default() }))
    }

    fn handle_streaming_pull(
        self: Arc<Self>,
        _: Bytes,
        _: RequestStream,
    ) -> Result<impl Stream<Item = Result<Frame, Status>> + Send + 'static, Status> {
        let response = Frame::encode(&StreamingPullResponse::default());
        Ok(stream::iter([Ok(response), Err(Status::new(Code::Aborted, "end of stream"))]))
    }
}

async fn start_server(transport: Transport) -> Client {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let endpoint = Endpoint::new_plaintext(listener.local_addr().unwrap().to_string(), transport);
    tokio::spawn(serve_connections(Arc::new(MockService), accept_tcp_connections(listener)));
    Client::new(endpoint, Arc::new(TcpDialer))
}

#[tokio::test]
async fn service_receives_request_transport_and_timeout() {
    for (transport, has_timeout) in [(Transport::Grpc, "true"), (Transport::Rest, "false")] {
        let client = start_server(transport).await;
        let request = GetTopicRequest { topic: TOPIC.into() };
        let topic: Topic = client.call_unary(Method::GET_TOPIC, &request, TIMEOUT).await.unwrap();
        assert_eq!(topic.name, TOPIC);
        assert_eq!(topic.labels["transport"], transport.to_string());
        assert_eq!(topic.labels["has_timeout"], has_timeout);
    }
}

#[tokio::test]
async fn client_receives_error_status_of_service() {
    for transport in [Transport::Grpc, Transport::Rest] {
        let client = start_server(transport).await;
        let request = DeleteTopicRequest { topic: TOPIC.into() };
        let result = client.call_unary::<_, ()>(Method::DELETE_TOPIC, &request, TIMEOUT).await;
        assert_eq!(result.unwrap_err(), Status::new(Code::PermissionDenied, ERROR_MESSAGE));
    }
}

#[tokio::test]
async fn stream_ends_with_first_error_status() {
    let client = start_server(Transport::Grpc).await;
    let (_sender, mut receiver) = client.open_streaming_pull(&Default::default()).await.unwrap();
    receiver.next().await.unwrap();
    assert_eq!(receiver.next().await.unwrap_err().code, Code::Aborted);
}
