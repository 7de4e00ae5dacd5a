//! Sends a step's unary RPC, retries transient errors, and checks the status.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::{
    interpreter::{PROPAGATION_TIMEOUT, RETRY_DELAY, RPC_TIMEOUT, ScriptInterpreter},
    step_error::{Mismatch, StepError, is_expected_error},
};
use crate::{
    protocol::{Code, Method, Payload, Request, Status, limits::MAX_ACK_REQUEST_BYTES},
    scenario::steps::ExpectedStatus,
};

pub struct UnaryCall<'a> {
    pub method: Method,
    pub request: Request,
    /// The request as the transcript shows it.
    description: String,
    expected: &'a ExpectedStatus,
    pub timeout: Duration,
}

impl<'a> UnaryCall<'a> {
    pub fn new(
        method: Method,
        request: Request,
        description: String,
        expected: &'a ExpectedStatus,
    ) -> Self {
        Self { method, request, description, expected, timeout: RPC_TIMEOUT }
    }

    /// The transport may reject a large request with any code before the server decodes it.
    fn is_large(&self) -> bool {
        self.request.message().len() > MAX_ACK_REQUEST_BYTES
    }

    /// Returns whether `error` may be transient and the request is safe to repeat.
    fn is_retryable(&self, error: &Status) -> bool {
        let is_ack = matches!(self.method, Method::ACKNOWLEDGE | Method::MODIFY_ACK_DEADLINE);
        match error.code {
            _ if is_expected_error(self.expected, error) || self.is_large() => false,
            Code::NotFound | Code::ResourceExhausted => true,
            Code::Unavailable | Code::Cancelled if is_read_only(self.method) => true,
            _ => is_ack && is_expected_error(&ExpectedStatus::Temporary, error),
        }
    }

    /// Returns whether `error` is unexpected and indicates overload or a transport failure.
    fn is_overload_error(&self, error: &Status) -> bool {
        matches!(error.code, Code::Unavailable | Code::ResourceExhausted | Code::Cancelled)
            && !is_expected_error(self.expected, error)
    }
}

pub fn is_read_only(method: Method) -> bool {
    method.route().is_some_and(|route| route.verb == "GET")
}

impl ScriptInterpreter<'_> {
    /// Sends `call` and checks its status. Returns `None` if the call failed as expected.
    pub async fn send_and_check(
        &mut self,
        call: &UnaryCall<'_>,
    ) -> Result<Option<Payload>, StepError> {
        let result = self.send_with_retries(call).await;
        self.check_call_status(call, result.as_ref().err()).await?;
        Ok(result.ok())
    }

    /// Sends `call` and records it in the transcript, without checking its status.
    pub async fn send_with_retries(&mut self, call: &UnaryCall<'_>) -> Result<Payload, Status> {
        let UnaryCall { method, request, description, .. } = call;
        let resource = method.extract_resource_name(request.message());
        let timeout = self.scale_timeout(call.timeout);
        let retry_deadline = Instant::now() + self.scale_timeout(PROPAGATION_TIMEOUT);
        let mut recorded_status = String::new();
        loop {
            let send_time = Instant::now();
            let result =
                self.client.call_encoded(*method, resource, request.clone(), timeout).await;
            let status = result.as_ref().map_or_else(Status::to_string, |_| "OK".into());
            if status != recorded_status {
                self.record_call(send_time, &format!("{method} {description}"), &status);
                recorded_status = status;
            }
            match result {
                Err(error) if call.is_retryable(&error) && Instant::now() < retry_deadline => {
                    sleep(RETRY_DELAY).await;
                }
                result => return result,
            }
        }
    }

    pub async fn check_call_status(
        &mut self,
        call: &UnaryCall<'_>,
        error: Option<&Status>,
    ) -> Result<(), StepError> {
        let Some(error) = error.filter(|error| call.is_overload_error(error)) else {
            return self.check_status(call.expected, error);
        };
        self.require_reachable_target().await?;
        if !call.is_large() {
            return Err(StepError::Inconclusive(format!(
                "{} failed with a transient error; try a lower --jobs: {error}",
                call.method
            )));
        }
        if matches!(call.expected, ExpectedStatus::Preferably(_)) {
            self.record_warning(Mismatch::new(call.expected, error));
            return Ok(());
        }
        self.check_status(call.expected, Some(error))
    }
}
