//! A simulated server that lives as long as a test needs it.

use std::io::{BufRead, BufReader};
use std::process::{Child, ChildStdout, Command, Stdio};

use super::{BINARY, repository};

pub struct Sim {
    pub process: Child,
    url: String,
    /// Kept open, since the server prints again when a start-up delay ends.
    _stdout: BufReader<ChildStdout>,
}

impl Sim {
    /// Runs `sim FLAGS` in the repository's root, on a free port. It is ready on return, unless
    /// the flags delay its start.
    #[track_caller]
    pub fn start(flags: &str) -> Self {
        let mut command = Command::new(BINARY);
        command.args(["sim", "--port", "0"]).args(shlex::split(flags).unwrap());
        command.current_dir(repository()).stdin(Stdio::null()).stdout(Stdio::piped());
        let mut process = command.spawn().unwrap();
        let mut stdout = BufReader::new(process.stdout.take().unwrap());
        let mut line = String::new();
        stdout.read_line(&mut line).unwrap();
        let url = line.split_whitespace().last().unwrap_or_default().to_owned();
        let sim = Self { process, url, _stdout: stdout };
        assert!(sim.url.starts_with("http://"), "`sim {flags}` did not start");
        sim
    }

    /// Such as `http://127.0.0.1:40000`.
    pub fn url(&self) -> &str {
        &self.url
    }
}

impl Drop for Sim {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
