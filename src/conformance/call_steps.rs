//! The `call` and `http` steps, which make an arbitrary request and match its response.

use std::time::Duration;

use prost_reflect::DynamicMessage;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout};

use super::{
    http_recorder::{HttpRecorder, record_missing_rest_api},
    http_request::build_http_request,
    interpreter::{PROPAGATION_TIMEOUT, RETRY_DELAY, RPC_TIMEOUT, ScriptInterpreter},
    pagination::PageMerger,
    pattern::check_pattern,
    step_error::{Mismatch, StepError},
    unary_call::{UnaryCall, is_read_only},
};
use crate::{
    client::{Transport, http1::ConnectionPool},
    protocol::{Method, Payload, Request, Status, names::ResourceKind, rest::json},
    scenario::{
        ApiFields,
        steps::{Call, Http, HttpMethod, template::Variables},
    },
};

impl ScriptInterpreter<'_> {
    pub async fn execute_call(&mut self, step: &Call) -> Result<(), StepError> {
        // A read is retried by default, because a resource change takes time to propagate.
        let default_period =
            if is_read_only(step.method.0) { PROPAGATION_TIMEOUT } else { Duration::ZERO };
        let retry_period = step.repeat_for.map_or(default_period, |period| period.0);
        let retry_deadline = Instant::now() + self.scale_timeout(retry_period);
        loop {
            let result = self.attempt_call(step).await;
            if !wait_for_retry(&result, retry_deadline).await {
                return result;
            }
        }
    }

    async fn attempt_call(&mut self, step: &Call) -> Result<(), StepError> {
        let method = step.method.0;
        let mut request = Value::from(self.variables.expand_step_fields(&step.request)?);
        let page_size = request["pageSize"].as_u64();
        let mut pages = PageMerger::new(page_size, self.scale_timeout(RPC_TIMEOUT), Instant::now());
        loop {
            let message = DynamicMessage::deserialize(method.request_descriptor(), &request)
                .map_err(StepError::from_invalid_variable)?;
            let mut call = UnaryCall::new(
                method,
                Request::encode(&message),
                request.to_string(),
                &step.status,
            );
            call.timeout = step.within.map_or(call.timeout, |within| within.0);
            let result = self.send_with_retries(&call).await;
            if let Ok(response) = &result {
                self.track_resource_change(&call, response);
            }
            self.check_call_status(&call, result.as_ref().err()).await?;
            let page = match result {
                Ok(response) => decode_response_json(method, response)?,
                Err(error) => return self.check_error_details(step, &error),
            };
            match pages.add_page(page, Instant::now())? {
                Some(token) => request["pageToken"] = token.into(),
                None => break,
            }
        }
        self.check_json(&step.response, &pages.merged)?;
        Ok(self.variables.save_fields(&step.save, &pages.merged)?)
    }

    /// Registers a created resource for cleanup, even if the target should have rejected the call.
    fn track_resource_change(&mut self, call: &UnaryCall<'_>, response: &Payload) {
        let requested_name = call.method.extract_resource_name(call.request.message());
        let kind = match call.method {
            Method::CREATE_TOPIC => ResourceKind::Topic,
            Method::CREATE_SUBSCRIPTION => ResourceKind::Subscription,
            Method::CREATE_SNAPSHOT => ResourceKind::Snapshot,
            Method::CREATE_SCHEMA => ResourceKind::Schema,
            Method::DELETE_TOPIC => return self.messages.clear_topic_ids(requested_name),
            _ => return,
        };
        let created = decode_response_json(call.method, response.clone()).unwrap_or_default();
        let mut names = [Some(requested_name), created["name"].as_str()].into_iter().flatten();
        if let Some(name) = names.find(|name| kind.parse_full_name(name).is_some()) {
            self.context.resources.track_resource(kind, name);
        }
    }

    fn check_error_details(&mut self, step: &Call, error: &Status) -> Result<(), StepError> {
        let Some(pattern) = &step.details else { return Ok(()) };
        let details = error.details.first().map(
            |info| json!({"reason": info.reason, "domain": info.domain, "metadata": info.metadata}),
        );
        self.check_json(pattern, &json!(details))
    }

    /// Expands the variables in `pattern` and matches `actual` against it.
    pub fn check_json(&mut self, pattern: &ApiFields, actual: &Value) -> Result<(), StepError> {
        Ok(check_pattern(&self.variables.expand_step_fields(pattern)?, actual)?)
    }

    pub async fn execute_http(&mut self, step: &Http) -> Result<(), StepError> {
        let default_period =
            if step.method == HttpMethod::Get { PROPAGATION_TIMEOUT } else { Duration::ZERO };
        let retry_period = step.repeat_for.map_or(default_period, |period| period.0);
        let retry_deadline = Instant::now() + self.scale_timeout(retry_period);
        let mut endpoint = self.context.target.endpoint().clone();
        endpoint.transport = Transport::Rest;
        let pool = ConnectionPool::new(endpoint, self.context.target.dialer().clone());
        loop {
            let result = self.attempt_http(&pool, step).await;
            if !wait_for_retry(&result, retry_deadline).await {
                return result;
            }
        }
    }

    async fn attempt_http(&mut self, pool: &ConnectionPool, step: &Http) -> Result<(), StepError> {
        let path = self.variables.expand_step_text(&step.path)?;
        let body = match &step.body {
            Some(body) => {
                let expanded = self.variables.expand_json(body);
                expanded.map_err(StepError::from_invalid_variable)?.to_string()
            }
            None => String::new(),
        };
        let mut pages = PageMerger::new(None, self.scale_timeout(RPC_TIMEOUT), Instant::now());
        let mut uri = path.clone();
        loop {
            let page = self.fetch_page(pool, step, &uri, &body).await?;
            let Some(token) = pages.add_page(page, Instant::now())? else { break };
            let mut query = form_urlencoded::Serializer::new(String::new());
            let separator = if path.contains('?') { '&' } else { '?' };
            uri = format!("{path}{separator}{}", query.append_pair("pageToken", &token).finish());
        }
        self.check_json(&step.response, &pages.merged)?;
        Ok(self.variables.save_fields(&step.save, &pages.merged)?)
    }

    async fn fetch_page(
        &mut self,
        pool: &ConnectionPool,
        step: &Http,
        uri: &str,
        body: &str,
    ) -> Result<Value, StepError> {
        let verb = step.method.name();
        let request =
            build_http_request(step, uri, body).map_err(StepError::from_invalid_variable)?;
        let recorder = self.client.call_log().map(|log| HttpRecorder::new(log, &request));
        let send_time = Instant::now();
        let request_timeout = self.scale_timeout(RPC_TIMEOUT);
        let result = timeout(request_timeout, pool.send_and_decompress(request)).await;
        if let (Some(recorder), Ok(result)) = (recorder, &result) {
            recorder.record_result(result);
        }
        let response = match result {
            Ok(Ok(response)) => response,
            Ok(Err(error)) => return Err(self.classify_http_error(pool, &error).await),
            Err(_) => {
                let expected = format!("a response within {request_timeout:?}");
                return Err(Mismatch::new(expected, "no response").into());
            }
        };
        let response_text = String::from_utf8_lossy(response.body());
        let single_line = response_text.split_whitespace().collect::<Vec<_>>().join(" ");
        let actual = format!("HTTP {} {single_line}", response.status());
        self.record_call(send_time, &format!("{verb} {uri} {body}"), &actual);
        let expected_status = step.status.unwrap_or(200);
        match response.status().as_u16() {
            status if status == expected_status => {
                Ok(serde_json::from_str(&response_text).unwrap_or_default())
            }
            415 | 501 | 505 => Err(StepError::Unsupported(format!("The target returned {actual}"))),
            401 | 403 | 429 | 503 => {
                Err(StepError::Inconclusive(format!("The target returned {actual}")))
            }
            _ => Err(Mismatch::new(format!("HTTP {expected_status}"), actual).into()),
        }
    }

    /// One failed connection does not prove that the target lacks REST, so this sends a probe.
    async fn classify_http_error(&self, pool: &ConnectionPool, error: &Status) -> StepError {
        if error.is_unsupported_encoding() {
            return StepError::from_unsupported_encoding(error);
        }
        let probe_timeout = self.scale_timeout(PROPAGATION_TIMEOUT);
        let probe = timeout(probe_timeout, pool.send(http::Request::default())).await;
        if let Err(unreachable) = self.require_reachable_target().await {
            return unreachable;
        }
        match probe {
            Ok(Err(_)) => {
                if let Some(call_log) = self.client.call_log() {
                    record_missing_rest_api(call_log, &error.message);
                }
                StepError::Unsupported(format!("The target does not serve REST: {error}"))
            }
            _ => StepError::Inconclusive(format!("An HTTP request failed: {error}")),
        }
    }
}

pub fn decode_response_json(method: Method, response: Payload) -> Result<Value, Mismatch> {
    let to_mismatch = |error: String| {
        Mismatch::new(format!("a valid {}", method.response_descriptor().name()), error)
    };
    let message = json::to_dynamic_message(method.response_descriptor(), response)
        .map_err(|status| to_mismatch(status.message))?;
    serde_json::to_value(message).map_err(|error| to_mismatch(error.to_string()))
}

/// Returns whether the step should be retried, after sleeping if so.
async fn wait_for_retry(result: &Result<(), StepError>, retry_deadline: Instant) -> bool {
    let should_retry =
        matches!(result, Err(StepError::Violation(_))) && Instant::now() < retry_deadline;
    if should_retry {
        sleep(2 * RETRY_DELAY).await;
    }
    should_retry
}
