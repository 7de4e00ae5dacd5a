//! Tests the served broker with the real client, over loopback sockets and in-memory pipes.

use std::{io, sync::Arc, time::Duration};

use futures::{future::BoxFuture, stream};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, DuplexStream},
    net::TcpListener,
    sync::mpsc,
};
use tokio_util::task::AbortOnDropHandle;

use super::{BrokerConfig, serve_connections, serve_listener};
use crate::{
    client::{ByteStream, Client, Dialer, Endpoint, TcpDialer, Transport},
    protocol::{
        Code, Method, Status,
        proto::*,
        wire::{Deliveries, MessageIds, PublishWriter},
    },
};

const TOPIC: &str = "projects/p/topics/a+b%c";
const SUBSCRIPTION: &str = "projects/p/subscriptions/main";
const TIMEOUT: Duration = Duration::from_secs(60);
const TRANSPORTS: [Transport; 2] = [Transport::Grpc, Transport::Rest];

async fn bind_listener(transport: Transport) -> (TcpListener, Client) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let endpoint = Endpoint::new_plaintext(listener.local_addr().unwrap().to_string(), transport);
    (listener, Client::new(endpoint, Arc::new(TcpDialer)))
}

async fn create_topic(client: &Client) -> Result<Topic, Status> {
    let topic = Topic { name: TOPIC.into(), ..Default::default() };
    client.call_unary(Method::CREATE_TOPIC, &topic, TIMEOUT).await
}

async fn start_broker(transport: Transport) -> Client {
    let (listener, client) = bind_listener(transport).await;
    tokio::spawn(serve_listener(listener, []));
    create_topic(&client).await.unwrap();
    let subscription =
        Subscription { name: SUBSCRIPTION.into(), topic: TOPIC.into(), ..Default::default() };
    let _: () =
        client.call_unary(Method::CREATE_SUBSCRIPTION, &subscription, TIMEOUT).await.unwrap();
    client
}

async fn publish_message(client: &Client, data: &[u8]) {
    let mut writer = PublishWriter::new(TOPIC, data.len());
    writer.append_message(&[data], &[("région", "")], "key");
    let ids = client.call_encoded(Method::PUBLISH, TOPIC, writer.finish(), TIMEOUT).await.unwrap();
    assert_eq!(MessageIds::read(ids).map(|ids| ids.count()), Ok(1));
}

#[tokio::test]
async fn long_poll_receives_message_larger_than_one_http2_frame() {
    for transport in TRANSPORTS {
        let client = start_broker(transport).await;
        let data = b"0123456789".repeat(500_000);
        let subscription = SUBSCRIPTION.into();
        let request = PullRequest { subscription, max_messages: 1, return_immediately: false };
        let pull = client.call_unary::<_, PullResponse>(Method::PULL, &request, TIMEOUT);
        let (pulled, ()) = tokio::join!(pull, publish_message(&client, &data));
        let message = pulled.unwrap().received_messages.remove(0).message.unwrap();
        assert!(message.data == data);
        assert_eq!((&*message.message_id, &*message.ordering_key), ("1", "key"));
        assert_eq!(message.attributes["région"], "");
        assert!(message.publish_time.unwrap().seconds > 1_700_000_000);
        assert_eq!(create_topic(&client).await.unwrap_err().code, Code::AlreadyExists);
    }
}

#[tokio::test]
async fn stream_delivers_messages_and_ends_unavailable_after_half_close() {
    let client = start_broker(Transport::Grpc).await;
    let subscription = SUBSCRIPTION.into();
    let request = StreamingPullRequest {
        subscription,
        stream_ack_deadline_seconds: 60,
        ..Default::default()
    };
    let (mut sender, mut receiver) = client.open_streaming_pull(&request).await.unwrap();
    publish_message(&client, b"hello").await;
    let deliveries = Deliveries::read(receiver.next().await.unwrap()).unwrap();
    assert_eq!(Vec::from_iter(deliveries.iter().map(|delivery| delivery.data)), [b"hello"]);
    sender.half_close();
    assert_eq!(receiver.next().await.unwrap_err().code, Code::Unavailable);
}

#[tokio::test]
async fn client_reconnects_after_server_restart() {
    for transport in TRANSPORTS {
        let (listener, client) = bind_listener(transport).await;
        let listener = listener.into_std().unwrap();
        for _ in 0..2 {
            let listener = TcpListener::from_std(listener.try_clone().unwrap()).unwrap();
            let server = AbortOnDropHandle::new(tokio::spawn(serve_listener(listener, [])));
            // The first call may fail on the closed connection to the previous server.
            if let Err(status) = create_topic(&client).await {
                assert_eq!(status.code, Code::Unavailable);
                create_topic(&client).await.unwrap();
            }
            server.abort();
            server.await.unwrap_err();
        }
    }
}

#[tokio::test]
async fn client_error_reports_non_http_server() {
    for transport in TRANSPORTS {
        let (listener, client) = bind_listener(transport).await;
        let send_banner = async {
            let (mut stream, _) = listener.accept().await.unwrap();
            stream.readable().await.unwrap();
            stream.write_all(b"SSH-2.0-OpenSSH\r\n").await.unwrap();
            stream
        };
        let (created, _stream) = tokio::join!(create_topic(&client), send_banner);
        let status = created.unwrap_err();
        assert_eq!(status.code, Code::Unavailable);
        assert!(status.message.contains("another service"), "{status}");
    }
}

/// Creates an in-memory pipe for each connection, and sends its server end to the channel.
struct PipeDialer(mpsc::UnboundedSender<DuplexStream>);

impl Dialer for PipeDialer {
    fn dial_address<'a>(&'a self, _: &'a str) -> BoxFuture<'a, io::Result<Box<dyn ByteStream>>> {
        let (client_end, server_end) = tokio::io::duplex(1 << 16);
        self.0.send(server_end).unwrap();
        Box::pin(async { Ok(Box::new(client_end) as Box<dyn ByteStream>) })
    }
}

#[tokio::test]
async fn broker_uses_configured_connections_push_dialer_and_start_time() {
    for transport in TRANSPORTS {
        let (connection_sender, mut connections) = mpsc::unbounded_channel();
        let (push_connection_sender, mut push_connections) = mpsc::unbounded_channel();
        let config = BrokerConfig {
            defects: Default::default(),
            activation_log: Default::default(),
            start_time: Duration::from_hours(24),
            push_dialer: Arc::new(PipeDialer(push_connection_sender)),
        };
        let connections = stream::poll_fn(move |context| connections.poll_recv(context));
        tokio::spawn(serve_connections(connections, config));
        let endpoint = Endpoint::new_plaintext("127.0.0.1:1", transport);
        let client = Client::new(endpoint, Arc::new(PipeDialer(connection_sender)));

        create_topic(&client).await.unwrap();
        let push_config =
            PushConfig { push_endpoint: "http://127.0.0.1:1/".into(), ..Default::default() };
        let subscription = Subscription {
            name: SUBSCRIPTION.into(),
            topic: TOPIC.into(),
            push_config: Some(push_config),
            ..Default::default()
        };
        let _: () =
            client.call_unary(Method::CREATE_SUBSCRIPTION, &subscription, TIMEOUT).await.unwrap();
        publish_message(&client, b"hello").await;

        let push_connection = tokio::time::timeout(TIMEOUT, push_connections.recv()).await;
        let mut push_connection = push_connection.unwrap().unwrap();
        let mut request = Vec::new();
        while !request.ends_with(b"}}") {
            request.push(push_connection.read_u8().await.unwrap());
        }
        let request = String::from_utf8(request).unwrap();
        assert!(request.contains(r#""publishTime":"1970-01-02T"#), "{request}");
    }
}
