//! Suites whose server is a shell script, and stand-ins for servers that the gate did not start.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};

use rustix::process::Pid;

use crate::support::{Project, Ran, wait_until};

/// The last line of a script that ends up as a working server.
pub const SIM: &str = r#"exec "$PERF_GATE" sim --port $PORT --speed 20"#;
/// Stands for a second of raw audio.
const AUDIO: &str = "<audio>";
pub const BARE_SPEECH_SERVER: &[(&str, &str)] = &[("/health", ""), ("/v1/audio/speech", AUDIO)];

/// A suite with no baseline, so a run that measures it exits 3.
pub fn suite(script: &str, keys: &str) -> Project {
    let project = suite_with(&format!(
        r#"command = ["sh", "server.sh"]
        env.PORT = "{{port}}"
        env.PERF_GATE = "{{perf_gate}}"
        {keys}"#
    ));
    project.write("server.sh", script);
    project
}

pub fn suite_with(keys: &str) -> Project {
    Project::new(&format!(
        r#"format = 1
        [suite.tts]
        model = "tts"
        {keys}
        [[suite.tts.case]]
        name = "speech"
        backend = "openai-audio-speech"
        concurrency = 2
        requests = 4"#
    ))
}

pub fn write_program(project: &Project, name: &str, script: &str) {
    project.write(name, format!("#!/bin/sh\n{script}"));
    fs::set_permissions(project.path(name), fs::Permissions::from_mode(0o755)).unwrap();
}

#[track_caller]
pub fn wait_for_line(project: &Project, name: &str) -> String {
    let read = || fs::read_to_string(project.path(name)).unwrap_or_default();
    wait_until(&format!("{name} is written"), || read().contains('\n'));
    read().lines().next().unwrap().to_owned()
}

/// Every file under `folder`, joined.
pub fn stored_text(project: &Project, folder: &str) -> String {
    let read = |entry: fs::DirEntry| {
        let name = format!("{folder}/{}", entry.file_name().display());
        match entry.path().is_dir() {
            true => stored_text(project, &name),
            false => String::from_utf8_lossy(&fs::read(entry.path()).unwrap()).into_owned(),
        }
    };
    fs::read_dir(project.path(folder)).unwrap().flatten().map(read).collect()
}

/// A child in a group of its own, killed if the test ends first.
pub struct Running(Option<Child>);

impl Running {
    pub fn gate(project: &Project) -> Self {
        Self::spawn(&mut project.command("run --out out"))
    }

    pub fn spawn(command: &mut Command) -> Self {
        command.process_group(0).stdout(Stdio::piped()).stderr(Stdio::piped());
        Self(Some(command.spawn().unwrap()))
    }

    pub fn pid(&self) -> Pid {
        Pid::from_child(self.0.as_ref().unwrap())
    }

    pub fn is_running(&mut self) -> bool {
        self.0.as_mut().unwrap().try_wait().unwrap().is_none()
    }

    pub fn finish(mut self) -> Ran {
        self.0.take().unwrap().wait_with_output().unwrap().into()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Some(mut child) = self.0.take() {
            let _ = child.kill();
            let _ = child.wait();
        }
    }
}

/// Answers its routes with 200 and all else with 404, and notes each path asked for.
pub struct Stub {
    address: SocketAddr,
    paths: Arc<Mutex<Vec<String>>>,
}

impl Stub {
    pub fn on(port: u16, routes: &'static [(&str, &str)]) -> Self {
        let listener = TcpListener::bind(("127.0.0.1", port)).unwrap();
        let stub = Self { address: listener.local_addr().unwrap(), paths: Arc::default() };
        let paths = Arc::clone(&stub.paths);
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Some(path) = read_request(&client) else { continue };
                let body = routes.iter().find(|(route, _)| *route == path).map(|(_, body)| *body);
                paths.lock().unwrap().push(path);
                let _ = (&client).write_all(response(body).as_bytes());
            }
        });
        stub
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    pub fn paths(&self) -> Vec<String> {
        self.paths.lock().unwrap().clone()
    }
}

fn read_request(client: &TcpStream) -> Option<String> {
    let mut reader = BufReader::new(client);
    let lines = (&mut reader).lines().map_while(Result::ok);
    let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    reader.read_exact(&mut vec![0; length.unwrap_or(0)]).ok()?;
    head.first()?.split(' ').nth(1).map(str::to_owned)
}

fn response(body: Option<&str>) -> String {
    let (status, kind, body) = match body {
        Some(AUDIO) => ("200 OK", "audio/pcm", "0 z0".repeat(12_000)),
        Some(body) => ("200 OK", "application/json", body.to_owned()),
        None => ("404 Not Found", "text/plain", String::new()),
    };
    let length = body.len();
    format!("HTTP/1.1 {status}\r\ncontent-type: {kind}\r\ncontent-length: {length}\r\n\r\n{body}")
}
