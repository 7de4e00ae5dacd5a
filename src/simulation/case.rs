//! What one seed simulates: a scenario, how it is run, and how the broker behaves.

use std::{fmt, num::NonZeroU32, ops::RangeInclusive};

use rand::{RngExt, SeedableRng, rngs::SmallRng, seq::IndexedRandom};

use super::generator::{
    Feature::{self, *},
    choose_features, generate_scenario,
};
use crate::{
    broker::{Defect, DefectSetting},
    client::Transport,
    outcome::{Check, Verdict},
    scenario::{self, Delivery, Scenario},
};

/// One in this many seeds has no defect.
const NO_DEFECT_PERIOD: u64 = 3;
const PERMITTED_BEHAVIOR_PROBABILITY: f64 = 0.15;
const SHARDED_PROBABILITY: f64 = 0.1;
/// How often a case may have the features that usually make its defect undetectable.
const MASKING_PROBABILITY: f64 = 0.25;
const REST_PROBABILITY: f64 = 0.15;
const PERMITTED_BEHAVIORS: [Defect; 6] = [
    Defect::Duplicates,
    Defect::RedeliverKey,
    Defect::AmbiguousPublish,
    Defect::DropStreams,
    Defect::ShortPulls,
    Defect::HoldUntilModack,
];

/// A defect, the check that has to report it, and the features without which it cannot activate.
#[derive(Debug, Clone, Copy)]
pub struct DefectProfile {
    pub defect: Defect,
    pub check: Check,
    /// `Warn` where the contract makes the rule best-effort.
    pub min_verdict: Verdict,
    /// Alternatives, of which one is chosen.
    feature_sets: &'static [&'static [Feature]],
}

const fn expect_failure(
    defect: Defect,
    check: Check,
    feature_sets: &'static [&'static [Feature]],
) -> DefectProfile {
    DefectProfile { defect, check, min_verdict: Verdict::Fail, feature_sets }
}

const fn expect_warning(
    defect: Defect,
    check: Check,
    feature_sets: &'static [&'static [Feature]],
) -> DefectProfile {
    DefectProfile { defect, check, min_verdict: Verdict::Warn, feature_sets }
}

#[rustfmt::skip]
pub const DEFECT_PROFILES: &[DefectProfile] = {
    use {Check as C, Defect as D};
    &[
        expect_failure(D::Lose, C::AtLeastOnce, &[&[]]),
        expect_failure(D::LoseOnPush, C::AtLeastOnce, &[&[Push], &[PushUnwrapped]]),
        expect_failure(D::LoseAfterReconnect, C::AtLeastOnce, &[&[Reopen], &[StreamingPull, Reset]]),
        expect_failure(D::LoseNacked, C::AtLeastOnce, &[&[Nack], &[Nack], &[PushStatus]]),
        expect_failure(D::LoseExpired, C::AtLeastOnce, &[&[NoAck], &[LateAck, ExactlyOnce]]),
        expect_failure(D::Corrupt, C::Integrity, &[&[]]),
        expect_failure(D::CorruptFirstByte, C::Integrity, &[&[]]),
        expect_failure(D::DropAttribute, C::Integrity, &[&[]]),
        expect_failure(D::WrongKey, C::Integrity, &[&[]]),
        expect_failure(D::CrossTopic, C::Integrity, &[&[SecondTopic]]),
        expect_failure(D::StoreRejected, C::Integrity, &[&[]]),
        expect_failure(D::ShortPublishResponse, C::Integrity, &[&[]]),
        expect_failure(D::WrongMessageId, C::Integrity, &[&[]]),
        expect_failure(D::OmitPublishTime, C::Integrity, &[&[]]),
        expect_failure(D::InvalidUtf8, C::Integrity, &[&[StreamingPull], &[Pull]]),
        expect_failure(D::Reorder, C::Ordering, &[&[Ordering]]),
        expect_failure(D::ReorderOnPush, C::Ordering, &[&[Ordering, Push], &[Ordering, PushUnwrapped]]),
        expect_failure(D::SkipOrderedRedelivery, C::Ordering, &[&[StreamingPull, Ordering, Nack, Work], &[Pull, Ordering, Nack, Work]]),
        expect_warning(D::IgnoreOrdering, C::Ordering, &[&[Ordering, SeveralClients, Work], &[Ordering, Nack]]),
        expect_failure(D::NeverDeadLetter, C::DeadLetter, &[&[Poison]]),
        expect_failure(D::DropDeadLetter, C::DeadLetter, &[&[Poison]]),
        expect_failure(D::DeadLetterUndelivered, C::DeadLetter, &[&[DeadLetter]]),
        expect_warning(D::DeadLetterLate, C::DeadLetter, &[&[Poison]]),
        expect_warning(D::OmitDeliveryAttempt, C::DeadLetter, &[&[DeadLetter]]),
        expect_warning(D::DecreaseDeliveryAttempt, C::DeadLetter, &[&[Poison], &[DeadLetter, Nack]]),
        expect_failure(D::BlockKeyAfterDeadLetter, C::AtLeastOnce, &[&[Poison, Ordering]]),
        expect_failure(D::ResendAcked, C::ExactlyOnce, &[&[ExactlyOnce]]),
        expect_failure(D::ResendLeased, C::ExactlyOnce, &[&[ExactlyOnce]]),
        expect_failure(D::IgnoreFilter, C::Filter, &[&[Filter]]),
        expect_failure(D::LeakFilter, C::Filter, &[&[Filter]]),
        expect_failure(D::IgnoreFlowControl, C::FlowControl, &[&[StreamingPull, MessageLimit, Work], &[StreamingPull, MessageLimit, LateStart]]),
        expect_failure(D::IgnoreFlowControlOnSecondStream, C::FlowControl, &[&[StreamingPull, MessageLimit, Work, SeveralClients, LateStart], &[MessageLimit, Work, Reopen, LimitedConcurrency]]),
        expect_failure(D::IgnoreFlowBytes, C::FlowControl, &[&[StreamingPull, ByteLimit, Work, LimitedConcurrency]]),
        expect_warning(D::IgnoreBackoff, C::RetryBackoff, &[&[Retry, Nack], &[StreamingPull, Retry, Nack], &[Pull, Retry, Poison]]),
        expect_warning(D::IgnoreExtensions, C::Lease, &[&[LongWork]]),
        expect_warning(D::ShortLeases, C::Lease, &[&[LongWork], &[NoAck]]),
        expect_warning(D::DropAcks, C::Lease, &[&[ExactlyOnce], &[Pull, Idle], &[StreamingPull, Idle]]),
        expect_warning(D::IgnoreAcks, C::Lease, &[&[ExactlyOnce], &[Pull, Idle], &[StreamingPull, Idle]]),
        expect_warning(D::StallOnce, C::Progress, &[&[StreamingPull], &[Pull], &[]]),
    ]
};

pub struct Case {
    pub seed: u64,
    pub yaml: String,
    pub scenario: Scenario,
    pub profile: Option<DefectProfile>,
    /// The defect, if any, and the permitted behaviors.
    pub settings: Vec<DefectSetting>,
    pub transport: Transport,
    pub shard_count: u32,
}

impl Case {
    /// Consecutive seeds cycle through the defects.
    pub fn from_seed(seed: u64) -> Self {
        let mut random = SmallRng::seed_from_u64(seed);
        let profile_index = (seed - seed / NO_DEFECT_PERIOD) as usize % DEFECT_PROFILES.len();
        let profile =
            (!seed.is_multiple_of(NO_DEFECT_PERIOD)).then(|| DEFECT_PROFILES[profile_index]);
        let required =
            profile.and_then(|profile| profile.feature_sets.choose(&mut random).copied());
        let mut features = choose_features(required.unwrap_or_default(), &mut random);
        if let Some(profile) = profile
            && !random.random_bool(MASKING_PROBABILITY)
        {
            features.retain(|feature| !list_masking_features(profile.defect).contains(feature));
        }
        let mut case = Self::from_yaml(
            &serde_saphyr::to_string(&generate_scenario(&features, &mut random)).unwrap(),
        );
        case.seed = seed;
        case.profile = profile;

        let mut defects = Vec::from_iter(profile.map(|profile| profile.defect));
        defects.extend(
            PERMITTED_BEHAVIORS
                .into_iter()
                .filter(|_| random.random_bool(PERMITTED_BEHAVIOR_PROBABILITY)),
        );
        case.settings = defects.iter().map(|&defect| choose_setting(defect, &mut random)).collect();

        let has_delivery = |is_match: fn(Delivery) -> bool| {
            case.scenario.subscriptions.values().any(|plan| is_match(plan.delivery))
        };
        let needs_grpc = has_delivery(|delivery| delivery == Delivery::StreamingPull)
            || defects.contains(&Defect::InvalidUtf8);
        if !has_delivery(Delivery::is_push) && random.random_bool(SHARDED_PROBABILITY) {
            case.shard_count = 2;
        }
        if !needs_grpc && random.random_bool(REST_PROBABILITY) {
            case.transport = Transport::Rest;
        }
        case
    }

    /// The scenario on a correct broker.
    pub fn from_yaml(yaml: &str) -> Self {
        let scenarios = scenario::from_text(yaml, "simulated.yaml", &[]);
        Self {
            seed: 0,
            yaml: yaml.to_owned(),
            scenario: scenarios.unwrap_or_else(|error| panic!("{error}\n{yaml}")).remove(0),
            profile: None,
            settings: Vec::new(),
            transport: Transport::Grpc,
            shard_count: 1,
        }
    }
}

fn list_masking_features(defect: Defect) -> &'static [Feature] {
    match defect {
        Defect::SkipOrderedRedelivery | Defect::IgnoreOrdering => &[DeadLetter, Poison],
        Defect::IgnoreFlowBytes => &[MessageLimit, Ordering],
        Defect::IgnoreFlowControlOnSecondStream => &[Ordering],
        Defect::IgnoreBackoff => &[MessageLimit, ByteLimit, LimitedConcurrency, LongWork],
        Defect::ShortLeases => &[Blackhole, Reopen, Reset],
        Defect::StallOnce => &[Blackhole, Crash, Down, Reset, LongWork, NoAck, LateAck],
        _ => &[],
    }
}

/// The periods are short enough for a few activations among about 200 messages.
fn choose_setting(defect: Defect, random: &mut SmallRng) -> DefectSetting {
    let periods: RangeInclusive<u32> = match (defect, defect.default_period()) {
        (Defect::LoseNacked | Defect::LoseExpired, _) => 3..=10,
        (Defect::StoreRejected | Defect::AmbiguousPublish, _) => 8..=30,
        (Defect::LeakFilter, _) => 20..=60,
        (_, Some(100..)) => 60..=170,
        _ => return defect.into(),
    };
    DefectSetting { defect, period: NonZeroU32::new(random.random_range(periods)).unwrap() }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "# seed {}, {}, {} shard(s); broker:",
            self.seed, self.transport, self.shard_count
        )?;
        for DefectSetting { defect, period } in &self.settings {
            write!(f, " {defect} (1 in {period})")?;
        }
        write!(f, "\n{}", self.yaml)
    }
}
