//! Publishes and receives at the maximum rate through Google's Rust client, with the fastest
//! settings that we found for it, and prints the messages per CPU-second of the whole process.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};
use google_cloud_auth::credentials::{Credentials, anonymous};
use google_cloud_pubsub::{
    client::{Publisher, Subscriber, SubscriptionAdmin, TopicAdmin},
    model::Message,
};
use tokio::sync::Semaphore;
use xxhash_rust::xxh3::xxh3_64;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const USAGE: &str =
    "usage: google-client ADDRESS SECONDS MESSAGE_SIZE BATCH_SIZE ATTRIBUTE_COUNT KEY_COUNT";
const MAX_BACKLOG: u32 = 4000;
const MAX_OUTSTANDING_MESSAGES: i64 = 10_000;
/// The same as `ATTRIBUTES` in benches/speed/google_client.rs.
const ATTRIBUTES: [(&str, &str); 3] =
    [("region", "eu-west"), ("type", "created"), ("tier", "gold")];
/// The tracking header has a sequence number, a send time and their checksum, of 8 bytes each.
const HEADER_LEN: usize = 24;

struct Workload {
    endpoint: String,
    duration: Duration,
    padding: Vec<u8>,
    batch_size: u32,
    attributes: &'static [(&'static str, &'static str)],
    ordering_keys: Vec<String>,
    start_time: Instant,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    #[allow(deprecated, reason = "the client requires a provider even without TLS")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [address, seconds, message_size, batch_size, attribute_count, key_count] = &arguments[..]
    else {
        bail!(USAGE);
    };
    let workload = Arc::new(Workload {
        endpoint: format!("http://{address}"),
        duration: Duration::from_secs_f64(seconds.parse()?),
        padding: (HEADER_LEN..message_size.parse()?)
            .map(|index| xxh3_64(&index.to_le_bytes()) as u8)
            .collect(),
        batch_size: batch_size.parse()?,
        attributes: &ATTRIBUTES[..attribute_count.parse()?],
        ordering_keys: (0..key_count.parse()?).map(|index: u32| format!("peer-{index}")).collect(),
        start_time: Instant::now(),
    });
    let process_id = std::process::id();
    let topic = format!("projects/peer/topics/peer-{process_id}");
    let subscription = format!("projects/peer/subscriptions/peer-{process_id}");
    workload.create_resources(&topic, &subscription).await?;

    let backlog_permits = Arc::new(Semaphore::new(MAX_BACKLOG as usize));
    let start_cpu_seconds = read_cpu_seconds();
    let subscriber_task =
        tokio::spawn(workload.clone().receive_messages(subscription, backlog_permits.clone()));
    let message_count = tokio::select! {
        result = workload.publish_messages(&topic, &backlog_permits) => result?,
        result = subscriber_task => return result?.context("the subscriber stopped"),
    };
    println!("{:.0}", message_count as f64 / (read_cpu_seconds() - start_cpu_seconds));
    Ok(())
}

fn read_cpu_seconds() -> f64 {
    let time = rustix::time::clock_gettime(rustix::time::ClockId::ProcessCPUTime);
    time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
}

/// Disables the search for default credentials, so that the client connects only to `ADDRESS`.
fn build_anonymous_credentials() -> Credentials {
    anonymous::Builder::new().build()
}

impl Workload {
    async fn create_resources(&self, topic: &str, subscription: &str) -> Result<()> {
        let topic_admin = TopicAdmin::builder()
            .with_endpoint(&self.endpoint)
            .with_credentials(build_anonymous_credentials())
            .build()
            .await?;
        topic_admin.create_topic().set_name(topic).send().await?;
        let subscription_admin = SubscriptionAdmin::builder()
            .with_endpoint(&self.endpoint)
            .with_credentials(build_anonymous_credentials())
            .build()
            .await?;
        let request =
            subscription_admin.create_subscription().set_name(subscription).set_topic(topic);
        request.set_enable_message_ordering(!self.ordering_keys.is_empty()).send().await?;
        Ok(())
    }

    fn get_ordering_key(&self, sequence: u64) -> &str {
        let index = sequence as usize % self.ordering_keys.len().max(1);
        self.ordering_keys.get(index).map_or("", String::as_str)
    }

    /// Returns the number of published messages, after all of them have been received.
    async fn publish_messages(&self, topic: &str, backlog_permits: &Semaphore) -> Result<u64> {
        let publisher = Publisher::builder(topic)
            .with_endpoint(&self.endpoint)
            .with_credentials(build_anonymous_credentials())
            .set_message_count_threshold(self.batch_size)
            .set_byte_threshold(2_000_000)
            .set_delay_threshold(Duration::from_millis(10))
            .build()
            .await?;
        // The client batches each ordering key separately.
        let open_batch_count = self.ordering_keys.len().max(1) as u32;
        let chunk_size = (self.batch_size * open_batch_count).min(MAX_BACKLOG / 2);
        let deadline = Instant::now() + self.duration;
        let mut next_sequence = 0u64;
        while Instant::now() < deadline {
            backlog_permits.acquire_many(chunk_size).await?.forget();
            let send_time_nanos = self.start_time.elapsed().as_nanos() as u64;
            let responses: Vec<_> = (next_sequence..next_sequence + u64::from(chunk_size))
                .map(|sequence| publisher.publish(self.build_message(sequence, send_time_nanos)))
                .collect();
            next_sequence += u64::from(chunk_size);
            tokio::spawn(async move {
                for response in responses {
                    response.await.expect("Publish failed");
                }
            });
        }
        backlog_permits.acquire_many(MAX_BACKLOG).await?.forget();
        Ok(next_sequence)
    }

    fn build_message(&self, sequence: u64, send_time_nanos: u64) -> Message {
        let mut data = Vec::with_capacity(HEADER_LEN + self.padding.len());
        data.extend_from_slice(&sequence.to_le_bytes());
        data.extend_from_slice(&send_time_nanos.to_le_bytes());
        data.extend_from_slice(&xxh3_64(&data).to_le_bytes());
        data.extend_from_slice(&self.padding);
        Message::new()
            .set_data(data)
            .set_attributes(self.attributes.iter().copied())
            .set_ordering_key(self.get_ordering_key(sequence))
    }

    async fn receive_messages(
        self: Arc<Self>,
        subscription: String,
        backlog_permits: Arc<Semaphore>,
    ) -> Result<()> {
        let subscriber = Subscriber::builder()
            .with_endpoint(&self.endpoint)
            .with_credentials(build_anonymous_credentials())
            .build()
            .await?;
        let mut stream = subscriber
            .subscribe(subscription)
            .set_max_outstanding_messages(MAX_OUTSTANDING_MESSAGES)
            .build();
        let mut received_bitmap = Vec::<u64>::new();
        while let Some((message, handler)) = stream.next().await.transpose()? {
            let sequence = self.verify_message(&message)?;
            let word_index = sequence as usize / 64;
            let mask = 1 << (sequence % 64);
            received_bitmap.resize(received_bitmap.len().max(word_index + 1), 0);
            if received_bitmap[word_index] & mask == 0 {
                received_bitmap[word_index] |= mask;
                backlog_permits.add_permits(1);
            }
            handler.ack();
        }
        bail!("the StreamingPull stream ended")
    }

    /// Verifies the checksum and the content, as pubsub-bench does. Returns the sequence number.
    fn verify_message(&self, message: &Message) -> Result<u64> {
        let (header, padding) = message.data.split_at_checked(HEADER_LEN).with_context(|| {
            format!("data has {} bytes, expected at least {HEADER_LEN}", message.data.len())
        })?;
        let sequence = u64::from_le_bytes(header[..8].try_into()?);
        let has_attribute = |(key, expected): &(&str, &str)| {
            message.attributes.get(*key).is_some_and(|actual| actual == expected)
        };
        ensure!(
            header[16..] == xxh3_64(&header[..16]).to_le_bytes()
                && padding == self.padding
                && self.attributes.iter().all(has_attribute)
                && message.ordering_key == self.get_ordering_key(sequence),
            "message {sequence} differs from the published message"
        );
        Ok(sequence)
    }
}
