//! The records of one phase, thinned so that a timed phase stays within bounded memory.

use crate::record::RequestRecord;

/// What a request weighs beside its chunks, counted in chunks.
const REQUEST_WEIGHT: usize = 20;

/// Every `stride`-th request and each failure. The stride doubles whenever they get too heavy.
pub struct RecordSampler {
    records: Vec<RequestRecord>,
    stride: u32,
    weight: usize,
    most_weight: usize,
}

impl RecordSampler {
    pub fn new(most_weight: usize) -> Self {
        Self { records: Vec::new(), stride: 1, weight: 0, most_weight }
    }

    pub fn push(&mut self, record: RequestRecord) {
        if !is_kept(&record, self.stride) {
            return;
        }
        self.weight += weight(&record);
        self.records.push(record);
        if self.weight > self.most_weight {
            self.stride = self.stride.saturating_mul(2);
            self.records.retain(|record| is_kept(record, self.stride));
            self.weight = self.records.iter().map(weight).sum();
        }
    }

    /// In the order sent.
    pub fn into_records(mut self) -> Vec<RequestRecord> {
        for record in self.records.iter_mut().filter(|record| record.failure().is_none()) {
            record.stands_for = (self.stride > 1).then_some(self.stride);
        }
        self.records.sort_by_key(|record| record.index);
        self.records
    }
}

fn is_kept(record: &RequestRecord, stride: u32) -> bool {
    record.index.is_multiple_of(stride) || record.failure().is_some()
}

fn weight(record: &RequestRecord) -> usize {
    REQUEST_WEIGHT + record.response.audio_chunks.len() + record.response.text_chunks.len()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::{Ending, Response};

    #[test]
    fn a_thinned_phase_keeps_its_failures_and_its_throughput() {
        let mut kept = RecordSampler::new(200 * REQUEST_WEIGHT);
        // A hundred requests a second, for a hundred seconds.
        for index in 0..10_000 {
            let failed = Ending::Failed { reason: "x".into() };
            let ending = if index == 4321 { failed } else { Ending::Completed };
            let response = Response { ending, end_ms: 10.0, ..Default::default() };
            let sent_ms = f64::from(index) * 10.0;
            kept.push(RequestRecord { index, sent_ms, response, ..Default::default() });
        }
        let records = kept.into_records();
        assert_eq!(records.len(), 10_000_usize.div_ceil(64) + 1);
        assert!(records.iter().any(|record| record.index == 4321));
        let throughput = crate::metrics::values(&records, &[])["request_throughput"];
        assert!((throughput - 100.0).abs() < 1.0, "{throughput}");
    }
}
