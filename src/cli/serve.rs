//! The `serve` command.

use std::{
    ffi::OsStr,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::Context;
use clap::{
    builder::{PossibleValue, TypedValueParser},
    error::ErrorKind,
};
use tokio::{net::TcpListener, runtime};

use super::{console, enum_parser::build_enum_parser, error::CommandError, exit::ExitStatus};
use crate::{
    broker::{BrokerConfig, BrokerService, Defect, DefectRate, InitialResources},
    protocol::{names::ResourceKind, proto},
    report::sanitize_text,
    scenario::{Fraction, ResourceFile, load_resource_file},
    server::accept_tcp_connections,
    targets::{SubscriptionNames, build_plain_subscription, build_subscription, build_topic},
};

const MEMORY_RELEASE_INTERVAL: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub struct Args {
    /// The address for gRPC and REST, with no authentication; port 0 selects a free port
    #[arg(long = "listen", value_name = "ADDR", default_value = "127.0.0.1:8085")]
    listen_address: String,
    /// Create the topics and subscriptions in this YAML file, at start-up and on POST /reset
    #[arg(long = "config", value_name = "FILE")]
    config_path: Option<PathBuf>,
    /// Print a line to stderr for each call
    #[arg(long)]
    log_requests: bool,
    /// Inject a defect, or enable an unusual behavior that the contract permits; can be repeated
    ///
    /// Messages are numbered per topic from 1, in publish order. FRACTION, such as 5% or 0.05,
    /// replaces the rate of a defect that affects every Nth message or request.
    #[arg(long = "defect", value_name = "NAME[=FRACTION]", value_parser = DefectParser)]
    defects: Vec<DefectRate>,
}

pub fn run(args: Args) -> Result<ExitStatus, CommandError> {
    let mut service = BrokerService::new(BrokerConfig::new(args.defects.into_iter().collect()));
    if let Some(path) = &args.config_path {
        service = apply_config_file(service, path).map_err(CommandError::Usage)?;
    }
    if args.log_requests {
        service = service.with_request_log(print_request);
    }
    // The broker's state is behind one mutex, so more threads would only add context switches.
    let runtime = runtime::Builder::new_current_thread().enable_all().build();
    runtime.map_err(CommandError::from_runtime)?.block_on(async {
        let listener = TcpListener::bind(&args.listen_address)
            .await
            .with_context(|| format!("cannot listen on {}", args.listen_address))
            .map_err(CommandError::Runtime)?;
        let address = listener.local_addr().map_err(CommandError::from_runtime)?;
        console::print_stdout(format_args!("listening on {address}\n"))?;
        tokio::spawn(release_free_memory());
        service.serve_connections(accept_tcp_connections(listener)).await;
        Ok(ExitStatus::Pass)
    })
}

/// The allocator returns free memory to the system only while it is called, so an idle broker would
/// otherwise stay at its peak size.
async fn release_free_memory() {
    loop {
        tokio::time::sleep(MEMORY_RELEASE_INTERVAL).await;
        mimalloc::collect(true);
    }
}

fn print_request(line: &str) {
    console::print_notice(format_args!("{:.3} {}", jiff::Timestamp::now(), sanitize_text(line)));
}

fn apply_config_file(service: BrokerService, path: &Path) -> anyhow::Result<BrokerService> {
    let resources = build_resources(&load_resource_file(path)?);
    service.with_resources(resources).with_context(|| path.display().to_string())
}

fn build_resources(file: &ResourceFile) -> InitialResources {
    let format_topic = |id: &str| ResourceKind::Topic.format_full_name(&file.project, id);
    let format_subscription =
        |id: &str| ResourceKind::Subscription.format_full_name(&file.project, id);
    let mut topics: Vec<_> =
        file.topics.iter().map(|(id, plan)| build_topic(format_topic(id), plan)).collect();
    let mut subscriptions = Vec::new();
    for (id, plan) in &file.subscriptions {
        let dead_letter_id = format!("{id}-dead-letter");
        let dead_letter_topic = format_topic(&dead_letter_id);
        let names = SubscriptionNames {
            name: format_subscription(id),
            topic: format_topic(&plan.topic),
            dead_letter_topic: dead_letter_topic.clone(),
            push_url: file.push_urls.get(id).cloned(),
        };
        let subscription = build_subscription(names, plan);
        // `api` may name another dead-letter topic, and the file may declare these two itself.
        let policy = subscription.dead_letter_policy.as_ref();
        if policy.is_some_and(|policy| policy.dead_letter_topic == dead_letter_topic) {
            if !file.topics.contains_key(&dead_letter_id) {
                topics.push(proto::Topic { name: dead_letter_topic.clone(), ..Default::default() });
            }
            if !file.subscriptions.contains_key(&dead_letter_id) {
                let name = format_subscription(&dead_letter_id);
                subscriptions.push(build_plain_subscription(name, dead_letter_topic));
            }
        }
        subscriptions.push(subscription);
    }
    InitialResources { topics, subscriptions }
}

/// Parses `NAME` or `NAME=FRACTION`, and lists the names in `--help`.
#[derive(Clone)]
struct DefectParser;

impl TypedValueParser for DefectParser {
    type Value = DefectRate;

    fn parse_ref(
        &self,
        command: &clap::Command,
        argument: Option<&clap::Arg>,
        value: &OsStr,
    ) -> Result<DefectRate, clap::Error> {
        let parse_name =
            |name: &OsStr| build_enum_parser::<Defect>().parse_ref(command, argument, name);
        let Some((name, fraction)) = value.to_str().and_then(|text| text.split_once('=')) else {
            return parse_name(value).map(DefectRate::from);
        };
        parse_fraction(parse_name(OsStr::new(name))?, fraction).map_err(|reason| {
            let message = format!("--defect {name}={fraction}: {reason}\n");
            clap::Error::raw(ErrorKind::ValueValidation, message).with_cmd(command)
        })
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        let values: Vec<_> = build_enum_parser::<Defect>().possible_values()?.collect();
        Some(Box::new(values.into_iter()))
    }
}

fn parse_fraction(defect: Defect, text: &str) -> Result<DefectRate, String> {
    let Fraction(fraction) = text.parse::<Fraction>()?;
    DefectRate::from_fraction(defect, fraction).ok_or_else(|| {
        format!("{defect} has no rate to set, so its fraction must be omitted, 0% or 100%")
    })
}
