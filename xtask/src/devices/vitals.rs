//! A GPU's clock and power, and why it is held back.

use super::{Gpu, nvidia};

/// Newer drivers call the last `clocks_event_reasons`, and still answer to this name.
const QUERY: &str = "--query-gpu=uuid,clocks.sm,power.draw,clocks_throttle_reasons.active";
/// NVML's bits: the driver's power cap and the board's power brake; heat, by the driver and by the
/// board; and the board's slowdown for any cause.
const POWER_CAPPED: u64 = 0x4 | 0x80;
const TOO_HOT: u64 = 0x20 | 0x40;
const SLOWED: u64 = 0x8;

/// What a card does not report is absent.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Vitals {
    pub clock_mhz: Option<f64>,
    pub power_w: Option<f64>,
    pub is_power_capped: Option<bool>,
    pub is_too_hot: Option<bool>,
    pub is_slowed: Option<bool>,
}

/// They only inform, so a driver that does not know the query is no error.
pub fn vitals(gpus: &[Gpu]) -> Vec<Vitals> {
    let table =
        (!gpus.is_empty()).then(|| nvidia::run(&[QUERY, "--format=csv,noheader,nounits"]).ok()?);
    let is_ours = |uuid: &str| gpus.iter().any(|gpu| gpu.uuid == uuid);
    let table = table.flatten().unwrap_or_default();
    table
        .lines()
        .filter_map(parse)
        .filter(|(uuid, _)| is_ours(uuid))
        .map(|(_, vitals)| vitals)
        .collect()
}

fn parse(row: &str) -> Option<(&str, Vitals)> {
    let [uuid, clock, power, reasons] = Vec::from_iter(row.split(',').map(str::trim))[..] else {
        return None;
    };
    let number = |cell: &str| cell.parse().ok().filter(|value: &f64| value.is_finite());
    let reasons =
        reasons.strip_prefix("0x").and_then(|digits| u64::from_str_radix(digits, 16).ok());
    let [is_power_capped, is_too_hot, is_slowed] =
        [POWER_CAPPED, TOO_HOT, SLOWED].map(|bits| reasons.map(|all| all & bits != 0));
    Some((
        uuid,
        Vitals {
            clock_mhz: number(clock),
            power_w: number(power),
            is_power_capped,
            is_too_hot,
            is_slowed,
        },
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reasons_are_bits_and_a_bracketed_value_is_unknown() {
        let (_, hot) = parse("GPU-a, 1410, 612.5, 0x0000000000000021").unwrap();
        assert_eq!((hot.clock_mhz, hot.power_w), (Some(1410.0), Some(612.5)));
        assert_eq!((hot.is_too_hot, hot.is_power_capped), (Some(true), Some(false)));
        assert_eq!(parse("GPU-a, [N/A], [N/A], [Not Supported]").unwrap().1, Vitals::default());
    }
}
