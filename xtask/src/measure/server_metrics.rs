//! What the server says of itself, added to a measurement.

use super::Measured;
use crate::config::Cell;
use crate::metrics;
use crate::record::Activity;

impl Measured {
    pub fn with_activity(mut self, cell: &Cell, activity: &Activity) -> Self {
        let outputs = cell.workload.outputs();
        let applies =
            |name: &str| metrics::look_up(name).is_some_and(|e| e.is_produced_by(outputs));
        let values = metrics::server_values(activity).into_iter();
        let measurement = &mut self.measurement;
        measurement.values.extend(values.filter(|(name, _)| applies(name)));
        measurement.failures.extend(metrics::skipped_audio(activity).filter(|_| outputs.audio));
        let mut turns = self.requests.iter().filter_map(|it| it.response.session.as_ref());
        if !turns.any(|turn| turn.protocol.times_the_users_speech()) {
            measurement.stages = metrics::stage_names(&self.requests, activity);
        }
        self.warnings.extend(activity.was_reset.then(|| {
            let id = &cell.id;
            format!("The server's counters fell during `{id}`, so its own figures are left out.")
        }));
        self
    }
}
