//! Who had the machine's CPUs: the servers, other processes, or the host.

use std::fs;
use std::ops::Add;
use std::time::Instant;

use super::Server;
use super::tree::Process;

/// `/proc` counts in these, whatever the kernel's own clock.
const TICK_S: f64 = 0.01;
/// How far off the time of other processes can be, as the difference of several counts.
const DOUBT_S: f64 = 3.0 * TICK_S;

/// Counts of ticks at one moment.
pub struct CpuReading {
    at: Instant,
    busy: u64,
    stolen: u64,
    gate: u64,
    loaded: u64,
    idle: u64,
}

/// CPU seconds, over `wall_s`.
#[derive(Debug, Clone, Copy, Default)]
pub struct CpuUse {
    pub wall_s: f64,
    pub others_s: f64,
    pub stolen_s: f64,
    /// Of the server that was sent nothing.
    pub idle_server_s: f64,
}

impl CpuReading {
    /// `None` without `/proc`, or where a server's processes are out of sight.
    pub fn take(loaded: &Server, idle: Option<&Server>) -> Option<Self> {
        let (loaded, idle) = (loaded.cpu_ticks()?, idle.map_or(Some(0), Server::cpu_ticks)?);
        let (busy, stolen) = parse(&fs::read_to_string("/proc/stat").ok()?)?;
        let gate = Process::read(rustix::process::getpid())?.ticks;
        Some(Self { at: Instant::now(), busy, stolen, gate, loaded, idle })
    }

    pub fn until(&self, later: &Self) -> CpuUse {
        let grown =
            |count: fn(&Self) -> u64| count(later).saturating_sub(count(self)) as f64 * TICK_S;
        CpuUse {
            wall_s: (later.at - self.at).as_secs_f64(),
            others_s: grown(|it| it.busy) - grown(|it| it.gate + it.loaded + it.idle),
            stolen_s: grown(|it| it.stolen),
            idle_server_s: grown(|it| it.idle),
        }
    }
}

impl CpuUse {
    /// The cores that `seconds` of this come to.
    pub fn cores(self, seconds: fn(Self) -> f64) -> Option<f64> {
        (self.wall_s > 0.0).then(|| seconds(self).max(0.0) / self.wall_s)
    }

    /// By how many cores it is sure that the two differ in `seconds`.
    pub fn gap(self, other: Self, seconds: fn(Self) -> f64) -> f64 {
        let Some((ours, theirs)) = self.cores(seconds).zip(other.cores(seconds)) else {
            return 0.0;
        };
        (ours - theirs).abs() - DOUBT_S / self.wall_s.min(other.wall_s)
    }
}

impl Add for CpuUse {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            wall_s: self.wall_s + other.wall_s,
            others_s: self.others_s + other.others_s,
            stolen_s: self.stolen_s + other.stolen_s,
            idle_server_s: self.idle_server_s + other.idle_server_s,
        }
    }
}

/// The ticks that went to processes, and to the host.
fn parse(stat: &str) -> Option<(u64, u64)> {
    let words = stat.lines().next()?.strip_prefix("cpu ")?.split_whitespace();
    let ticks: Vec<u64> = words.map_while(|word| word.parse().ok()).collect();
    let [user, nice, system, _, _, _, _, stolen, ..] = ticks[..] else { return None };
    Some((user + nice + system, stolen))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waiting_is_not_work_and_stolen_time_is_apart() {
        assert_eq!(parse("cpu  1 2 4 8 16 32 64 128 0 0\ncpu0 1"), Some((7, 128)));
    }

    #[test]
    fn a_few_ticks_in_a_short_block_show_no_gap() {
        let used = |wall_s, others_s| CpuUse { wall_s, others_s, ..CpuUse::default() };
        assert!(used(0.04, 0.02).gap(used(0.04, 0.0), |it| it.others_s) < 0.0);
        assert!(used(4.0, 2.0).gap(used(4.0, 0.0), |it| it.others_s) > 0.49);
    }
}
