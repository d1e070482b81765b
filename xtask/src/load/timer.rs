//! Sleeping to the microsecond. Tokio's own timer wakes up to 2 ms late.

use std::io;
use std::time::Instant;

#[derive(Default)]
pub struct PreciseTimer {
    /// A kernel timer, which reads like a pipe. It is made on first use.
    #[cfg(target_os = "linux")]
    timer: Option<tokio::net::unix::pipe::Receiver>,
}

impl PreciseTimer {
    #[cfg(target_os = "linux")]
    pub async fn until(&mut self, moment: Instant) -> io::Result<()> {
        use rustix::time::{self, Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags};
        use tokio::io::AsyncReadExt;
        use tokio::net::unix::pipe::Receiver;

        let timer = match &mut self.timer {
            Some(timer) => timer,
            none => {
                let flags = TimerfdFlags::NONBLOCK | TimerfdFlags::CLOEXEC;
                let timer = time::timerfd_create(TimerfdClockId::Monotonic, flags)?;
                none.insert(Receiver::from_owned_fd_unchecked(timer)?)
            }
        };
        let left = moment.saturating_duration_since(Instant::now());
        // A wait of zero would switch the timer off.
        if left.is_zero() {
            return Ok(());
        }
        let it_value = left.try_into().map_err(io::Error::other)?;
        let once = Itimerspec { it_interval: Default::default(), it_value };
        time::timerfd_settime(&*timer, TimerfdTimerFlags::empty(), &once)?;
        timer.read_exact(&mut [0; 8]).await.map(drop)
    }

    #[cfg(not(target_os = "linux"))]
    pub async fn until(&mut self, moment: Instant) -> io::Result<()> {
        tokio::time::sleep_until(moment.into()).await;
        Ok(())
    }
}
