//! Creates, lists and deletes resources, with retries.

use std::{collections::HashSet, fmt, time::Duration};

use futures::{StreamExt, stream};
use prost::Message;
use tokio::time::{Instant, sleep};

use super::{names::RunId, target::Target};
use crate::{
    client::{Client, retry::RetryPolicy},
    protocol::{Code, Method, Status, names::ResourceKind, proto},
};

pub(super) const MAX_CONCURRENT_CALLS: usize = 32;
/// Each kind precedes the kinds that it refers to.
pub(super) const DELETION_ORDER: [ResourceKind; 4] =
    [ResourceKind::Subscription, ResourceKind::Snapshot, ResourceKind::Topic, ResourceKind::Schema];
const PAGE_SIZE: i32 = 1000;
/// Covers twice a project's resource quota at Google Cloud Pub/Sub's default page size.
const MAX_PAGE_COUNT: usize = 200;
const RETRY_TIMEOUT: Duration = Duration::from_secs(10);
/// Longer than a minute, because the quota on admin calls is per minute.
const GCP_RETRY_TIMEOUT: Duration = Duration::from_secs(70);

/// A resource's kind and full name.
pub(super) type Resource = (ResourceKind, String);

#[derive(Debug, Clone, thiserror::Error)]
#[error("could not {operation} {name}: {status}")]
pub struct AdminError {
    operation: &'static str,
    name: String,
    pub status: Status,
}

impl AdminError {
    pub(super) fn new(operation: &'static str, name: &str, status: Status) -> Self {
        Self { operation, name: name.into(), status }
    }

    /// Whether a create call failed because the resource existed before the call.
    pub(super) fn is_conflict(&self) -> bool {
        self.status.code == Code::AlreadyExists
    }
}

/// A topic that was not deleted, because a subscription that the run did not create is attached.
#[derive(Debug)]
pub struct RetainedTopic {
    topic: String,
    subscription: String,
}

impl fmt::Display for RetainedTopic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { topic, subscription } = self;
        write!(f, "Kept {topic}: it has a subscription that the run did not create, {subscription}")
    }
}

/// A call that failed on its last attempt.
struct CallError {
    status: Status,
    /// Whether an earlier attempt failed in a way that leaves its effect unknown.
    had_ambiguous_attempt: bool,
}

#[derive(Clone)]
pub(super) struct AdminClient {
    client: Client,
    project: String,
    is_gcp: bool,
}

impl AdminClient {
    pub fn new(target: &Target) -> Self {
        Self {
            client: target.create_client(),
            project: target.project().into(),
            is_gcp: target.is_gcp(),
        }
    }

    pub fn client(&self) -> &Client {
        &self.client
    }

    pub fn project(&self) -> &str {
        &self.project
    }

    /// Fails with a conflict if the resource `name` existed before this call.
    pub async fn create_resource(
        &self,
        method: Method,
        name: &str,
        resource: &impl Message,
    ) -> Result<(), AdminError> {
        match self.call_with_retries::<()>(method, resource).await {
            Ok(()) => Ok(()),
            // An earlier attempt took effect, and its response was lost.
            Err(CallError { status, had_ambiguous_attempt: true })
                if status.code == Code::AlreadyExists =>
            {
                Ok(())
            }
            Err(error) => Err(AdminError::new("create", name, error.status)),
        }
    }

    /// Returns false if the topic is absent, or if the target does not implement GetTopic.
    pub async fn has_topic(&self, name: &str) -> bool {
        let request = proto::GetTopicRequest { topic: name.into() };
        let response = self.call_with_retries::<NamedResource>(Method::GET_TOPIC, &request).await;
        response.is_ok_and(|topic| topic.name == name)
    }

    /// Deletes the `resources` of run `run_id`, except topics that have other subscriptions.
    ///
    /// Continues after a rejection, but returns at once if the target stops responding.
    pub async fn delete_resources(
        &self,
        run_id: &RunId,
        resources: &[Resource],
    ) -> Result<Vec<RetainedTopic>, AdminError> {
        // A conformance case can create resources whose names lack the run id.
        let own_names: HashSet<&str> = resources.iter().map(|(_, name)| name.as_str()).collect();
        let is_own = |name: &str| own_names.contains(name) || run_id.is_in_resource_name(name);
        let mut retained_topics = Vec::new();
        let mut rejection = None;
        for kind in DELETION_ORDER {
            let calls: Vec<_> = resources
                .iter()
                .filter(|(resource_kind, _)| *resource_kind == kind)
                .map(|(_, name)| self.delete_unless_in_use(kind, name, &is_own))
                .collect();
            let mut results = stream::iter(calls).buffer_unordered(MAX_CONCURRENT_CALLS);
            while let Some(result) = results.next().await {
                match result {
                    Ok(retained_topic) => retained_topics.extend(retained_topic),
                    Err(error) if is_transient(&error.status) => return Err(error),
                    Err(error) => rejection = Some(error),
                }
            }
        }
        rejection.map_or(Ok(retained_topics), Err)
    }

    async fn delete_unless_in_use(
        &self,
        kind: ResourceKind,
        name: &str,
        is_own: &(dyn Fn(&str) -> bool + Sync),
    ) -> Result<Option<RetainedTopic>, AdminError> {
        if kind == ResourceKind::Topic {
            let subscriptions = self.list_topic_subscriptions(name).await?;
            if let Some(subscription) = subscriptions.into_iter().find(|name| !is_own(name)) {
                return Ok(Some(RetainedTopic { topic: name.into(), subscription }));
            }
        }
        self.delete_resource(kind, name).await.map(|()| None)
    }

    pub async fn delete_resource(&self, kind: ResourceKind, name: &str) -> Result<(), AdminError> {
        let method = match kind {
            ResourceKind::Topic => Method::DELETE_TOPIC,
            ResourceKind::Subscription => Method::DELETE_SUBSCRIPTION,
            ResourceKind::Snapshot => Method::DELETE_SNAPSHOT,
            ResourceKind::Schema => Method::DELETE_SCHEMA,
        };
        // The delete requests of all kinds have the same wire format.
        let request = proto::DeleteTopicRequest { topic: name.into() };
        let Err(CallError { status, .. }) = self.call_with_retries::<()>(method, &request).await
        else {
            return Ok(());
        };
        match status.code {
            // A script tracks resources whose creation the target may have rejected.
            Code::NotFound | Code::InvalidArgument => Ok(()),
            Code::Unimplemented if is_optional(kind) => Ok(()),
            _ => Err(AdminError::new("delete", name, status)),
        }
    }

    /// Returns the full names of the project's resources of this kind.
    pub async fn list_resources(&self, kind: ResourceKind) -> Result<Vec<String>, AdminError> {
        match collect_pages(|page_token| self.fetch_resource_page(kind, page_token)).await {
            Err(status) if is_optional(kind) && !is_transient(&status) => Ok(Vec::new()),
            Err(status) => {
                Err(AdminError::new("list", &format!("{}s", kind.singular_name()), status))
            }
            Ok(names) => Ok(names),
        }
    }

    async fn fetch_resource_page(
        &self,
        kind: ResourceKind,
        page_token: String,
    ) -> Result<Page, CallError> {
        let project = format!("projects/{}", self.project);
        let method = match kind {
            ResourceKind::Topic => Method::LIST_TOPICS,
            ResourceKind::Subscription => Method::LIST_SUBSCRIPTIONS,
            ResourceKind::Snapshot => Method::LIST_SNAPSHOTS,
            ResourceKind::Schema => Method::LIST_SCHEMAS,
        };
        let response: ListResponse = if kind == ResourceKind::Schema {
            let request = proto::ListSchemasRequest {
                parent: project,
                page_size: PAGE_SIZE,
                page_token,
                view: 0,
            };
            self.call_with_retries(method, &request).await?
        } else {
            // The list requests of the other three kinds have the same wire format.
            let request = proto::ListTopicsRequest { project, page_size: PAGE_SIZE, page_token };
            self.call_with_retries(method, &request).await?
        };
        let names = response.resources.into_iter().map(|resource| resource.name).collect();
        Ok(Page { names, next_page_token: response.next_page_token })
    }

    /// Returns no names if the topic is absent, or if the target does not implement the call.
    async fn list_topic_subscriptions(&self, topic: &str) -> Result<Vec<String>, AdminError> {
        let fetch_page = |page_token| async move {
            let request = proto::ListTopicSubscriptionsRequest {
                topic: topic.into(),
                page_size: PAGE_SIZE,
                page_token,
            };
            let response: proto::ListTopicSubscriptionsResponse =
                self.call_with_retries(Method::LIST_TOPIC_SUBSCRIPTIONS, &request).await?;
            Ok(Page { names: response.subscriptions, next_page_token: response.next_page_token })
        };
        match collect_pages(fetch_page).await {
            // Some emulators report an unimplemented method as UNKNOWN or INTERNAL.
            Err(status) if is_unresponsive(&status) => {
                Err(AdminError::new("list the subscriptions of", topic, status))
            }
            result => Ok(result.unwrap_or_default()),
        }
    }

    async fn call_with_retries<Response: Message + Default>(
        &self,
        method: Method,
        request: &impl Message,
    ) -> Result<Response, CallError> {
        let retry_timeout = if self.is_gcp { GCP_RETRY_TIMEOUT } else { RETRY_TIMEOUT };
        let deadline = Instant::now() + retry_timeout;
        let mut backoff = RetryPolicy::Admin.backoff();
        let mut had_ambiguous_attempt = false;
        loop {
            let remaining = deadline.saturating_duration_since(Instant::now());
            let timeout = remaining.max(retry_timeout / 10);
            let status = match self.client.call_unary(method, request, timeout).await {
                Ok(response) => return Ok(response),
                Err(status) => status,
            };
            let delay = backoff.next_delay();
            if !self.is_retryable(method, &status) || Instant::now() + delay >= deadline {
                return Err(CallError { status, had_ambiguous_attempt });
            }
            tracing::debug!(%method, code = %status.code, "retrying admin call");
            had_ambiguous_attempt |=
                !matches!(status.code, Code::ResourceExhausted | Code::NotFound);
            sleep(delay).await;
        }
    }

    fn is_retryable(&self, method: Method, status: &Status) -> bool {
        if method == Method::LIST_TOPIC_SUBSCRIPTIONS {
            return is_unresponsive(status);
        }
        // On Google Cloud Pub/Sub, a new topic takes a few seconds to propagate.
        let is_create = method == Method::CREATE_TOPIC || method == Method::CREATE_SUBSCRIPTION;
        is_transient(status) || (self.is_gcp && is_create && status.code == Code::NotFound)
    }
}

pub(super) fn is_transient(status: &Status) -> bool {
    RetryPolicy::Admin.is_retryable(status.code)
}

fn is_unresponsive(status: &Status) -> bool {
    matches!(status.code, Code::Unavailable | Code::DeadlineExceeded | Code::ResourceExhausted)
}

/// Many emulators implement neither snapshots nor schemas.
fn is_optional(kind: ResourceKind) -> bool {
    matches!(kind, ResourceKind::Snapshot | ResourceKind::Schema)
}

struct Page {
    names: Vec<String>,
    next_page_token: String,
}

async fn collect_pages<F: Future<Output = Result<Page, CallError>>>(
    fetch_page: impl Fn(String) -> F,
) -> Result<Vec<String>, Status> {
    let mut names = Vec::new();
    let mut page_token = String::new();
    for _ in 0..MAX_PAGE_COUNT {
        let page = fetch_page(page_token).await.map_err(|error| error.status)?;
        names.extend(page.names);
        page_token = page.next_page_token;
        if page_token.is_empty() {
            return Ok(names);
        }
    }
    Err(Status::new(Code::OutOfRange, format!("the listing exceeds {MAX_PAGE_COUNT} pages")))
}

/// The fields that the list responses of all kinds share.
#[derive(Message)]
struct ListResponse {
    #[prost(message, repeated, tag = "1")]
    resources: Vec<NamedResource>,
    #[prost(string, tag = "2")]
    next_page_token: String,
}

#[derive(Message)]
struct NamedResource {
    #[prost(string, tag = "1")]
    name: String,
}
