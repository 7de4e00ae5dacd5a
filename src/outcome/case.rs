//! The result of a scripted scenario.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::TimelineEntry;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Case {
    pub level: Level,
    /// The URL or document that specifies the rule.
    pub source: String,
    /// The features that the case needs, beyond creating resources, publishing and pulling.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub features: Vec<String>,
    /// The step that failed.
    pub failure: Option<StepFailure>,
    /// The calls made before a failure. Empty if the case passed.
    pub transcript: Vec<TimelineEntry>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Level {
    #[default]
    Must,
    Should,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StepFailure {
    pub file: String,
    pub line: u64,
    /// The step's source text.
    pub step: String,
    pub expected: String,
    #[serde(rename = "seen")]
    pub actual: String,
}

/// Why a case did not pass, if other cases can have the same cause.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Cause {
    pub kind: CauseKind,
    /// For example `Seek`. For a crash with several pending calls, `Publish or StreamingPull`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rpc: Option<String>,
}

impl Cause {
    pub(crate) fn new(kind: CauseKind, rpc: Option<&str>) -> Self {
        Self { kind, rpc: rpc.map(String::from) }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum CauseKind {
    /// A launched target exited or stopped responding.
    Crash,
    Unimplemented,
    UnexpectedError,
    InvalidRequestAccepted,
}
