//! The RPCs: their names, their types and their REST routes.

use std::{fmt, sync::LazyLock};

use prost_reflect::{MessageDescriptor, MethodDescriptor};

use super::{get_descriptor_pool, wire::find_last_bytes};

/// One RPC.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Method(Rpc);

struct MethodSpec {
    name: &'static str,
    grpc_path: &'static str,
    resource_field: &'static str,
    route: &'static str,
}

macro_rules! methods {
    ($($service:ident { $($constant:ident $name:ident $field:literal $route:literal,)* })*) => {
        #[derive(Clone, Copy, PartialEq, Eq, Hash)]
        enum Rpc { $($($name,)*)* }

        impl Method {
            $($(pub const $constant: Self = Self(Rpc::$name);)*)*
            pub const ALL: &[Self] = &[$($(Self::$constant,)*)*];
        }

        const SPECS: &[MethodSpec] = &[$($(MethodSpec {
            name: stringify!($name),
            grpc_path: concat!("/google.pubsub.v1.", stringify!($service), "/", stringify!($name)),
            resource_field: $field,
            route: $route,
        },)*)*];
    };
}

// Each row has the request field that names the resource, and the REST route under `/v1/`.
methods! {
    Publisher {
        CREATE_TOPIC CreateTopic "name" "PUT {topic}",
        GET_TOPIC GetTopic "topic" "GET {topic}",
        UPDATE_TOPIC UpdateTopic "topic.name" "PATCH {topic}",
        DELETE_TOPIC DeleteTopic "topic" "DELETE {topic}",
        LIST_TOPICS ListTopics "project" "GET {project}/topics",
        LIST_TOPIC_SUBSCRIPTIONS ListTopicSubscriptions "topic" "GET {topic}/subscriptions",
        LIST_TOPIC_SNAPSHOTS ListTopicSnapshots "topic" "GET {topic}/snapshots",
        DETACH_SUBSCRIPTION DetachSubscription "subscription" "POST {subscription}:detach",
        PUBLISH Publish "topic" "POST {topic}:publish",
    }
    Subscriber {
        CREATE_SUBSCRIPTION CreateSubscription "name" "PUT {subscription}",
        GET_SUBSCRIPTION GetSubscription "subscription" "GET {subscription}",
        UPDATE_SUBSCRIPTION UpdateSubscription "subscription.name" "PATCH {subscription}",
        DELETE_SUBSCRIPTION DeleteSubscription "subscription" "DELETE {subscription}",
        LIST_SUBSCRIPTIONS ListSubscriptions "project" "GET {project}/subscriptions",
        MODIFY_PUSH_CONFIG ModifyPushConfig "subscription" "POST {subscription}:modifyPushConfig",
        PULL Pull "subscription" "POST {subscription}:pull",
        STREAMING_PULL StreamingPull "subscription" "",
        ACKNOWLEDGE Acknowledge "subscription" "POST {subscription}:acknowledge",
        MODIFY_ACK_DEADLINE ModifyAckDeadline "subscription" "POST {subscription}:modifyAckDeadline",
        CREATE_SNAPSHOT CreateSnapshot "name" "PUT {snapshot}",
        GET_SNAPSHOT GetSnapshot "snapshot" "GET {snapshot}",
        UPDATE_SNAPSHOT UpdateSnapshot "snapshot.name" "PATCH {snapshot}",
        DELETE_SNAPSHOT DeleteSnapshot "snapshot" "DELETE {snapshot}",
        LIST_SNAPSHOTS ListSnapshots "project" "GET {project}/snapshots",
        SEEK Seek "subscription" "POST {subscription}:seek",
    }
    SchemaService {
        CREATE_SCHEMA CreateSchema "parent" "POST {project}/schemas",
        GET_SCHEMA GetSchema "name" "GET {schema}",
        DELETE_SCHEMA DeleteSchema "name" "DELETE {schema}",
        LIST_SCHEMAS ListSchemas "parent" "GET {project}/schemas",
        LIST_SCHEMA_REVISIONS ListSchemaRevisions "name" "GET {schema}:listRevisions",
        COMMIT_SCHEMA CommitSchema "name" "POST {schema}:commit",
        ROLLBACK_SCHEMA RollbackSchema "name" "POST {schema}:rollback",
        DELETE_SCHEMA_REVISION DeleteSchemaRevision "name" "DELETE {schema}:deleteRevision",
        VALIDATE_SCHEMA ValidateSchema "parent" "POST {project}/schemas:validate",
        VALIDATE_MESSAGE ValidateMessage "parent" "POST {project}/schemas:validateMessage",
    }
}

/// The REST route of a method: `{verb} /v1/{resource}{suffix}`.
#[derive(Debug, Clone, Copy)]
pub struct Route {
    pub verb: &'static str,
    /// The type of the resource, such as `project` or `topic`.
    pub resource_type: &'static str,
    pub suffix: &'static str,
}

impl Method {
    /// Looks up a method by a name such as `GetTopic`.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|method| method.name() == name)
    }

    pub fn from_grpc_path(path: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|method| method.grpc_path() == path)
    }

    pub fn name(self) -> &'static str {
        self.spec().name
    }

    pub fn grpc_path(self) -> &'static str {
        self.spec().grpc_path
    }

    /// The field of the request that names its resource, such as `topic` or `topic.name`.
    pub fn resource_field(self) -> &'static str {
        self.spec().resource_field
    }

    /// Returns `None` for StreamingPull, which has no REST route.
    pub fn route(self) -> Option<Route> {
        let (verb, path) = self.spec().route.split_once(" {")?;
        let (noun, suffix) = path.split_once('}')?;
        Some(Route { verb, resource_type: noun, suffix })
    }

    pub fn request_descriptor(self) -> MessageDescriptor {
        self.descriptor().input()
    }

    pub fn response_descriptor(self) -> MessageDescriptor {
        self.descriptor().output()
    }

    /// Returns the resource name in the encoded `request`, or an empty string if it has none.
    pub fn extract_resource_name(self, request: &[u8]) -> &str {
        let name = self.resource_field().split('.').try_fold(
            (Some(self.request_descriptor()), request),
            |(descriptor, message), name| {
                let field = descriptor?.get_field_by_name(name)?;
                Some((field.kind().as_message().cloned(), find_last_bytes(message, field.number())))
            },
        );
        name.and_then(|(_, name)| str::from_utf8(name).ok()).unwrap_or_default()
    }

    fn spec(self) -> &'static MethodSpec {
        &SPECS[self.0 as usize]
    }

    fn descriptor(self) -> &'static MethodDescriptor {
        static DESCRIPTORS: LazyLock<Vec<MethodDescriptor>> = LazyLock::new(|| {
            let find_descriptor = |spec: &MethodSpec| {
                let mut services = get_descriptor_pool().services();
                services
                    .find_map(|service| service.methods().find(|method| method.name() == spec.name))
            };
            SPECS
                .iter()
                .map(|spec| find_descriptor(spec).expect("every method is in proto/"))
                .collect()
        });
        &DESCRIPTORS[self.0 as usize]
    }
}

impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl fmt::Debug for Method {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

#[cfg(test)]
mod tests {
    use prost::Message;

    use super::*;
    use crate::protocol::proto::{Topic, UpdateTopicRequest};

    #[test]
    fn method_table_matches_the_descriptors() {
        let declared: usize =
            get_descriptor_pool().services().map(|service| service.methods().len()).sum();
        assert_eq!(Method::ALL.len(), declared);
        for &method in Method::ALL {
            let service = method.descriptor().parent_service();
            assert_eq!(method.grpc_path(), format!("/{}/{method}", service.full_name()));
            let field = method.resource_field().split('.').next().unwrap();
            assert!(method.request_descriptor().get_field_by_name(field).is_some(), "{method}");
            assert_eq!(method.route().is_none(), method == Method::STREAMING_PULL);
        }
    }

    #[test]
    fn nested_resource_name_is_extracted() {
        let topic = Some(Topic { name: "orders".into(), ..Default::default() });
        let request = UpdateTopicRequest { topic, update_mask: None }.encode_to_vec();
        assert_eq!(Method::UPDATE_TOPIC.extract_resource_name(&request), "orders");
        assert_eq!(Method::UPDATE_TOPIC.extract_resource_name(&[]), "");
    }
}
