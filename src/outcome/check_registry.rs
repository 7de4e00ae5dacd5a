//! The registry of checks.

/// Invokes `$callback` with every check, in the order in which reports list them.
///
/// An entry is `Type => file`: the check is the type `Type` in `src/check/rules/file.rs`, and its
/// stored name is `Type` in kebab case.
macro_rules! with_all_checks {
    ($callback:ident) => {
        $callback! {
            AtLeastOnce => at_least_once,
            Integrity => integrity,
            Ordering => ordering,
            DeadLetter => dead_letter,
            ExactlyOnce => exactly_once,
            Filter => filter,
            FlowControl => flow_control,
            RetryBackoff => retry_backoff,
            Lease => lease,
            Progress => progress,
        }
    };
}

pub(crate) use with_all_checks;
