//! Validates scenarios against the options and targets before any load is sent.

use std::collections::{BTreeMap, HashSet};

use anyhow::{Result, bail, ensure};

use super::options::SessionOptions;
use crate::{
    client::Transport,
    scenario::{Body, Delivery, LoadedScenario, Scenario, SubscriptionFault, TargetFault},
    targets::{Target, TargetSpec},
};

/// Rejects scenarios that cannot run with `options`, and applies the transport's defaults to the
/// others. Returns notices for the user about those defaults.
pub fn run_preflight_checks(
    plans: &mut [LoadedScenario],
    options: &SessionOptions,
) -> Result<Vec<String>> {
    let mut notices = Vec::new();
    if options.connection.transport == Transport::Rest && default_to_unary_pull(plans) {
        notices.push("REST has no streaming pull, so pull is the default delivery.".into());
    }
    let mut identities = HashSet::new();
    for LoadedScenario { scenario, source, .. } in plans.iter() {
        let name = &scenario.name;
        let variant = BTreeMap::from_iter(&scenario.variant);
        ensure!(identities.insert((name, variant)), "{source}: {name} is given twice");
        // The suite skips such a case instead.
        if options.is_suite {
            continue;
        }
        for target in &options.targets {
            if let Some(reason) = find_skip_reason(scenario, target, options) {
                bail!("{source}: {reason}");
            }
        }
    }
    if let Some(known_failures) = &options.known_failures {
        known_failures.validate_ids(plans.iter().map(|plan| &plan.scenario.name))?;
    }
    if options.shard.is_some() {
        validate_sharded_run(plans, options)?;
    }
    Ok(notices)
}

/// Returns whether any subscription was changed.
fn default_to_unary_pull(plans: &mut [LoadedScenario]) -> bool {
    let loads = plans.iter_mut().filter(|plan| matches!(plan.scenario.body, Body::Load(_)));
    let mut is_changed = false;
    for subscription in loads.flat_map(|plan| plan.scenario.subscriptions.values_mut()) {
        let mut faults = subscription.faults.iter().map(|scheduled| &scheduled.fault);
        let needs_stream = faults.any(|fault| matches!(fault, SubscriptionFault::Reopen));
        if subscription.delivery_is_default && !needs_stream {
            subscription.delivery = Delivery::Pull;
            is_changed = true;
        }
    }
    is_changed
}

/// Returns why a load scenario cannot run on `target`. Scripts check this themselves.
pub(super) fn find_skip_reason(
    scenario: &Scenario,
    target: &TargetSpec,
    options: &SessionOptions,
) -> Option<String> {
    let Body::Load(load) = &scenario.body else { return None };
    if options.connection.transport == Transport::Rest
        && let Some(name) = find_subscription(scenario, |mode| mode == Delivery::StreamingPull)
    {
        return Some(format!(
            "subscription {name} uses streaming-pull, which --transport rest does not support; \
             try --set subscriptions.{name}.delivery=pull"
        ));
    }
    load.faults.iter().find_map(|scheduled| match &scheduled.fault {
        TargetFault::Exec { start, .. } if !options.allow_exec => Some(format!(
            "the exec fault runs `{start}` on this machine, which requires --allow-exec"
        )),
        fault @ (TargetFault::Kill | TargetFault::Freeze) if !target.is_launched() => {
            Some(format!(
                "the {} fault requires a target that pubsub-bench launches (reference, \
             google-emulator or exec:), but {} is already running",
                fault.name(),
                target.name
            ))
        }
        TargetFault::Freeze if !cfg!(unix) => Some("the freeze fault requires Unix signals".into()),
        _ => None,
    })
}

/// Returns why `target` cannot reach the push server, if the scenario uses push.
pub(super) fn find_push_skip_reason(
    scenario: &Scenario,
    target: &Target,
    options: &SessionOptions,
) -> Option<String> {
    let uses_push = match &scenario.body {
        Body::Load(_) => find_subscription(scenario, Delivery::is_push).is_some(),
        Body::Script(script) => !script.push_endpoints.is_empty(),
    };
    let push_url = options.push_url.as_deref();
    let has_external_address = options
        .push_listen
        .is_some_and(|address| !address.ip().is_loopback() && !address.ip().is_unspecified());
    let remedy = if target.is_gcp() && !push_url.is_some_and(|url| url.starts_with("https://")) {
        "it calls only public HTTPS addresses, so pass a --push-url that forwards to --push-listen"
    } else if !target.is_local() && push_url.is_none() && !has_external_address {
        "pass --push-listen an address that it can reach, or add --push-url"
    } else {
        return None;
    };
    uses_push.then(|| format!("{} cannot push to this machine: {remedy}", target.name()))
}

fn validate_sharded_run(plans: &[LoadedScenario], options: &SessionOptions) -> Result<()> {
    let ([LoadedScenario { scenario, .. }], [target], 1) =
        (plans, &options.targets[..], options.repeat_count)
    else {
        bail!("--shard requires one run: one scenario, matrix cell and target, and no --repeat");
    };
    let Body::Load(load) = &scenario.body else {
        bail!("--shard requires a load scenario, but {} is scripted", scenario.name);
    };
    ensure!(
        !target.is_launched(),
        "--shard requires a running target, because each shard would launch its own {}; \
         start one and pass its address as --target",
        target.name
    );
    if let Some(name) = find_subscription(scenario, Delivery::is_push) {
        bail!(
            "--shard does not support push: subscription {name} pushes to one address; \
             use pull or streaming-pull"
        );
    }
    ensure!(
        load.faults.is_empty(),
        "--shard does not support target faults, because each shard would inject the same fault"
    );
    Ok(())
}

/// Returns the name of the first subscription whose delivery mode satisfies `predicate`.
fn find_subscription(scenario: &Scenario, predicate: fn(Delivery) -> bool) -> Option<&String> {
    let mut subscriptions = scenario.subscriptions.iter();
    subscriptions.find(|(_, subscription)| predicate(subscription.delivery)).map(|(name, _)| name)
}
