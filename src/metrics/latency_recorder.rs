//! A latency histogram that is cheap to record into.

use hdrhistogram::Histogram;

use crate::outcome::Latency;

/// A histogram of microseconds. Consecutive equal values, as in a batch, are recorded together.
#[derive(Debug)]
pub struct LatencyRecorder {
    histogram: Histogram<u64>,
    pending_micros: u64,
    pending_count: u64,
}

impl LatencyRecorder {
    /// Accurate to 0.1%.
    pub fn for_run() -> Self {
        Self::with_significant_digits(3)
    }

    /// Accurate to 1%, at an eighth of the size.
    pub fn for_timeline() -> Self {
        Self::with_significant_digits(2)
    }

    fn with_significant_digits(digits: u8) -> Self {
        let histogram = Histogram::new(digits).expect("HdrHistogram allows up to five digits");
        Self { histogram, pending_micros: 0, pending_count: 0 }
    }

    #[inline]
    pub fn record_micros(&mut self, micros: u64, count: u64) {
        if micros != self.pending_micros {
            self.flush();
            self.pending_micros = micros;
        }
        self.pending_count += count;
    }

    #[inline]
    fn flush(&mut self) {
        // The histogram resizes itself for any latency that fits a run's clock.
        if self.pending_count > 0
            && self.histogram.record_n(self.pending_micros, self.pending_count).is_ok()
        {
            self.pending_count = 0;
        }
    }

    /// Returns the distribution and resets the recorder.
    pub fn take(&mut self) -> Latency {
        self.flush();
        if self.histogram.is_empty() {
            return Latency::default();
        }
        let latency = Latency::from_micros(&self.histogram);
        self.histogram.reset();
        latency
    }
}
