//! Serves the live metrics of the current run to Prometheus.

use std::{convert::Infallible, fmt, net::SocketAddr, time::Duration};

use anyhow::{Context, Result};
use http::{HeaderValue, Response, header::CONTENT_TYPE};
use hyper::{server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use prometheus_client::{
    collector::Collector,
    encoding::{DescriptorEncoder, NoLabelSet, prometheus_text},
    metrics::MetricType::{self, Counter, Gauge},
    registry::Registry,
};
use tokio::{net::TcpListener, sync::watch};

use crate::{
    outcome::{LiveMetrics, LivePublisher, LiveSubscription},
    runner::SessionEvent,
};

const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(100);

/// `Source` is the publisher or subscription that the value is read from.
struct MetricDefinition<Source> {
    name: &'static str,
    metric_type: MetricType,
    help: &'static str,
    read_value: fn(&Source) -> Option<f64>,
}

const PUBLISHER_METRICS: [MetricDefinition<LivePublisher>; 4] = [
    MetricDefinition {
        name: "published_messages",
        metric_type: Counter,
        help: "Messages that the target confirmed.",
        read_value: |publisher| Some(publisher.confirmed as f64),
    },
    MetricDefinition {
        name: "publish_errors",
        metric_type: Counter,
        help: "Publish calls that failed.",
        read_value: |publisher| Some(publisher.errors as f64),
    },
    MetricDefinition {
        name: "publish_rate",
        metric_type: Gauge,
        help: "Messages confirmed per second in the latest interval.",
        read_value: |publisher| Some(publisher.rate),
    },
    MetricDefinition {
        name: "publish_latency_p99_seconds",
        metric_type: Gauge,
        help: "Scheduled send time to publish response, in the latest interval.",
        read_value: |publisher| Some(publisher.p99_ms? / 1e3),
    },
];

const SUBSCRIPTION_METRICS: [MetricDefinition<LiveSubscription>; 8] = [
    MetricDefinition {
        name: "received_messages",
        metric_type: Counter,
        help: "Unique messages received.",
        read_value: |subscription| Some(subscription.unique as f64),
    },
    MetricDefinition {
        name: "redeliveries",
        metric_type: Counter,
        help: "Deliveries of a message id that was already received.",
        read_value: |subscription| Some(subscription.redeliveries as f64),
    },
    MetricDefinition {
        name: "receive_errors",
        metric_type: Counter,
        help: "Subscriber calls that failed.",
        read_value: |subscription| Some(subscription.errors as f64),
    },
    MetricDefinition {
        name: "violations",
        metric_type: Counter,
        help: "Check violations that can be detected before the run ends.",
        read_value: |subscription| Some(subscription.violations as f64),
    },
    MetricDefinition {
        name: "receive_rate",
        metric_type: Gauge,
        help: "First deliveries per second in the latest interval.",
        read_value: |subscription| Some(subscription.rate),
    },
    MetricDefinition {
        name: "latency_p99_seconds",
        metric_type: Gauge,
        help: "Scheduled send time to first delivery, in the latest interval.",
        read_value: |subscription| Some(subscription.p99_ms? / 1e3),
    },
    MetricDefinition {
        name: "backlog_messages",
        metric_type: Gauge,
        help: "Confirmed messages that are neither acked nor dead-lettered.",
        read_value: |subscription| Some(subscription.backlog as f64),
    },
    MetricDefinition {
        name: "oldest_unacked_seconds",
        metric_type: Gauge,
        help: "Age of the oldest message in the backlog.",
        read_value: |subscription| Some(subscription.oldest_unacked_ms / 1e3),
    },
];

/// The current run's target and live metrics.
#[derive(Debug, Clone, Default)]
struct MetricsSnapshot {
    target: String,
    live: LiveMetrics,
}

pub struct MetricsServer {
    address: SocketAddr,
    snapshot: watch::Sender<MetricsSnapshot>,
}

impl MetricsServer {
    /// Serves the latest snapshot on `address` until the process exits.
    pub async fn bind(address: SocketAddr) -> Result<Self> {
        let listener = TcpListener::bind(address)
            .await
            .with_context(|| format!("--metrics-listen: cannot listen on {address}"))?;
        let address = listener.local_addr()?;
        let (sender, receiver) = watch::channel(MetricsSnapshot::default());
        tokio::spawn(accept_connections(listener, receiver));
        Ok(Self { address, snapshot: sender })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn record_event(&self, event: SessionEvent) {
        self.snapshot.send_modify(|snapshot| match event {
            SessionEvent::RunStarted { target, .. } => {
                *snapshot = MetricsSnapshot { target: target.into(), live: LiveMetrics::default() }
            }
            SessionEvent::LiveMetrics(live) => snapshot.live.clone_from(live),
            _ => {}
        });
    }
}

async fn accept_connections(listener: TcpListener, snapshot: watch::Receiver<MetricsSnapshot>) {
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            tokio::time::sleep(ACCEPT_RETRY_DELAY).await;
            continue;
        };
        let snapshot = snapshot.clone();
        let service = service_fn(move |_| {
            let response = build_response(snapshot.borrow().clone());
            async { Ok::<_, Infallible>(response) }
        });
        // hyper needs a timer to close the connection of a client that sends no request.
        let connection = http1::Builder::new()
            .timer(TokioTimer::new())
            .serve_connection(TokioIo::new(stream), service);
        tokio::spawn(connection);
    }
}

fn build_response(snapshot: MetricsSnapshot) -> Response<String> {
    let mut registry = Registry::with_prefix("pubsub_bench");
    registry.register_collector(Box::new(snapshot));
    let mut body = String::new();
    _ = prometheus_text::encode(&mut body, &registry);
    let mut response = Response::new(body);
    let content_type = HeaderValue::from_static(prometheus_text::CONTENT_TYPE);
    response.headers_mut().insert(CONTENT_TYPE, content_type);
    response
}

impl Collector for MetricsSnapshot {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let LiveMetrics { publishers, subscriptions, .. } = &self.live;
        let publishers = publishers.iter().map(|publisher| (publisher.name.as_str(), publisher));
        self.encode_families(&mut encoder, &PUBLISHER_METRICS, "publisher", publishers)?;
        let subscriptions =
            subscriptions.iter().map(|subscription| (subscription.name.as_str(), subscription));
        self.encode_families(&mut encoder, &SUBSCRIPTION_METRICS, "subscription", subscriptions)
    }
}

impl MetricsSnapshot {
    /// Encodes one family per definition, with one sample per source and its name in `label_name`.
    fn encode_families<'a, Source: 'a>(
        &self,
        encoder: &mut DescriptorEncoder,
        definitions: &[MetricDefinition<Source>],
        label_name: &str,
        sources: impl Iterator<Item = (&'a str, &'a Source)> + Clone,
    ) -> fmt::Result {
        for &MetricDefinition { name, metric_type, help, read_value } in definitions {
            let mut family = encoder.encode_descriptor(name, help, None, metric_type)?;
            for (source_name, source) in sources.clone() {
                let Some(value) = read_value(source) else { continue };
                let labels = [("target", self.target.as_str()), (label_name, source_name)];
                let mut sample = family.encode_family(&labels)?;
                match metric_type {
                    Counter => {
                        sample.encode_counter::<NoLabelSet, _, u64>(&(value as u64), None)?
                    }
                    _ => sample.encode_gauge(&value)?,
                }
            }
        }
        Ok(())
    }
}
