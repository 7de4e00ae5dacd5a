//! The shaded intervals of a time chart: phases, named stages and active faults.

use super::chart::{Band, BandKind};
use crate::{outcome::Run, report::collections::group_by};

/// Any further bands are merged into one, whose label gives their number.
const MAX_BAND_COUNT: usize = 100;

/// A warm-up or drain is shaded only if it is longer than this fraction of the run.
const MIN_PHASE_FRACTION: f64 = 0.02;

pub fn build_bands(run: &Run) -> Vec<Band> {
    let phases = run.phases.unwrap_or_default();
    let mut bands = build_shared_bands(run);
    bands.extend(build_phase_band(run, "drain", phases.publishing_end, phases.drain_end));
    bands.sort_by(|left, right| left.start_seconds.total_cmp(&right.start_seconds));
    bands
}

/// Builds the bands that the scenario schedules, which excludes the drain.
pub fn build_shared_bands(run: &Run) -> Vec<Band> {
    let warmup = build_phase_band(run, "warm-up", 0.0, run.phases.unwrap_or_default().warmup_end);
    let stages = run.publishers.values().flat_map(|publisher| &publisher.stages);
    let distinct_stages = group_by(stages, |(name, stage)| (*name, stage.window.from.to_bits()));
    let stage_bands = distinct_stages.values().enumerate().map(|(index, same_stages)| {
        let (name, stage) = same_stages[0];
        Band {
            label: name.clone(),
            start_seconds: stage.window.from,
            end_seconds: stage.window.to,
            kind: BandKind::Stage { is_odd: index % 2 == 1 },
        }
    });
    let fault_bands = run.faults.iter().flat_map(|fault| {
        fault.windows.iter().map(|window| Band {
            label: fault.fault.clone(),
            start_seconds: window.from,
            end_seconds: window.to,
            kind: BandKind::Fault,
        })
    });
    let mut bands: Vec<_> = warmup.into_iter().chain(stage_bands).chain(fault_bands).collect();
    bands.sort_by(|left, right| left.start_seconds.total_cmp(&right.start_seconds));
    if let Some(first_omitted) = bands.get(MAX_BAND_COUNT) {
        let remainder = Band {
            label: format!("{} more", bands.len() - MAX_BAND_COUNT),
            end_seconds: bands.iter().map(|band| band.end_seconds).fold(0.0, f64::max),
            ..first_omitted.clone()
        };
        bands.truncate(MAX_BAND_COUNT);
        bands.push(remainder);
    }
    bands
}

fn build_phase_band(run: &Run, label: &str, start_seconds: f64, end_seconds: f64) -> Option<Band> {
    (end_seconds - start_seconds > MIN_PHASE_FRACTION * run.seconds).then(|| Band {
        label: label.to_owned(),
        start_seconds,
        end_seconds,
        kind: BandKind::Phase,
    })
}
