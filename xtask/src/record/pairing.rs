//! One cell, measured on two live servers in alternating blocks: what the blocks showed.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Purpose;
use crate::stats::Estimate;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Pairing {
    pub cell: String,
    /// The candidate's server start.
    pub start: u32,
    pub blocks: u32,
    /// How many more were set aside, since other work on the machine disturbed them.
    pub disturbed: u32,
    /// Which build had them, if the two did not share their devices.
    pub on_second_devices: Option<Purpose>,
    /// By metric.
    pub differences: BTreeMap<String, Difference>,
}

/// The logarithm of the candidate's value over the base's.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Difference {
    pub change: f64,
    /// The standard error that the blocks show, and its degrees of freedom.
    pub error: f64,
    pub freedom: f64,
}

impl From<Estimate> for Difference {
    fn from(Estimate { change, error, freedom }: Estimate) -> Self {
        Self { change, error, freedom }
    }
}
