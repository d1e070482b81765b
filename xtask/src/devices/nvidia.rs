//! Asking `nvidia-smi`, which may be absent, may hang, and may not know a value.

use std::io::{self, ErrorKind, Read};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use rustix::process::{Pid, Signal, kill_process_group};

use crate::interrupt::{self, POLL};
use crate::secrets;

/// Without persistence mode, the first call on a host with many GPUs takes several seconds.
const LIMIT: Duration = Duration::from_secs(20);
/// No device, no driver loaded, and no management library (twice).
const NO_GPU_STATUSES: [i32; 4] = [6, 9, 12, 127];

/// A card, or a MIG slice of one.
#[derive(Clone, Debug, PartialEq)]
pub struct Gpu {
    /// The card's number in `nvidia-smi`.
    pub index: u32,
    pub uuid: String,
    pub name: String,
    /// Such as `3g.40gb`.
    pub mig_profile: Option<String>,
}

pub struct Card {
    pub gpu: Gpu,
    pub driver: Option<String>,
    used_mb: Option<f64>,
}

/// Every card of the machine, in PCI order.
pub fn cards() -> Result<Vec<Card>> {
    let query = "--query-gpu=index,uuid,name,driver_version,memory.used";
    let table = run(&[query, "--format=csv,noheader,nounits"])?.unwrap_or_default();
    parse_cards(&table)
}

/// The memory in use on each of `gpus`. A slice's is unknown: only its whole card's is reported.
pub fn used_mb(gpus: &[Gpu]) -> Result<Vec<Option<f64>>> {
    let cards = if gpus.is_empty() { Vec::new() } else { cards()? };
    let used = |gpu: &Gpu| cards.iter().find(|card| card.gpu.uuid == gpu.uuid)?.used_mb;
    Ok(gpus.iter().map(used).collect())
}

pub fn mig_slices(cards: &[Gpu]) -> Vec<Gpu> {
    parse_slices(&run(&["-L"]).ok().flatten().unwrap_or_default(), cards)
}

/// The newest CUDA version that the driver supports.
pub fn cuda_version() -> Option<String> {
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
    let parse = |row| parse_card(row).with_context(|| format!("cannot read nvidia-smi's `{row}`"));
    rows.map(parse).collect()
}

fn parse_card(row: &str) -> Option<Card> {
    let cells: Vec<&str> = row.split(',').map(str::trim).collect();
    let [index, uuid, name, driver, used] = cells[..] else { return None };
    let known = |cell: &str| (!cell.starts_with('[')).then(|| cell.to_owned());
    let name = known(name).unwrap_or_else(|| "unknown GPU".to_owned());
    let gpu = Gpu { index: index.parse().ok()?, uuid: uuid.to_owned(), name, mig_profile: None };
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
                mig_profile: Some((*profile).to_owned()),
                ..card.clone()
            }),
            _ => {}
        }
    }
    slices
}

fn lost_gpu(output: &str) -> String {
    let words = secrets::excerpt(output, 500);
    format!("nvidia-smi reports a lost GPU or a broken driver; this machine needs repair:\n{words}")
}

/// The tool's output, or nothing on a machine without NVIDIA GPUs.
pub fn run(arguments: &[&str]) -> Result<Option<String>> {
    interrupt::check()?;
    // Through a file, a full disk would make a machine seem to have no GPUs.
    let (mut reader, writer) = io::pipe()?;
    let mut command = Command::new("nvidia-smi");
    secrets::withhold(&mut command).args(arguments).process_group(0).stdin(Stdio::null());
    let child = match command.stdout(writer.try_clone()?).stderr(writer).spawn() {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        child => child.context("cannot run nvidia-smi")?,
    };
    // It holds the pipe open.
    drop(command);
    let (sender, output) = mpsc::channel();
    thread::spawn(move || {
        let mut bytes = Vec::new();
        sender.send(reader.read_to_end(&mut bytes).map(|_| bytes))
    });
    let status = wait(child)?;
    let bytes = output.recv_timeout(LIMIT).context("nvidia-smi's output did not end")??;
    let text = String::from_utf8_lossy(&bytes).into_owned();
    match status.code() {
        // 14 is a warning about the infoROM, after a whole answer.
        Some(0 | 14) => Ok(Some(text)),
        Some(code) if NO_GPU_STATUSES.contains(&code) && !text.contains("device handle") => {
            Ok(None)
        }
        _ => bail!("{}\n({status})", lost_gpu(&text)),
    }
}

fn wait(mut child: Child) -> Result<ExitStatus> {
    let since = Instant::now();
    while since.elapsed() < LIMIT && interrupt::check().is_ok() {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        thread::sleep(POLL / 4);
    }
    let _ = kill_process_group(Pid::from_child(&child), Signal::KILL);
    // Stuck in the driver, it may never die.
    thread::spawn(move || child.wait());
    interrupt::check()?;
    bail!("nvidia-smi did not answer in {} s; a GPU or its driver is stuck", LIMIT.as_secs())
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
}
