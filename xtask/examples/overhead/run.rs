//! One run of one client against a fresh mock.

use std::fs::{self, File};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::SystemTime;

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::json;

use crate::client::{self, Client};
use crate::figures::{self, Cost, Figures};
use crate::mock::{self, Replies};
use crate::reply::{PROMPT_TOKENS, WORDS};
use crate::scenario::Workload;

/// Runs a command and leaves its cost in a folder. A child inherits the peak memory of the process
/// that forked it, so the small `time` does the forking. Its CPU figures are in hundredths of a
/// second, and the shell's are in thousandths.
const METER: &str = r#"
folder=$1 open_files=$2; shift 2
ulimit -Sn "$open_files" && command time --format %M --output "$folder/peak" "$@" || exit
times > "$folder/times"
"#;

pub fn once(client: Client, workload: &Workload, core: usize) -> Result<Figures> {
    let folder = tempfile::tempdir()?;
    fs::write(folder.path().join(client::PROMPTS), prompts(workload.requests))?;
    let figures = measure(client, workload, core, folder.path());
    figures.map_err(|error| anyhow!("{error:#}; its files are in {}", folder.keep().display()))
}

fn measure(client: Client, workload: &Workload, core: usize, folder: &Path) -> Result<Figures> {
    let (listener, replies) = (mock::listen()?, Replies::new(workload));
    let mut command = metered(workload, core, folder)?;
    command.args(client.command(workload, listener.local_addr()?.port(), folder));
    let stop = AtomicBool::new(false);
    let (started, status, log) = thread::scope(|scope| {
        let mock = scope.spawn(|| mock::serve(listener, workload, &replies, &stop));
        let (started, status) = (SystemTime::now(), command.status());
        stop.store(true, Ordering::Relaxed);
        (started, status, mock.join())
    });
    let log = log.map_err(|_| anyhow!("the mock panicked"))??;
    let status = status.context("cannot run taskset")?;
    ensure!(status.success(), "it ended with {status}");

    let read = |name: &str| fs::read_to_string(folder.join(name)).context(format!("no {name}"));
    let cost = Cost {
        started,
        cpu_seconds: children_seconds(&read("times")?).context("cannot read the CPU time")?,
        peak_kibibytes: read("peak")?.trim().parse().context("cannot read the peak memory")?,
    };
    let saved = serde_json::from_str(&read(client::RESULT)?).context(client::RESULT)?;
    figures::of_run(workload, &cost, &log, &saved)
}

fn metered(workload: &Workload, core: usize, folder: &Path) -> Result<Command> {
    let open_files = workload.open_files.map_or("hard".to_owned(), |limit| limit.to_string());
    let output = File::create(folder.join("output.log"))?;
    let mut command = Command::new("taskset");
    command.args(["--cpu-list", &core.to_string(), "bash", "-c", METER, "meter"]);
    command.arg(folder).arg(open_files).envs(client::ENVIRONMENT);
    for name in client::UNSET {
        command.env_remove(name);
    }
    command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output);
    Ok(command)
}

/// One for each request, all different.
fn prompts(count: usize) -> String {
    let words = Vec::from_iter(WORDS.into_iter().cycle().take(PROMPT_TOKENS - 1)).join(" ");
    let row = |number| format!("{}\n", json!({ "prompt": format!("{number} {words}") }));
    (0..count).map(row).collect()
}

/// The second line of the shell's `times` holds the user and system time of its children.
fn children_seconds(times: &str) -> Option<f64> {
    let seconds = |time: &str| {
        let (minutes, seconds) = time.strip_suffix('s')?.split_once('m')?;
        // The decimal mark is the locale's.
        Some(60.0 * minutes.parse::<f64>().ok()? + seconds.replace(',', ".").parse::<f64>().ok()?)
    };
    times.lines().nth(1)?.split_whitespace().map(seconds).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cpu_time_is_the_childrens_user_and_system_time() {
        assert_eq!(children_seconds("0m0.001s 0m0.002s\n1m2.500s 0m0,250s\n"), Some(62.75));
        assert_eq!(children_seconds("0m0.001s 0m0.002s\n"), None);
    }
}
