//! Gives a short run the timelines of a long one.

use pubsub_bench::outcome::Run;

const MAX_POINT_COUNT: usize = 480;
const INTERVAL_SECONDS: f64 = 8.0;

/// Repeats the points of each timeline until it has `MAX_POINT_COUNT` points.
pub fn extend_timelines(run: &mut Run) {
    for publisher in run.publishers.values_mut() {
        publisher.timeline = repeat_points(&publisher.timeline, |point, end_seconds| {
            point.at = end_seconds;
            point.seconds = INTERVAL_SECONDS;
        });
    }
    for subscription in run.subscriptions.values_mut() {
        subscription.timeline = repeat_points(&subscription.timeline, |point, end_seconds| {
            point.at = end_seconds;
            point.seconds = INTERVAL_SECONDS;
        });
    }
}

fn repeat_points<P: Clone>(points: &[P], set_time: impl Fn(&mut P, f64)) -> Vec<P> {
    let mut points: Vec<_> = points.iter().cycle().take(MAX_POINT_COUNT).cloned().collect();
    for (point, number) in points.iter_mut().zip(1..) {
        set_time(point, f64::from(number) * INTERVAL_SECONDS);
    }
    points
}
