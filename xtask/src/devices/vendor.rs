//! What the gate must know of a make of accelerator, and what it learns of each device.

use std::collections::BTreeMap;
use std::fmt;

use anyhow::{Error, Result};

use super::tool::Unreadable;

#[derive(Debug)]
pub struct Vendor {
    /// As a suite's `platform`.
    pub platform: &'static str,
    pub tool: &'static str,
    /// They list the visible devices. The first that is set is read, and all are written alike.
    pub variables: &'static [&'static str],
    /// It narrows the devices before `variables` number them.
    pub outer_variable: Option<&'static str>,
    /// Whether an empty list is as good as none. Otherwise it hides every device.
    pub ignores_empty_list: bool,
    /// Whether a list can put the devices in another order.
    pub can_reorder: bool,
    /// A device with more than this in use is busy.
    pub idle_mb: f64,
    /// Whether a failing tool or an unknown device surely means that no run can succeed.
    pub is_conclusive: bool,
    pub inventory: fn(Variables) -> Result<Inventory>,
    pub used_mb: fn(&[Gpu]) -> Result<Vec<Option<f64>>>,
    pub vitals: fn(&[Gpu]) -> Result<Vec<Vitals>>,
}

/// Empty where the tool is not installed, or has no device.
#[derive(Default)]
pub struct Inventory {
    /// In the order in which a server numbers them.
    pub gpus: Vec<Gpu>,
    /// Parts that a list can name in place of their card.
    pub slices: Vec<Gpu>,
    pub driver: Option<String>,
    pub cuda: Option<String>,
}

/// One device to a server: a card, or a part of one.
#[derive(Clone, Debug)]
pub struct Gpu {
    pub vendor: &'static Vendor,
    /// Its number in a list of visible devices.
    pub index: u32,
    /// Its card's number in the vendor's tool.
    pub card: u32,
    /// The chip or tile of that card, where the tool tells them apart.
    pub part: Option<u32>,
    /// Unique on the machine.
    pub uuid: String,
    pub name: String,
    /// How much of a card it is, such as `mig 3g.40gb`.
    pub slice: Option<String>,
}

/// A GPU's clock and power, and why it is held back. What it does not report is absent.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Vitals {
    pub clock_mhz: Option<f64>,
    pub power_w: Option<f64>,
    pub is_power_capped: Option<bool>,
    pub is_too_hot: Option<bool>,
    pub is_slowed: Option<bool>,
}

/// A server's environment: these, over the gate's own.
#[derive(Clone, Copy)]
pub struct Variables<'a>(pub &'a BTreeMap<String, String>);

/// A list of visible devices.
pub struct List {
    pub variable: &'static str,
    pub entries: String,
}

impl Vendor {
    pub fn list(&self, variables: Variables) -> Option<List> {
        let list = self.variables.iter().find_map(|name| variables.list(name))?;
        (!self.ignores_empty_list || !list.entries.trim().is_empty()).then_some(list)
    }

    pub fn outer_list(&self, variables: Variables) -> Option<List> {
        variables.list(self.outer_variable?)
    }

    /// The settings that make `entries` the visible devices.
    pub fn showing(&self, entries: &str) -> Vec<(String, String)> {
        self.variables.iter().map(|name| ((*name).to_owned(), entries.to_owned())).collect()
    }

    /// Whether it stops a run, which otherwise goes on without the GPUs' checks.
    pub fn is_fatal(&self, error: &Error) -> bool {
        self.is_conclusive && !error.is::<Unreadable>()
    }
}

impl Gpu {
    /// A whole card.
    pub fn new(vendor: &'static Vendor, card: u32, uuid: String, name: String) -> Self {
        Self { vendor, index: card, card, part: None, uuid, name, slice: None }
    }

    /// How a list of visible devices names it. A MIG slice has no number of its own.
    pub fn entry(&self) -> String {
        if self.uuid.starts_with("MIG-") { self.uuid.clone() } else { self.index.to_string() }
    }
}

impl fmt::Display for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "GPU {} ({})", self.index, self.name)
    }
}

impl Variables<'_> {
    pub fn get(self, name: &str) -> Option<String> {
        self.0.get(name).cloned().or_else(|| std::env::var(name).ok())
    }

    fn list(self, variable: &'static str) -> Option<List> {
        Some(List { variable, entries: self.get(variable)? })
    }
}

impl fmt::Display for List {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}={}", self.variable, self.entries)
    }
}

/// Gives them the indices of this order.
pub fn numbered(gpus: impl IntoIterator<Item = Gpu>) -> Vec<Gpu> {
    (0..).zip(gpus).map(|(index, gpu)| Gpu { index, ..gpu }).collect()
}
