//! The parts of the API that no case exercises, and why. An entry covers its nested fields too.

pub struct Exemption {
    pub reason: &'static str,
    pub items: &'static [&'static str],
}

pub const EXEMPTIONS: &[Exemption] = &[
    Exemption {
        reason: "The interpreter checks it in every step, so no pattern names it.",
        items: &[
            "return PublishResponse.message_ids",
            "return PubsubMessage.data",
            "return ReceivedMessage.ack_id",
            "return ListTopicsResponse.next_page_token",
            "return ListTopicSubscriptionsResponse.next_page_token",
            "return ListTopicSnapshotsResponse.next_page_token",
            "return ListSubscriptionsResponse.next_page_token",
            "return ListSnapshotsResponse.next_page_token",
            "return ListSchemasResponse.next_page_token",
            "return ListSchemaRevisionsResponse.next_page_token",
        ],
    },
    Exemption {
        reason: "It is output only or immutable, and the result of sending it is undocumented.",
        items: &[
            "update Topic.name",
            "set,update Topic.state",
            "update Subscription.name",
            "set,update Subscription.state",
            "set,update Subscription.detached",
            "update Subscription.topic_message_retention_duration",
            "set PubsubMessage.message_id",
            "set PubsubMessage.publish_time",
            "update Snapshot.name",
            "set,update Snapshot.topic",
            "set,update Snapshot.expire_time",
            "set Schema.revision_id",
            "set Schema.revision_create_time",
        ],
    },
    Exemption {
        reason: "It is reserved for future use, or deprecated.",
        items: &[
            "set,update,return Topic.satisfies_pzs",
            "set DeleteSchemaRevisionRequest.revision_id",
            "set,return MessageTransform.enabled",
        ],
    },
    Exemption {
        reason: "A target may omit it.",
        items: &[
            "return StreamingPullResponse.acknowledge_confirmation",
            "return StreamingPullResponse.modify_ack_deadline_confirmation",
            "return PushConfig.pubsub_wrapper",
        ],
    },
    Exemption {
        reason: "It describes or needs a resource of another service, which a case cannot create.",
        items: &[
            "update Topic.kms_key_name",
            "set,update,return Topic.ingestion_data_source_settings",
            "return Topic.state",
            "set,update,return Topic.tags",
            "set,update,return Subscription.tags",
            "set CreateSnapshotRequest.tags",
            "set,return MessageTransform.ai_inference",
            "update,return Subscription.bigquery_config",
            "set BigQueryConfig.use_topic_schema",
            "set BigQueryConfig.write_metadata",
            "set BigQueryConfig.drop_unknown_fields",
            "set BigQueryConfig.state",
            "set BigQueryConfig.use_table_schema",
            "set BigQueryConfig.service_account_email",
            "set,update,return Subscription.cloud_storage_config",
            "set,update,return Subscription.bigtable_config",
            "set,update,return Subscription.analytics_hub_subscription_info",
        ],
    },
    Exemption {
        reason: "The reference broker does not implement it, so a case could not be verified.",
        items: &[
            "set,return MessageTransform.compression",
            "set,return Schema.compiled_proto_schema",
        ],
    },
];
