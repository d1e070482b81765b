//! What the machine was doing while a cell was measured.

use super::Direction::{Higher, Lower};
use super::definition::Formula::Observed;
use super::definition::Needs::Nothing;
use super::definition::{Definition, define};

pub const OTHER_CORES: &str = "machine_other_cores";
pub const STOLEN_CORES: &str = "machine_stolen_cores";
pub const GPU_CLOCK: &str = "machine_gpu_clock_mhz";
pub const GPU_POWER: &str = "machine_gpu_power_w";
pub const POWER_CAPPED: &str = "machine_gpu_power_capped_share";
pub const TOO_HOT: &str = "machine_gpu_too_hot_share";
pub const SLOWED: &str = "machine_gpu_slowed_share";

#[rustfmt::skip]
pub(super) const TABLE: &[Definition] = &[
    define(OTHER_CORES, "", Lower, Nothing, Observed).floor(0.5),
    define(STOLEN_CORES, "", Lower, Nothing, Observed).floor(0.5),
    define(GPU_CLOCK, "MHz", Higher, Nothing, Observed).floor(1.0),
    define(GPU_POWER, "W", Lower, Nothing, Observed).floor(1.0),
    define(POWER_CAPPED, "", Lower, Nothing, Observed).floor(0.05),
    define(TOO_HOT, "", Lower, Nothing, Observed).floor(0.05),
    define(SLOWED, "", Lower, Nothing, Observed).floor(0.05),
];
