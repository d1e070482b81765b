//! Intel's GPUs, through `xpu-smi` 1 and 2.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde_json::Value;

use super::tool::{self, Spelling, figure, integer, known};
use super::vendor::{Gpu, Inventory, Variables, Vendor, Vitals, numbered};

pub static INTEL: Vendor = Vendor {
    platform: "xpu",
    tool: TOOL,
    variables: &["ZE_AFFINITY_MASK"],
    outer_variable: None,
    ignores_empty_list: true,
    can_reorder: false,
    idle_mb: 1024.0,
    is_conclusive: false,
    inventory,
    used_mb,
    vitals,
};

const TOOL: &str = "xpu-smi";
const NO_DEVICE: [&str; 2] = ["No device discovered", "Level Zero Initialization Error"];
/// The tool's numbers for its metrics.
const MEMORY: &str = "18";
const POWER_CLOCK_AND_THROTTLE: &str = "1,2,35";
const MAX_TILES: u32 = 8;

/// By card and tile.
type Readings = BTreeMap<(u32, Option<u32>), Reading>;

struct Reading {
    used_mb: Option<f64>,
    vitals: Vitals,
}

fn inventory(variables: Variables) -> Result<Inventory> {
    let Some(text) = tool::listing(TOOL, &["discovery", "-j"], &NO_DEVICE)? else {
        return Ok(Inventory::default());
    };
    let cards = parse_cards(&text).ok_or_else(|| tool::unreadable(TOOL, &text))?;
    let is_composite =
        variables.get("ZE_FLAT_DEVICE_HIERARCHY").is_some_and(|it| it == "COMPOSITE");
    // Asking is slow, and cards of one model are alike.
    let mut details = BTreeMap::new();
    let mut gpus = Vec::new();
    for card in cards {
        let details = details.entry(card.name.clone()).or_insert_with(|| details_of(&card));
        let count = integer(&details["number_of_tiles"]).filter(|_| !is_composite);
        gpus.extend(tiles(card, count.unwrap_or(1)));
    }
    let driver = details.values().find_map(|it| known(&it["driver_version"])).map(str::to_owned);
    Ok(Inventory { gpus: numbered(gpus), driver, ..Inventory::default() })
}

fn details_of(card: &Gpu) -> Value {
    let text = tool::ask(TOOL, &["discovery", "-d", &card.card.to_string(), "-j"]);
    text.ok().and_then(|text| tool::json(&text)).unwrap_or_default()
}

/// Level Zero shows each tile as a device, unless it is told otherwise.
fn tiles(card: Gpu, count: u32) -> Vec<Gpu> {
    let tile = |part| Gpu {
        part: Some(part),
        uuid: format!("{}-{part}", card.uuid),
        slice: Some("tile".to_owned()),
        ..card.clone()
    };
    if count > 1 { (0..count.min(MAX_TILES)).map(tile).collect() } else { vec![card] }
}

fn used_mb(gpus: &[Gpu]) -> Result<Vec<Option<f64>>> {
    let readings = dump(gpus, MEMORY)?;
    Ok(gpus.iter().map(|gpu| readings.get(&(gpu.card, gpu.part))?.used_mb).collect())
}

fn vitals(gpus: &[Gpu]) -> Result<Vec<Vitals>> {
    let readings = dump(gpus, POWER_CLOCK_AND_THROTTLE)?;
    Ok(gpus.iter().filter_map(|gpu| Some(readings.get(&(gpu.card, gpu.part))?.vitals)).collect())
}

fn dump(gpus: &[Gpu], metrics: &str) -> Result<Readings> {
    static SPELLING: Spelling = Spelling::unknown();
    let list = |of: fn(&Gpu) -> Option<u32>| {
        let numbers = BTreeSet::from_iter(gpus.iter().filter_map(of));
        Vec::from_iter(numbers.iter().map(u32::to_string)).join(",")
    };
    let (cards, tiles) = (list(|gpu| Some(gpu.card)), list(|gpu| gpu.part));
    let tiles = if tiles.is_empty() { &[][..] } else { &["-t", &tiles] };
    let spellings: [&[&str]; 3] = [
        &["-m", metrics, "-n", "1"],
        &["--metrics", metrics, "--number", "1", "--format", "csv"],
        &["--metrics", metrics, "--number", "1"],
    ];
    SPELLING.first_of(&spellings, |flags| {
        let text = tool::ask(TOOL, &[&["dump", "-d", &cards], tiles, flags].concat())?;
        parse_dump(&text).ok_or_else(|| tool::unreadable(TOOL, &text))
    })
}

fn parse_cards(text: &str) -> Option<Vec<Gpu>> {
    let card = |device: &Value| {
        let card = integer(&device["device_id"])?;
        let address = known(&device["pci_bdf_address"]).map_or(card.to_string(), str::to_owned);
        let name = known(&device["device_name"])?.to_owned();
        Some(Gpu::new(&INTEL, card, format!("intel-{address}"), name))
    };
    match tool::json(text)?.get("device_list")? {
        Value::Null => Some(Vec::new()),
        list => list.as_array()?.iter().map(card).collect(),
    }
}

/// A column is known by its unit, since versions word the headings differently.
fn parse_dump(text: &str) -> Option<Readings> {
    let text = text.to_lowercase();
    let mut rows = text.lines().map(|line| Vec::from_iter(line.split(',').map(str::trim)));
    let headings = rows.find(|row| row.contains(&"deviceid"))?;
    let reading = |row: Vec<&str>| {
        let cell = |sign| row.get(headings.iter().position(|it| it.contains(sign))?).copied();
        let number = |sign| figure(cell(sign)?);
        let place =
            (cell("deviceid")?.parse().ok()?, cell("tileid").and_then(|it| it.parse().ok()));
        let reasons = cell("throttle").map(throttling).unwrap_or_default();
        let vitals = Vitals { clock_mhz: number("(mhz)"), power_w: number("(w)"), ..reasons };
        Some((place, Reading { used_mb: number("(mib)"), vitals }))
    };
    Some(rows.filter_map(reading).collect()).filter(|all: &Readings| !all.is_empty())
}

/// From words such as `average power excursion | thermal excursion`.
fn throttling(reasons: &str) -> Vitals {
    let has = |words: &[&str]| words.iter().any(|word| reasons.contains(word));
    let (is_capped, is_hot) = (has(&["power", "current"]), has(&["thermal"]));
    let is_known = is_capped || is_hot || has(&["not throttled", "frequency"]);
    Vitals {
        is_power_capped: is_known.then_some(is_capped),
        is_too_hot: is_known.then_some(is_hot),
        ..Vitals::default()
    }
}

#[cfg(any(test, fuzzing))]
pub fn read_any(text: &str) -> (Vec<Gpu>, Vec<Option<f64>>) {
    let readings = parse_dump(text).unwrap_or_default().into_values();
    let figures = readings.flat_map(|it| [it.used_mb, it.vitals.clock_mhz, it.vitals.power_w]);
    (parse_cards(text).unwrap_or_default(), figures.collect())
}
