//! Timelines of bounded length: when one is full, the length of its intervals doubles.

use std::collections::BTreeMap;

use crate::clock::{Interval, Time};

/// The `at` and `seconds` of a point that covers `interval`.
pub fn to_point_span(interval: Interval) -> (f64, f64) {
    (interval.end.millis() / 1000.0, Time::from(interval.duration()).millis() / 1000.0)
}

pub trait TimelinePoint: Sized {
    /// The end and the length of its interval, in seconds.
    fn span(&self) -> (f64, f64);

    /// Extends it over the interval that follows.
    fn extend(&mut self, next: Self);
}

#[derive(Debug)]
pub struct Timeline<P> {
    points: Vec<P>,
    interval_seconds: f64,
    max_point_count: usize,
}

impl<P: TimelinePoint> Timeline<P> {
    pub fn new(interval_seconds: f64, max_point_count: usize) -> Self {
        Self { points: Vec::new(), interval_seconds, max_point_count }
    }

    pub fn push(&mut self, point: P) {
        let get_index = |point: &P| get_interval_index(point, self.interval_seconds);
        match self.points.last_mut() {
            Some(last) if get_index(last) == get_index(&point) => last.extend(point),
            _ => self.points.push(point),
        }
        if self.points.len() > self.max_point_count {
            self.interval_seconds *= 2.0;
            std::mem::take(&mut self.points).into_iter().for_each(|point| self.push(point));
        }
    }

    /// A very short last interval would give a misleading rate, so it joins the previous one.
    pub fn finish(&mut self) -> Vec<P> {
        let mut points = std::mem::take(&mut self.points);
        if points.len() > 1
            && let Some(short) = points.pop_if(|last| last.span().1 < self.interval_seconds / 2.0)
            && let Some(last) = points.last_mut()
        {
            last.extend(short);
        }
        points
    }
}

fn get_interval_index(point: &impl TimelinePoint, interval_seconds: f64) -> u64 {
    let (end, seconds) = point.span();
    ((end - seconds + seconds.min(interval_seconds) / 2.0) / interval_seconds) as u64
}

/// Combines the timelines of two concurrent processes, at the coarser of their resolutions.
pub fn combine_timelines<P: TimelinePoint>(
    timelines: [Vec<P>; 2],
    combine: impl Fn(&mut P, P),
) -> Vec<P> {
    let first_lengths = timelines.iter().filter_map(|points| Some(points.first()?.span().1));
    let interval_seconds = first_lengths.fold(0.0, f64::max);
    let mut combined = BTreeMap::new();
    for points in timelines {
        let mut resampled = Timeline::new(interval_seconds, usize::MAX);
        points.into_iter().for_each(|point| resampled.push(point));
        for point in resampled.points {
            let index = get_interval_index(&point, interval_seconds);
            match combined.get_mut(&index) {
                Some(existing) => combine(existing, point),
                None => drop(combined.insert(index, point)),
            }
        }
    }
    combined.into_values().collect()
}
