//! The calls that manage subscriptions.

use super::{pagination::PageRequest, update_mask::apply_update_mask};
use crate::{
    broker::{
        defect_state::DefectState,
        policy::DeliveryPolicy,
        resource::{get_resource, validate_new_name},
        settings::normalize_subscription,
        state::Broker,
        subscription::{self, build_deleted_error, build_detached_error},
        time::Time,
        validation::build_failed_precondition,
    },
    protocol::{Status, names::ResourceKind, proto::*},
};

const IMMUTABLE_FIELDS: &[&str] = &[
    "name",
    "topic",
    "filter",
    "enable_message_ordering",
    "detached",
    "state",
    "tags",
    "analytics_hub_subscription_info",
    "topic_message_retention_duration",
];

impl Broker {
    pub(super) fn create_subscription(
        &mut self,
        mut config: Subscription,
        now: Time,
    ) -> Result<Subscription, Status> {
        if let ("", Some((project, _))) =
            (&*config.name, ResourceKind::Topic.parse_full_name(&config.topic))
        {
            let id = format!("subscription-{}", self.allocate_id());
            config.name = ResourceKind::Subscription.format_full_name(project, &id);
        }
        let name =
            validate_new_name(ResourceKind::Subscription, &config.name, &self.subscriptions)?;
        let policy = self.build_policy(&mut config, None)?;
        let topic = get_resource(ResourceKind::Topic, &config.topic, &mut self.topics)?;
        topic.subscriptions.insert(name.clone());
        config.topic_message_retention_duration = topic.config.message_retention_duration;
        config.detached = false;

        let push = policy.push.clone();
        let defect_state = DefectState::new(self.defects, self.activation_log.clone());
        let subscription =
            subscription::Subscription::new(config.clone(), policy, defect_state, now);
        self.subscriptions.insert(name, subscription);
        if let Some(target) = push {
            self.open_push_consumer(&config.name, target, now);
        }
        Ok(config)
    }

    pub(super) fn get_subscription(
        &mut self,
        request: GetSubscriptionRequest,
        _: Time,
    ) -> Result<Subscription, Status> {
        self.get_subscription_config(&request.subscription)
    }

    pub(super) fn update_subscription(
        &mut self,
        request: UpdateSubscriptionRequest,
        now: Time,
    ) -> Result<Subscription, Status> {
        let requested = request.subscription.unwrap_or_default();
        let current = self.get_subscription_config(&requested.name)?;
        let mask = self.defects.alter_update_mask(request.update_mask);
        let mut config =
            apply_update_mask("Subscription", &current, &requested, mask, IMMUTABLE_FIELDS)?;
        // An empty policy removes the policy, as an absent one does.
        config.dead_letter_policy.take_if(|policy| *policy == DeadLetterPolicy::default());
        self.replace_subscription_config(config, now)
    }

    pub(super) fn modify_push_config(
        &mut self,
        request: ModifyPushConfigRequest,
        now: Time,
    ) -> Result<(), Status> {
        let current = self.get_subscription_config(&request.subscription)?;
        self.replace_subscription_config(
            Subscription { push_config: request.push_config, ..current },
            now,
        )
        .map(drop)
    }

    pub(super) fn detach_subscription(
        &mut self,
        request: DetachSubscriptionRequest,
        now: Time,
    ) -> Result<(), Status> {
        let name = &request.subscription;
        self.detach_from_topic(name, &build_detached_error(name), now)
    }

    pub(super) fn delete_subscription(
        &mut self,
        request: DeleteSubscriptionRequest,
        now: Time,
    ) -> Result<(), Status> {
        let name = &request.subscription;
        self.detach_from_topic(name, &build_deleted_error(name), now)?;
        self.remove_subscription(name);
        Ok(())
    }

    pub(super) fn list_subscriptions(
        &mut self,
        request: ListSubscriptionsRequest,
        _: Time,
    ) -> Result<ListSubscriptionsResponse, Status> {
        let page = PageRequest { size: request.page_size, token: &request.page_token };
        let (resources, next_page_token) =
            page.list_project(&request.project, &self.subscriptions)?;
        let subscriptions =
            resources.iter().map(|subscription| subscription.config.clone()).collect();
        Ok(ListSubscriptionsResponse { subscriptions, next_page_token })
    }

    fn get_subscription_config(&mut self, name: &str) -> Result<Subscription, Status> {
        Ok(get_resource(ResourceKind::Subscription, name, &mut self.subscriptions)?.config.clone())
    }

    fn build_policy(
        &mut self,
        config: &mut Subscription,
        previous: Option<&Subscription>,
    ) -> Result<DeliveryPolicy, Status> {
        normalize_subscription(config)?;
        let policy = DeliveryPolicy::from_config(config)?;
        if let Some(dead_letter_policy) = &config.dead_letter_policy
            && previous
                .is_none_or(|previous| previous.dead_letter_policy != config.dead_letter_policy)
        {
            get_resource(
                ResourceKind::Topic,
                &dead_letter_policy.dead_letter_topic,
                &mut self.topics,
            )?;
        }
        Ok(self.defects.alter_policy(policy))
    }

    fn replace_subscription_config(
        &mut self,
        mut config: Subscription,
        now: Time,
    ) -> Result<Subscription, Status> {
        let previous = self.get_subscription_config(&config.name)?;
        let policy = self.build_policy(&mut config, Some(&previous))?;
        let new_target = self.with_subscription(&config.name, now, |subscription| {
            let has_push_changed = subscription.policy.push != policy.push;
            if has_push_changed {
                let message = format!("push_config of subscription {} changed", config.name);
                subscription.terminate_consumers(&build_failed_precondition(&message));
                subscription.paused_until = None;
            }
            subscription.config = config.clone();
            subscription.policy = policy;
            subscription.remove_expired_messages(now);
            if has_push_changed { subscription.policy.push.clone() } else { None }
        })?;
        if let Some(target) = new_target {
            self.open_push_consumer(&config.name, target, now);
        }
        Ok(config)
    }

    /// Also removes the subscription's messages and terminates its consumers with `status`.
    fn detach_from_topic(&mut self, name: &str, status: &Status, now: Time) -> Result<(), Status> {
        let topic = self.with_subscription(name, now, |subscription| {
            subscription.config.detached = true;
            subscription.terminate_consumers(status);
            subscription.backlog.clear();
            subscription.retained_messages.clear();
            subscription.config.topic.clone()
        })?;
        if let Some(topic) = self.topics.get_mut(&*topic) {
            topic.subscriptions.remove(name);
        }
        Ok(())
    }
}
