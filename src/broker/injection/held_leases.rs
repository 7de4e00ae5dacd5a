//! The `hold-until-modack` permitted behavior: a streamed message stays leased for 10 minutes
//! unless the client modifies its deadline or the stream ends.

use std::time::Duration;

use crate::broker::{
    backlog::{ConsumerId, LeaseLimits},
    defect::Defect::HoldUntilModack,
    defect_state::HeldLease,
    lease::{AckId, Lease},
    subscription::Subscription,
    time::Time,
};

const HOLD_DURATION: Duration = Duration::from_mins(10);

impl Subscription {
    /// Extends the `leases` that were just granted to a stream to `HOLD_DURATION`.
    pub(super) fn hold_leases(&mut self, leases: &[Lease], limits: LeaseLimits, now: Time) {
        let stream = limits.consumer_id;
        if !self.defect_state.defects.contains(HoldUntilModack)
            || !self.backlog.consumers.is_stream(stream)
        {
            return;
        }
        let held_leases = &mut self.defect_state.held_leases;
        // Removes leases that ended by expiry, ordered redelivery or seek, to bound memory.
        while let Some(oldest) = held_leases.first_entry()
            && self.backlog.find_active_lease(oldest.get().ack_id).is_none()
        {
            oldest.remove();
        }
        for &Lease { ack_id, .. } in leases {
            self.backlog.set_lease_expiry(ack_id.slot, now + HOLD_DURATION);
            let held_lease = HeldLease { ack_id, stream, ordinary_expiry: limits.expiry };
            held_leases.insert(ack_id.lease_number, held_lease);
        }
    }

    /// Restores the ordinary expiry of a held lease, or expires it at `now` if that has passed.
    pub fn release_held_lease(&mut self, ack_id: AckId, now: Time) {
        if let Some(held_lease) = self.defect_state.remove_held_lease(ack_id)
            && let Some(slot) = self.backlog.find_active_lease(ack_id)
        {
            self.backlog.set_lease_expiry(slot, held_lease.ordinary_expiry.max(now));
        }
    }

    pub fn release_held_leases_of_stream(&mut self, stream: ConsumerId, now: Time) {
        let held_leases = self.defect_state.held_leases.values();
        let on_stream = held_leases.filter(|held_lease| held_lease.stream == stream);
        for ack_id in Vec::from_iter(on_stream.map(|held_lease| held_lease.ack_id)) {
            self.release_held_lease(ack_id, now);
        }
    }
}
