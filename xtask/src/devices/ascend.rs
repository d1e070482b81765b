//! Huawei's Ascend NPUs, through the tables of `npu-smi`. Each chip of a card is a device.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::tool::{self, figure};
use super::vendor::{Gpu, Inventory, Variables, Vendor, Vitals, numbered};

pub static ASCEND: Vendor = Vendor {
    platform: "npu",
    tool: TOOL,
    variables: &["ASCEND_RT_VISIBLE_DEVICES"],
    outer_variable: None,
    ignores_empty_list: false,
    // A list that does not ascend leaves no device.
    can_reorder: false,
    // The driver of an idle 910 holds up to about 3,500.
    idle_mb: 5120.0,
    is_conclusive: false,
    inventory,
    used_mb,
    vitals,
};

const TOOL: &str = "npu-smi";
const NO_DEVICE: [&str; 1] = ["dcmi module initialize failed"];

struct Chip {
    gpu: Gpu,
    used_mb: Option<f64>,
}

fn inventory(_: Variables) -> Result<Inventory> {
    let Some(table) = tool::listing(TOOL, &["info"], &NO_DEVICE)? else {
        return Ok(Inventory::default());
    };
    // In a container the tool keeps the host's numbers, while a server counts from 0.
    let gpus = numbered(chips(&table)?.into_iter().map(|chip| chip.gpu));
    Ok(Inventory { gpus, driver: parse_version(&table), ..Inventory::default() })
}

fn used_mb(gpus: &[Gpu]) -> Result<Vec<Option<f64>>> {
    let chips = chips(&tool::ask(TOOL, &["info"])?)?;
    let used = |gpu: &Gpu| chips.iter().find(|chip| chip.gpu.uuid == gpu.uuid)?.used_mb;
    Ok(gpus.iter().map(used).collect())
}

/// The tool gives no reason for a low clock.
fn vitals(gpus: &[Gpu]) -> Result<Vec<Vitals>> {
    let mut all = Vec::new();
    for card in BTreeSet::from_iter(gpus.iter().map(|gpu| gpu.card)) {
        let text = tool::ask(TOOL, &["info", "-t", "common", "-i", &card.to_string()])?;
        let by_chip = parse_vitals(&text);
        let ours = gpus.iter().filter(|gpu| gpu.card == card);
        all.extend(ours.filter_map(|gpu| by_chip.get(&gpu.part?)));
    }
    Ok(all)
}

fn chips(table: &str) -> Result<Vec<Chip>> {
    parse_chips(table).ok_or_else(|| tool::unreadable(TOOL, table))
}

/// Two rows of headings, two for each chip, and then the table of processes.
fn parse_chips(table: &str) -> Option<Vec<Chip>> {
    let lines = table.lines().filter_map(|line| line.trim().strip_prefix('|'));
    let mut rows = lines.take_while(|line| !line.contains("Process id"));
    rows.find(|row| row.contains("Bus-Id") && row.contains("Usage(MB)"))?;
    let rows = Vec::from_iter(rows);
    rows.chunks(2).map(|pair| parse_chip(pair[0], pair.get(1)?)).collect()
}

fn parse_chip(upper: &str, lower: &str) -> Option<Chip> {
    let (card, name) = upper.split('|').next()?.trim().split_once(' ')?;
    let [chip, bus, usage, ..] = Vec::from_iter(lower.split('|').map(str::trim))[..] else {
        return None;
    };
    let (card, chip) = (card.parse().ok()?, chip.split(' ').next()?.parse().ok()?);
    let name = format!("Ascend {}", name.trim().trim_start_matches("Ascend"));
    let gpu = Gpu::new(&ASCEND, card, format!("ascend-{bus}-{card}-{chip}"), name);
    // The last pair is HBM where there is any. A chip on no bus shares the host's memory.
    let used = usage.rsplit_once('/').and_then(|(rest, _)| figure(rest.split_whitespace().last()?));
    Some(Chip { gpu: Gpu { part: Some(chip), ..gpu }, used_mb: used.filter(|_| bus != "NA") })
}

fn parse_version(table: &str) -> Option<String> {
    let version = table.split_once("Version:")?.1.split_whitespace().next()?;
    version.starts_with(|first: char| first.is_ascii_digit()).then(|| version.to_owned())
}

/// By chip. The card's controller comes last, under a name and no number.
fn parse_vitals(text: &str) -> BTreeMap<u32, Vitals> {
    let mut by_chip = BTreeMap::<u32, Vitals>::new();
    let mut chip = None;
    for (label, value) in text.lines().filter_map(|line| line.split_once(':')) {
        match (label.trim(), value.trim(), chip) {
            ("Chip ID", number, _) => chip = number.parse().ok(),
            ("Chip Name", "mcu", _) => chip = None,
            ("Aicore curFreq(MHZ)", clock, Some(chip)) => {
                by_chip.entry(chip).or_default().clock_mhz = figure(clock);
            }
            ("NPU Real-time Power(W)", power, Some(chip)) => {
                by_chip.entry(chip).or_default().power_w = figure(power);
            }
            _ => {}
        }
    }
    by_chip
}

#[cfg(any(test, fuzzing))]
pub fn read_any(text: &str) -> (Vec<Gpu>, Vec<Option<f64>>) {
    parse_version(text);
    let chips = parse_chips(text).unwrap_or_default().into_iter();
    let (gpus, mut figures): (Vec<_>, Vec<_>) = chips.map(|chip| (chip.gpu, chip.used_mb)).unzip();
    figures.extend(parse_vitals(text).values().flat_map(|it| [it.clock_mhz, it.power_w]));
    (gpus, figures)
}
