//! AMD's GPUs, through the JSON of `amd-smi` in ROCm 6 and 7.

use std::collections::BTreeMap;

use anyhow::Result;
use serde_json::Value;

use super::tool::{self, Spelling, integer, known};
use super::vendor::{Gpu, Inventory, Variables, Vendor, Vitals, numbered};

pub static AMD: Vendor = Vendor {
    platform: "rocm",
    tool: TOOL,
    // vLLM refuses two that differ.
    variables: &["HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"],
    outer_variable: Some("ROCR_VISIBLE_DEVICES"),
    ignores_empty_list: false,
    can_reorder: true,
    // An idle Instinct shows about 300.
    idle_mb: 1024.0,
    is_conclusive: false,
    inventory,
    used_mb,
    vitals,
};

const TOOL: &str = "amd-smi";
const NO_DEVICE: [&str; 3] =
    ["Unable to detect any GPU", "driver not initialized", "Drivers not loaded"];

/// An answer, by the tool's number for each GPU.
type Rows = BTreeMap<u32, Value>;

fn inventory(_: Variables) -> Result<Inventory> {
    let question = ["static", "--asic", "--driver", "--json"];
    let Some(facts) = tool::listing(TOOL, &question, &NO_DEVICE)? else {
        return Ok(Inventory::default());
    };
    let places = tool::ask(TOOL, &["list", "--json"]).unwrap_or_default();
    parse_inventory(&facts, &places).ok_or_else(|| tool::unreadable(TOOL, &facts))
}

/// A partition's is unknown, since the tool may give that of its whole card.
fn used_mb(gpus: &[Gpu]) -> Result<Vec<Option<f64>>> {
    let rows = metrics(&["--mem-usage"])?;
    let used = |gpu: &Gpu| used_of(rows.get(&gpu.card).filter(|_| gpu.slice.is_none())?);
    Ok(gpus.iter().map(used).collect())
}

fn vitals(gpus: &[Gpu]) -> Result<Vec<Vitals>> {
    static SPELLING: Spelling = Spelling::unknown();
    let reasons: [&[&str]; 3] = [&["--violation"], &["--throttle"], &[]];
    let rows =
        SPELLING.first_of(&reasons, |flag| metrics(&[&["--clock", "--power"], *flag].concat()))?;
    Ok(gpus.iter().filter_map(|gpu| rows.get(&gpu.card)).map(vitals_of).collect())
}

fn metrics(flags: &[&str]) -> Result<Rows> {
    let text = tool::ask(TOOL, &[&["metric"], flags, &["--json"]].concat())?;
    parse_rows(&text).ok_or_else(|| tool::unreadable(TOOL, &text))
}

/// ROCm 7 puts the list under `gpu_data`.
fn parse_rows(text: &str) -> Option<Rows> {
    let document = tool::json(text)?;
    let list = document.get("gpu_data").unwrap_or(&document);
    let rows = list.as_array().map_or(std::slice::from_ref(list), Vec::as_slice);
    rows.iter().map(|row| Some((integer(&row["gpu"])?, row.clone()))).collect()
}

fn parse_inventory(facts: &str, places: &str) -> Option<Inventory> {
    let (facts, places) = (parse_rows(facts)?, parse_rows(places).unwrap_or_default());
    let mut gpus: Vec<Gpu> = facts
        .iter()
        .map(|(card, row)| gpu_of(*card, &row["asic"], &places))
        .collect::<Option<_>>()?;
    // The tool counts in PCI order, and HIP in that of the kernel's nodes.
    let node = |gpu: &Gpu| integer(&places.get(&gpu.card)?["node_id"]);
    if gpus.iter().all(|gpu| node(gpu).is_some()) {
        gpus.sort_by_key(node);
    }
    let version = |row: &Value| {
        ["version", "driver_version"]
            .iter()
            .find_map(|key| known(&row["driver"][key]))
            .map(Into::into)
    };
    let driver = facts.values().find_map(version);
    Some(Inventory { gpus: numbered(gpus), driver, ..Inventory::default() })
}

fn gpu_of(card: u32, asic: &Value, places: &Rows) -> Option<Gpu> {
    let place = places.get(&card).unwrap_or(&Value::Null);
    let address = known(&place["bdf"]).map_or(card.to_string(), str::to_owned);
    // A list names a GPU by `GPU-` and its serial number, which this starts with.
    let serial = known(&asic["asic_serial"]).unwrap_or("amd").to_lowercase();
    let partition = integer(&place["partition_id"]).unwrap_or(0);
    let uuid = format!("GPU-{}-{address}-{partition}", serial.trim_start_matches("0x"));
    let slice = is_partition(place, places).then(|| {
        integer(&asic["num_compute_units"]).map_or("part".to_owned(), |units| format!("{units}cu"))
    });
    Some(Gpu { slice, ..Gpu::new(&AMD, card, uuid, model(asic)?) })
}

/// The partitions of a card have addresses that differ only after the point.
fn is_partition(place: &Value, places: &Rows) -> bool {
    fn slot(place: &Value) -> Option<&str> {
        known(&place["bdf"])?.split('.').next()
    }
    let mut of_card = places.values().filter(|other| slot(other) == slot(place));
    of_card.any(|other| integer(&other["partition_id"]).is_some_and(|id| id > 0))
}

/// One card is `AMD Instinct MI300X` or `Aqua Vanjaram [Instinct MI300X]`, by the system's list of
/// names. One that is not in that list has only its device id to tell it from other models.
fn model(asic: &Value) -> Option<String> {
    let Some(name) = known(&asic["market_name"]).filter(|name| !name.ends_with("Graphics")) else {
        return Some(format!("AMD {}", known(&asic["device_id"])?));
    };
    let name = name.split_once('[').map_or(name, |(_, inner)| inner.trim_end_matches(']'));
    let words = name.split_whitespace().filter(|word| !["AMD", "Instinct"].contains(word));
    Some(Vec::from_iter(words).join(" ")).filter(|model| !model.is_empty())
}

fn used_of(row: &Value) -> Option<f64> {
    figure(&row["mem_usage"]["used_vram"], "MB")
}

fn vitals_of(row: &Value) -> Vitals {
    let state = |value: &Value, [yes, no]: [&str; 2]| {
        value.as_str().filter(|text| [yes, no].contains(text)).map(|text| text == yes)
    };
    let violates = |limit: &str| {
        state(&row["throttle"][format!("{limit}_violation_status")], ["ACTIVE", "NOT ACTIVE"])
    };
    let heat = ["socket_thermal", "vr_thermal", "hbm_thermal", "prochot"];
    Vitals {
        clock_mhz: figure(&row["clock"]["gfx_0"]["clk"], "MHz"),
        power_w: figure(&row["power"]["socket_power"], "W"),
        is_power_capped: violates("ppt"),
        is_too_hot: heat.into_iter().filter_map(violates).max(),
        is_slowed: state(&row["power"]["throttle_status"], ["THROTTLED", "UNTHROTTLED"]),
    }
}

/// A value with its unit, a bare number, or `N/A`.
fn figure(value: &Value, unit: &str) -> Option<f64> {
    let is_in_unit = value.get("unit").is_none_or(|given| given == unit);
    tool::figure(&value.get("value").unwrap_or(value).to_string()).filter(|_| is_in_unit)
}

#[cfg(any(test, fuzzing))]
pub fn read_any(text: &str) -> (Vec<Gpu>, Vec<Option<f64>>) {
    let figures = |row: Value| [used_of(&row), vitals_of(&row).clock_mhz, vitals_of(&row).power_w];
    let figures = parse_rows(text).unwrap_or_default().into_values().flat_map(figures);
    (parse_inventory(text, text).unwrap_or_default().gpus, figures.collect())
}
