//! An entry of `publishers`.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    common_types::{ClientCount, Keyword, KeywordOr},
    faults::{self, PublisherFaultConfig},
    message::MessageConfig,
    payload_cache::PayloadCache,
    stages::{StageConfig, convert_stages, list_named_stages},
};
use crate::{
    outcome::PublisherResult,
    protocol::limits::{MAX_MESSAGES, MAX_REQUEST_BYTES},
    scenario::{
        defaults, limits,
        threshold::Threshold,
        units::{Count, Rate, Size, Time},
        validation_error::{KeyContext, ValidationError},
        workload::{
            ArrivalProcess, BatchSettings, FlowControlLimits, Message, Publisher, RateProfile,
        },
        yaml::Either,
    },
};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Publisher", description = "")]
pub(super) struct PublisherConfig {
    /// The topic to publish to. The run creates it.
    topic: String,
    /// The number of clients, each with its own connection. `rate` and `count` are totals across
    /// them. Default 1.
    clients: Option<ClientCount>,
    /// Messages per second, or `max` for the highest rate that the target sustains. Default 1000/s.
    rate: Option<Either<KeywordOr<MaxKeyword, Rate>, StagedRate>>,
    /// A rate that changes over time. It starts from `rate`, or from 0 if `rate` is not set.
    #[serde(default)]
    stages: Vec<StageConfig>,
    /// The distribution of the intervals between messages. Default `even`.
    arrivals: Option<ArrivalProcess>,
    /// Stop after this many messages.
    count: Option<Count<1>>,
    /// For `rate: max`, the maximum number of published messages that have not been received.
    /// Default: 20,000 messages or 100 MiB, whichever is less.
    max_backlog: Option<Count<1>>,
    message: Option<MessageConfig>,
    /// A client sends a Publish request when its batch reaches any of these limits.
    batch: Option<BatchConfig>,
    /// Limits on each client's messages that are awaiting a response.
    /// Default 10,000 messages and 100 MiB.
    flow_control: Option<FlowControlConfig>,
    #[serde(default)]
    faults: Vec<PublisherFaultConfig>,
    /// Bounds on this publisher's metrics, such as `latency.p99 < 20ms`.
    #[serde(default)]
    thresholds: Vec<Threshold<PublisherResult>>,
}

/// Equivalent to the publisher's `stages` key without a `rate`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct StagedRate {
    stages: Vec<StageConfig>,
}

struct MaxKeyword;

impl Keyword for MaxKeyword {
    const KEYWORD: &str = "max";
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Batch")]
struct BatchConfig {
    /// The maximum number of messages in a batch. Default 100.
    max_messages: Option<Count<1, { MAX_MESSAGES as u64 }>>,
    /// The maximum size of a batch. Default 1MB.
    max_bytes: Option<Size<1, { MAX_REQUEST_BYTES as u64 }>>,
    /// The maximum time that a message waits for its batch to fill. Default 1ms.
    max_delay: Option<Time<0, 600>>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "FlowControl")]
pub(super) struct FlowControlConfig {
    max_messages: Option<Count<1, { limits::MAX_OUTSTANDING }>>,
    max_bytes: Option<Size<1>>,
}

impl FlowControlConfig {
    pub fn with_defaults(self, default: FlowControlLimits) -> FlowControlLimits {
        FlowControlLimits {
            max_messages: self.max_messages.map_or(default.max_messages, |value| value.0 as usize),
            max_bytes: self.max_bytes.map_or(default.max_bytes, |value| value.0 as usize),
        }
    }
}

impl PublisherConfig {
    pub fn into_plan(mut self, payloads: &mut PayloadCache) -> Result<Publisher, ValidationError> {
        let clients = self.clients.map_or(1, |clients| clients.0 as u32);
        let message = self.message.take().unwrap_or_default();
        let message = message.into_plan(clients, payloads).with_parent("message")?;
        Ok(Publisher {
            rate_profile: self.build_rate_profile(&message)?,
            named_stages: match &self.rate {
                Some(Either::Long(rate)) => list_named_stages(&rate.stages),
                _ => list_named_stages(&self.stages),
            },
            topic: self.topic,
            clients,
            count: self.count.map(|count| count.0),
            message,
            batch: self.batch.unwrap_or_default().into_plan(),
            flow_control: self
                .flow_control
                .unwrap_or_default()
                .with_defaults(FlowControlLimits::PUBLISHER),
            faults: faults::convert_faults(self.faults, PublisherFaultConfig::into_plan)?,
            thresholds: self.thresholds,
        })
    }

    /// `max_backlog` and `arrivals` are accepted even when they have no effect, so that `--set` and a matrix
    /// can switch between a rate and `max`.
    fn build_rate_profile(&self, message: &Message) -> Result<RateProfile, ValidationError> {
        let arrivals = self.arrivals.unwrap_or_default();
        let rate = match &self.rate {
            Some(Either::Long(staged_rate)) if self.stages.is_empty() => {
                let stages = convert_stages(0.0, &staged_rate.stages)
                    .with_parent("stages")
                    .with_parent("rate")?;
                return Ok(RateProfile::Staged { stages, arrivals });
            }
            Some(Either::Short(KeywordOr::Keyword(_))) if self.stages.is_empty() => {
                let default = defaults::compute_max_backlog(message);
                return Ok(RateProfile::Max {
                    backlog: self.max_backlog.map_or(default, |value| value.0),
                });
            }
            Some(Either::Short(KeywordOr::Keyword(_)) | Either::Long(_)) => {
                return Err(ValidationError::invalid_value(
                    "rate",
                    "with `stages`, `rate` must be a number such as `100/s`",
                ));
            }
            Some(Either::Short(KeywordOr::Value(Rate(rate)))) => Some(*rate),
            None => None,
        };
        if !self.stages.is_empty() {
            let stages = convert_stages(rate.unwrap_or(0.0), &self.stages).with_parent("stages")?;
            return Ok(RateProfile::Staged { stages, arrivals });
        }
        if rate == Some(0.0) {
            return Err(ValidationError::invalid_value(
                "rate",
                "must be greater than 0; for an unlimited rate, write `max`",
            ));
        }
        Ok(RateProfile::Steady { per_second: rate.unwrap_or(defaults::RATE), arrivals })
    }
}

impl BatchConfig {
    fn into_plan(self) -> BatchSettings {
        BatchSettings {
            max_messages: self
                .max_messages
                .map_or(defaults::BATCH.max_messages, |value| value.0 as usize),
            max_bytes: self.max_bytes.map_or(defaults::BATCH.max_bytes, |value| value.0 as usize),
            max_delay: self.max_delay.map_or(defaults::BATCH.max_delay, |value| value.0),
        }
    }
}
