//! NVIDIA's GPUs and their MIG slices, through `nvidia-smi`.

use anyhow::{Result, bail, ensure};

use super::tool::{self, Answer, NO_LIBRARY};
use super::vendor::{Gpu, Inventory, Variables, Vendor, Vitals};
use super::visible::is_uuid;
use crate::secrets;

pub static NVIDIA: Vendor = Vendor {
    platform: "cuda",
    tool: TOOL,
    variables: &[VISIBLE],
    outer_variable: None,
    ignores_empty_list: false,
    can_reorder: true,
    // Idle cards in CI show up to about half of this.
    idle_mb: 1024.0,
    is_conclusive: true,
    inventory,
    used_mb,
    vitals,
};

const TOOL: &str = "nvidia-smi";
const VISIBLE: &str = "CUDA_VISIBLE_DEVICES";
const CSV: &str = "--format=csv,noheader,nounits";
/// No device, no driver loaded, and no management library (twice).
const NO_GPU_STATUSES: [i32; 4] = [6, 9, 12, NO_LIBRARY];
/// Newer drivers call the last `clocks_event_reasons`, and still answer to this name.
const VITALS: &str = "--query-gpu=uuid,clocks.sm,power.draw,clocks_throttle_reasons.active";
/// NVML's bits: the driver's power cap and the board's power brake; heat, by the driver and by the
/// board; and the board's slowdown for any cause.
const POWER_CAPPED: u64 = 0x4 | 0x80;
const TOO_HOT: u64 = 0x20 | 0x40;
const SLOWED: u64 = 0x8;

struct Card {
    gpu: Gpu,
    driver: Option<String>,
    used_mb: Option<f64>,
}

fn inventory(variables: Variables) -> Result<Inventory> {
    let cards = cards()?;
    let Some(driver) = cards.first().map(|card| card.driver.clone()) else {
        return Ok(Inventory::default());
    };
    let gpus: Vec<Gpu> = cards.into_iter().map(|card| card.gpu).collect();
    let [list, order] = [VISIBLE, "CUDA_DEVICE_ORDER"].map(|name| variables.get(name));
    check_order(&gpus, list.as_deref(), order.as_deref())?;
    Ok(Inventory { slices: mig_slices(&gpus), gpus, driver, cuda: cuda_version() })
}

/// A slice's is unknown: only its whole card's is reported.
fn used_mb(gpus: &[Gpu]) -> Result<Vec<Option<f64>>> {
    let cards = cards()?;
    let used = |gpu: &Gpu| cards.iter().find(|card| card.gpu.uuid == gpu.uuid)?.used_mb;
    Ok(gpus.iter().map(used).collect())
}

fn vitals(gpus: &[Gpu]) -> Result<Vec<Vitals>> {
    let table = run(&[VITALS, CSV])?.unwrap_or_default();
    let is_ours = |(uuid, _): &(&str, Vitals)| gpus.iter().any(|gpu| gpu.uuid == *uuid);
    Ok(table.lines().filter_map(parse_vitals).filter(is_ours).map(|(_, vitals)| vitals).collect())
}

/// Every card of the machine, in PCI order.
fn cards() -> Result<Vec<Card>> {
    let query = "--query-gpu=index,uuid,name,driver_version,memory.used";
    parse_cards(&run(&[query, CSV])?.unwrap_or_default())
}

/// Servers are started in PCI order unless told otherwise, and equal cards are in it anyway.
fn check_order(cards: &[Gpu], list: Option<&str>, order: Option<&str>) -> Result<()> {
    let is_mixed = cards.iter().any(|card| card.name != cards[0].name);
    ensure!(
        !is_mixed || list.is_some_and(is_uuid) || order.is_none_or(|order| order == "PCI_BUS_ID"),
        "CUDA_DEVICE_ORDER makes CUDA number this machine's unequal GPUs differently from \
         nvidia-smi; set it to PCI_BUS_ID, or list UUIDs in CUDA_VISIBLE_DEVICES"
    );
    Ok(())
}

fn mig_slices(cards: &[Gpu]) -> Vec<Gpu> {
    parse_slices(&run(&["-L"]).ok().flatten().unwrap_or_default(), cards)
}

/// The newest CUDA version that the driver supports.
fn cuda_version() -> Option<String> {
    parse_cuda_version(&run(&[]).ok()??)
}

fn parse_cuda_version(summary: &str) -> Option<String> {
    // The label changed with driver 610.
    let labels = ["CUDA UMD Version:", "CUDA Version:"];
    let (_, rest) = labels.into_iter().find_map(|label| summary.split_once(label))?;
    let version = rest.split_whitespace().next()?;
    version.starts_with(|first: char| first.is_ascii_digit()).then(|| version.to_owned())
}

fn parse_cards(table: &str) -> Result<Vec<Card>> {
    let is_sick = ["GPU is lost", "requires reset", "Unable to determine the device handle"];
    ensure!(!is_sick.iter().any(|sign| table.contains(sign)), lost_gpu(table));
    // Warnings, such as one about a corrupted infoROM, come between the rows.
    let rows = table.lines().filter(|row| row.starts_with(|first: char| first.is_ascii_digit()));
    let parse = |row| parse_card(row).ok_or_else(|| tool::unreadable(TOOL, row));
    rows.map(parse).collect()
}

fn parse_card(row: &str) -> Option<Card> {
    let cells: Vec<&str> = row.split(',').map(str::trim).collect();
    let [index, uuid, name, driver, used] = cells[..] else { return None };
    let known = |cell: &str| (!cell.starts_with('[')).then(|| cell.to_owned());
    let name = known(name).unwrap_or_else(|| "unknown GPU".to_owned());
    let gpu = Gpu::new(&NVIDIA, index.parse().ok()?, uuid.to_owned(), name);
    Some(Card { gpu, driver: known(driver), used_mb: used.parse::<u32>().ok().map(f64::from) })
}

fn parse_slices(listing: &str, cards: &[Gpu]) -> Vec<Gpu> {
    let mut card = None;
    let mut slices = Vec::new();
    for line in listing.lines() {
        match (&line.split_whitespace().collect::<Vec<_>>()[..], card) {
            (["GPU", index, ..], _) => {
                card = cards.iter().find(|card| *index == format!("{}:", card.index));
            }
            (["MIG", profile, .., uuid], Some(card)) => slices.push(Gpu {
                uuid: uuid.trim_end_matches(')').to_owned(),
                slice: Some(format!("mig {profile}")),
                ..card.clone()
            }),
            _ => {}
        }
    }
    slices
}

fn parse_vitals(row: &str) -> Option<(&str, Vitals)> {
    let [uuid, clock, power, reasons] = Vec::from_iter(row.split(',').map(str::trim))[..] else {
        return None;
    };
    let reasons =
        reasons.strip_prefix("0x").and_then(|digits| u64::from_str_radix(digits, 16).ok());
    let [is_power_capped, is_too_hot, is_slowed] =
        [POWER_CAPPED, TOO_HOT, SLOWED].map(|bits| reasons.map(|all| all & bits != 0));
    Some((
        uuid,
        Vitals {
            clock_mhz: tool::figure(clock),
            power_w: tool::figure(power),
            is_power_capped,
            is_too_hot,
            is_slowed,
        },
    ))
}

fn lost_gpu(output: &str) -> String {
    let words = secrets::excerpt(output, 500);
    format!("nvidia-smi reports a lost GPU or a broken driver; this machine needs repair:\n{words}")
}

/// The tool's output, or nothing on a machine without NVIDIA GPUs.
fn run(arguments: &[&str]) -> Result<Option<String>> {
    let Some(Answer { status, text }) = tool::run(TOOL, arguments)? else { return Ok(None) };
    match status.code() {
        // 14 is a warning about the infoROM, after a whole answer.
        Some(0 | 14) => Ok(Some(text)),
        Some(code) if NO_GPU_STATUSES.contains(&code) && !text.contains("device handle") => {
            Ok(None)
        }
        _ => bail!("{}\n({status})", lost_gpu(&text)),
    }
}

#[cfg(any(test, fuzzing))]
pub fn read_any(text: &str) -> (Vec<Gpu>, Vec<Option<f64>>) {
    parse_cuda_version(text);
    let cards = parse_cards(text).unwrap_or_default().into_iter();
    let (mut gpus, mut figures): (Vec<_>, Vec<_>) = cards.map(|it| (it.gpu, it.used_mb)).unzip();
    gpus.extend(parse_slices(text, &gpus));
    let vitals = text.lines().filter_map(parse_vitals);
    figures.extend(vitals.flat_map(|(_, it)| [it.clock_mhz, it.power_w]));
    (gpus, figures)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bracketed_value_is_unknown() {
        let table = "0, GPU-a, NVIDIA H200, 590.48.01, 0\nWARNING: infoROM is corrupted\n\
                     1, GPU-b, NVIDIA H200, [N/A], [Insufficient Permissions]\n";
        let cards = parse_cards(table).unwrap();
        let values: Vec<_> = cards.iter().map(|it| (it.driver.as_deref(), it.used_mb)).collect();
        assert_eq!(values, [(Some("590.48.01"), Some(0.0)), (None, None)]);
    }

    #[test]
    fn the_cuda_version_is_read_under_either_label() {
        for (banner, version) in [
            ("| Driver Version: 580.95.05    CUDA Version: 13.0 |", Some("13.0")),
            ("| KMD Version: 610.43.02     CUDA UMD Version: 13.3     |", Some("13.3")),
            ("| Driver Version: 580.95.05    CUDA Version: N/A |", None),
        ] {
            assert_eq!(parse_cuda_version(banner).as_deref(), version, "{banner}");
        }
    }

    #[test]
    fn a_lost_gpu_or_a_short_row_is_an_error() {
        assert!(parse_cards("0, GPU-a, NVIDIA H200, 590.48.01, [GPU is lost]").is_err());
        assert!(parse_cards("0, GPU-a").is_err());
    }

    #[test]
    fn unequal_cards_must_be_in_pci_order() {
        let cards =
            ["H100", "H100", "L40S"].map(|name| Gpu::new(&NVIDIA, 0, String::new(), name.into()));
        assert!(check_order(&cards, Some("0"), Some("FASTEST_FIRST")).is_err());
        assert!(check_order(&cards, Some("GPU-0a"), Some("FASTEST_FIRST")).is_ok());
        assert!(check_order(&cards[..2], None, Some("FASTEST_FIRST")).is_ok());
    }

    #[test]
    fn reasons_are_bits_and_a_bracketed_value_is_unknown() {
        let (_, hot) = parse_vitals("GPU-a, 1410, 612.5, 0x0000000000000021").unwrap();
        assert_eq!((hot.clock_mhz, hot.power_w), (Some(1410.0), Some(612.5)));
        assert_eq!((hot.is_too_hot, hot.is_power_capped), (Some(true), Some(false)));
        for row in ["GPU-a, [N/A], [N/A], [Not Supported]", "GPU-a, -1, 1e308, 0x"] {
            assert_eq!(parse_vitals(row).unwrap().1, Vitals::default());
        }
    }
}
