//! The subscriptions' positions in one publisher client's messages, which pace `rate: max`.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use tokio::sync::Notify;

#[derive(Debug)]
pub struct ConsumerProgress {
    /// For each subscription, one more than the highest sequence number received. A lost message
    /// does not block it.
    high_watermarks: Vec<AtomicU64>,
    /// The watermark that the publisher waits for. Waking it earlier would cost a system call for
    /// every push.
    awaited_watermark: AtomicU64,
    watermark_reached: Notify,
}

impl ConsumerProgress {
    pub fn new(subscription_count: usize) -> Self {
        Self {
            high_watermarks: (0..subscription_count).map(|_| AtomicU64::new(0)).collect(),
            awaited_watermark: AtomicU64::new(0),
            watermark_reached: Notify::new(),
        }
    }

    pub fn advance_watermark(&self, subscription_index: usize, watermark: u64) {
        let previous = self.high_watermarks[subscription_index].fetch_max(watermark, SeqCst);
        if (previous + 1..=watermark).contains(&self.awaited_watermark.load(SeqCst)) {
            self.watermark_reached.notify_one();
        }
    }

    pub(super) async fn wait_for_watermark(&self, watermark: u64) {
        self.awaited_watermark.store(watermark, SeqCst);
        while self.min_watermark() < watermark {
            self.watermark_reached.notified().await;
        }
    }

    pub(super) fn min_watermark(&self) -> u64 {
        self.high_watermarks
            .iter()
            .map(|watermark| watermark.load(SeqCst))
            .min()
            .unwrap_or(u64::MAX)
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[test]
    fn wait_ends_when_slowest_subscription_reaches_watermark() {
        let progress = ConsumerProgress::new(2);
        let mut wait = std::pin::pin!(progress.wait_for_watermark(10));
        for (subscription_index, watermark, is_complete) in
            [(0, 50, false), (1, 9, false), (1, 10, true)]
        {
            progress.advance_watermark(subscription_index, watermark);
            assert_eq!(wait.as_mut().now_or_never().is_some(), is_complete);
        }
    }
}
