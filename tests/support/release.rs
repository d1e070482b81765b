//! A release of the gate, packed as the release workflow does it, and served on loopback.

use std::collections::BTreeMap;
use std::env::consts::ARCH;
use std::path::Path;
use std::process::Command;
use std::sync::{Arc, LazyLock};
use std::{env, fs};

use super::stub::{Stub, send};
use super::{BINARY, Project, Ran, repository};

pub struct Release {
    pub url: String,
    /// That of `SHA256SUMS`.
    pub sha256: String,
    pub files: Arc<BTreeMap<String, Vec<u8>>>,
}

impl Release {
    /// Of the binary under test. Packing it takes seconds, so tests share it.
    pub fn built() -> &'static Self {
        static BUILT: LazyLock<Release> = LazyLock::new(|| Release::of(BINARY.as_ref()));
        &BUILT
    }

    /// Of a script in the binary's place, which is far quicker to install.
    pub fn of_script(script: &str) -> Self {
        let project = Project::empty();
        project.write("script", format!("#!/bin/bash\n{script}\n"));
        Self::of(&project.path("script"))
    }

    fn of(binary: &Path) -> Self {
        let project = Project::empty();
        let mut pack = Command::new(repository().join(".ci/release/pack"));
        let packed = Ran::of(pack.arg(binary).arg(ARCH).arg(project.path(""))).exits(0);
        Self::in_folder(&project.path(""), packed.stdout.trim())
    }

    pub fn in_folder(folder: &Path, sha256: &str) -> Self {
        let entries = fs::read_dir(folder).unwrap().flatten();
        let read = |it: fs::DirEntry| {
            (it.file_name().into_string().unwrap(), fs::read(it.path()).unwrap())
        };
        Self::serve(entries.map(read).collect(), sha256)
    }

    pub fn serve(files: BTreeMap<String, Vec<u8>>, sha256: &str) -> Self {
        let files = Arc::new(files);
        let served = files.clone();
        let stub = Stub::routed(move |line, _, stream| {
            match served.iter().find(|(name, _)| line.starts_with(&format!("GET /v1/{name} "))) {
                Some((_, bytes)) => {
                    send(stream, "HTTP/1.1 200 OK\r\n\r\n");
                    send(stream, bytes);
                }
                None => send(stream, "HTTP/1.1 404 Not Found\r\n\r\n"),
            }
        });
        Self { url: format!("{}/v1", stub.url), sha256: sha256.to_owned(), files }
    }
}

/// `first`, then the tests' own `PATH` without Cargo, unless that lives among the system's programs.
pub fn path_without_cargo(first: &Path) -> String {
    let path = env::var("PATH").unwrap();
    let has = |folder: &str, program| Path::new(folder).join(program).exists();
    let is_kept = |it: &&str| has(it, "sh") || !(has(it, "cargo") || has(it, "perf-gate"));
    format!("{}:{}", first.display(), Vec::from_iter(path.split(':').filter(is_kept)).join(":"))
}
