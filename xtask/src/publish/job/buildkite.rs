//! Buildkite: a build annotation, through the agent.

use std::io::{Read, Seek, Write};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

use super::{SUMMARY_LIMIT, fit};
use crate::publish::State;
use crate::publish::fault::quote;
use crate::{files, interrupt};

const PATIENCE: Duration = Duration::from_secs(10);
/// A cancelled job is killed within seconds.
const PATIENCE_WHEN_CANCELLED: Duration = Duration::from_secs(1);
const LONGEST_CONTEXT: usize = 100;

pub fn annotate(subject: &str, state: State, markdown: &str) -> Result<()> {
    let style = match state {
        State::Success => "success",
        State::Undecided => "warning",
        State::Failure | State::Error => "error",
    };
    // Files rather than pipes, which would block on an agent that hangs.
    let (mut body, mut log) = (tempfile::tempfile()?, tempfile::tempfile()?);
    body.write_all(fit(markdown, SUMMARY_LIMIT).as_bytes())?;
    body.rewind()?;
    let mut agent = Command::new("buildkite-agent");
    agent.args(["annotate", "--style", style, "--context", &context(subject)]);
    agent.env_remove("GITHUB_TOKEN").stdin(body).stdout(Stdio::null()).stderr(log.try_clone()?);
    let status = wait(agent.spawn().context("cannot run `buildkite-agent`")?)?;

    let mut said = Vec::new();
    log.rewind()?;
    log.take(1 << 16).read_to_end(&mut said)?;
    let said = String::from_utf8_lossy(&said);
    let last_words = quote(said.lines().last().unwrap_or_default());
    ensure!(status.success(), "`buildkite-agent annotate` ended with {status}: {last_words}");
    Ok(())
}

fn wait(mut agent: Child) -> Result<ExitStatus> {
    let started = Instant::now();
    loop {
        if let Some(status) = agent.try_wait()? {
            return Ok(status);
        }
        let limit = interrupt::signal().map_or(PATIENCE, |_| PATIENCE_WHEN_CANCELLED);
        if started.elapsed() >= limit {
            agent.kill()?;
            agent.wait()?;
            bail!("`buildkite-agent annotate` took more than {} s", limit.as_secs());
        }
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// A digest keeps two long subjects apart.
fn context(subject: &str) -> String {
    let whole = format!("perf-gate/{subject}");
    if whole.len() <= LONGEST_CONTEXT {
        return whole;
    }
    let start = &whole[..whole.floor_char_boundary(LONGEST_CONTEXT - 13)];
    format!("{start}~{}", &files::digest(subject)[..12])
}

#[cfg(test)]
mod tests {
    use super::context;

    #[test]
    fn long_subjects_get_short_and_distinct_contexts() {
        let [one, other] = ["a", "b"].map(|end| context(&format!("{}/{end}", "s".repeat(120))));
        assert_eq!((one.len(), other.len()), (100, 100));
        assert_ne!(one, other);
    }
}
