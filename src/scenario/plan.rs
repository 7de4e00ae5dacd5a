//! A validated scenario, with every default applied.

use indexmap::IndexMap;

use super::{
    steps::Script,
    workload::{Load, Subscription, Topic},
};

/// One matrix cell of one scenario file.
#[derive(Debug, Clone)]
pub struct Scenario {
    pub name: String,
    pub description: String,
    /// The label of this cell on each matrix axis. Empty if there is no matrix.
    pub variant: IndexMap<String, String>,
    /// Every topic that the scenario refers to.
    pub topics: IndexMap<String, Topic>,
    pub subscriptions: IndexMap<String, Subscription>,
    pub body: Body,
}

#[derive(Debug, Clone)]
pub enum Body {
    Load(Load),
    Script(Script),
}
