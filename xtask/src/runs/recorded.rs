//! What upstream's results record of their settings, for which a manifest has no place.

use std::collections::BTreeMap;

use super::find::Found;
use crate::upstream::Settings;

impl Found {
    /// By cell. Namesakes that their settings tell apart get other ids, and are not found here.
    pub fn recorded_settings(&self) -> BTreeMap<String, Settings> {
        let results = self.batches.iter().flat_map(|batch| &batch.results);
        let answered = results.filter(|found| found.reading.completed > 0);
        answered.map(|found| (found.reading.key.id(), found.settings.clone())).collect()
    }
}
