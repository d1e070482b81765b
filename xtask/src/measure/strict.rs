//! A strict server, which refuses a field that the gate added by itself: finding that field.
//!
//! Servers word their refusals freely, so fields are found by trial. A server that accepts the
//! first request is never sent another one for this.

use anyhow::Result;
use serde_json::{Map, Value, json};

use super::LiveServer;
use crate::config::Cell;
use crate::load::SendOptions;
use crate::protocol;
use crate::record::{Phase, RequestRecord};

/// These say what a dataset is for. A server that knows them and refuses has the wrong model or
/// input, so they go only if its refusal has one of the words below.
const DEFINING: [&str; 2] = ["task_type", "mm_processor_kwargs"];
const UNKNOWN_FIELD: [&str; 5] = ["extra", "unknown", "unrecognized", "unexpected", "additional"];
const ABOUT_A_FIELD: [&str; 9] =
    ["field", "param", "valid", "support", "allow", "permit", "_", "modalities", "stream"];

/// What a cell sends in place of some of its fields; null for nothing.
#[derive(Clone, Default)]
pub struct Concession(Map<String, Value>);

impl Concession {
    /// The least that makes the server accept the cell, if it refused all of `requests`.
    pub fn find(
        live: &LiveServer,
        cell: &Cell,
        requests: &[RequestRecord],
    ) -> Result<Option<Self>> {
        let refusal = requests.first().and_then(RequestRecord::failure);
        let Some(refusal) = refusal.filter(|_| requests.iter().all(RequestRecord::was_refused))
        else {
            return Ok(None);
        };
        let mentions =
            |words: &[&str]| words.iter().any(|word| refusal.to_lowercase().contains(word));
        let is_unknown = mentions(&UNKNOWN_FIELD);
        // `bench` is told how many requests to send, so it adds one only on a hint.
        if !live.is_gated && !is_unknown && !mentions(&ABOUT_A_FIELD) {
            return Ok(None);
        }
        // A prompt of the warm-up, so that no measured one enters the server's caches.
        let (plan, _) = live.plan(&Cell { warmup: 1, ..cell.clone() }, Phase::Warmup, 0)?;
        let is_accepted = |trial: &Self| -> Result<bool> {
            let sent = live.send(&trial.apply(cell), &plan, SendOptions::default())?;
            Ok(!sent.records.iter().any(RequestRecord::was_refused))
        };
        let mut own = protocol::own_fields(live.model, &cell.workload, &plan.prompts[0]);
        own.retain(|field| is_unknown || !DEFINING.contains(&field.as_str()));
        let mut least = Self(own.iter().map(|field| (field.clone(), Value::Null)).collect());
        if own.is_empty() || !is_accepted(&least)? {
            return Ok(None);
        }
        for field in &own {
            for trial in least.ways_to_restore(field) {
                if is_accepted(&trial)? {
                    least = trial;
                    break;
                }
            }
        }
        Ok((!least.0.is_empty()).then_some(least))
    }

    pub fn apply(&self, cell: &Cell) -> Cell {
        let mut cell = cell.clone();
        cell.workload.extra_body.extend(self.0.clone());
        cell.workload.implied_fields.retain(|field| !self.0.contains_key(field));
        cell
    }

    pub fn note(&self) -> String {
        let name = |(field, sent): (&String, &Value)| match sent {
            Value::Null => format!("`{field}`"),
            _ => format!("`{field}.continuous_usage_stats`"),
        };
        let names: Vec<String> = self.0.iter().map(name).collect();
        format!(
            "The server refused {}, which the gate adds by itself and so left out.",
            names.join(" and ")
        )
    }

    /// The fullest first. Token counts are worth a second try, without vLLM's running totals.
    fn ways_to_restore(&self, field: &str) -> Vec<Self> {
        let (mut whole, mut partly) = (self.clone(), self.clone());
        whole.0.remove(field);
        partly.0[field] = json!({ "include_usage": true });
        if field == "stream_options" { vec![whole, partly] } else { vec![whole] }
    }
}
