//! The layout of a run folder.

mod audio;
mod earlier;
mod journal;
mod own_files;
mod suites;

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use serde::Serialize;

use super::{Manifest, Measurement, Progress, RequestRecord};
use crate::files;

pub use audio::{EXCERPTS, Excerpt};
pub use earlier::{EARLIER, set_aside};
pub use journal::Saved;

const MANIFEST: &str = "manifest.json";

#[derive(Debug, Clone)]
pub struct RunFolder {
    path: PathBuf,
    _lock: Option<Arc<File>>,
}

impl RunFolder {
    pub const VERDICT: &str = "verdict.json";
    pub const ROSTER: &str = "suites.json";
    pub const CRITERIA: &str = "criteria.json";
    pub const BISECTION: &str = "bisect.json";
    pub const CALIBRATION: &str = "calibration.json";
    pub const WORST_CLIPS: &str = "worst-clips";
    /// Those that hold a run's own files and nothing that could be judged.
    pub const SUBFOLDERS: [&str; 5] = ["requests", "audio", Self::WORST_CLIPS, "logs", "profile"];

    /// Moves an earlier run out of `path`, so that its verdict cannot pass for this one's.
    pub fn create(path: &Path) -> Result<Self> {
        let folder = Self::claim(path)?;
        folder.begin_run().map(|()| folder)
    }

    /// The same, for a folder that is already claimed.
    pub fn begin_run(&self) -> Result<()> {
        self.make_room(Self::ROSTER)
    }

    /// Locked, and with all that it holds.
    pub fn claim(path: &Path) -> Result<Self> {
        fs::create_dir_all(path).with_context(|| cannot_use(path))?;
        let folder = Self::at(&std::path::absolute(path).with_context(|| cannot_use(path))?);
        folder.locked().inspect(Self::remove_unfinished)
    }

    /// Once the manifest has gone, such a file would pass for the user's and keep the next run out.
    fn remove_unfinished(&self) {
        files::remove_unfinished(&self.path);
        Self::SUBFOLDERS.iter().for_each(|name| files::remove_unfinished(&self.path.join(name)));
    }

    /// `other_kind` is the file that would mark it as another kind of folder than it is to be.
    fn make_room(&self, other_kind: &str) -> Result<()> {
        let freed = match Self::is_at(&self.path) || Self::has_suites(&self.path) {
            true => self.withdraw_run(),
            false => self.check_free(),
        };
        let marker = self.path.join(other_kind);
        let unmark = |()| Ok(marker.exists().then(|| fs::remove_file(&marker)).transpose()?);
        freed.and_then(unmark).map(drop).with_context(|| cannot_use(&files::near(&self.path)))
    }

    /// Before any server writes to one.
    pub fn make_room_for_logs(&self) -> Result<()> {
        fs::create_dir_all(self.path.join("logs")).with_context(|| cannot_use(&self.path))
    }

    /// Whatever it holds.
    pub fn at(path: &Path) -> Self {
        Self { path: path.to_owned(), _lock: None }
    }

    pub fn manifest(&self) -> Result<Manifest> {
        let mut manifest: Manifest = files::read_json(&self.manifest_path())?;
        if manifest.progress == Progress::Running {
            self.replay_journal(&mut manifest)?;
        }
        manifest.hide_secrets();
        Ok(manifest)
    }

    pub fn save_manifest(&self, manifest: &Manifest) -> Result<()> {
        files::write_json(&self.manifest_path(), manifest)?;
        self.clear_journal()
    }

    /// Keeps other gates from writing here while this value lives. The folder itself is the lock.
    pub fn locked(self) -> Result<Self> {
        let name = files::near(&self.path);
        let lock =
            File::open(&self.path).with_context(|| format!("cannot open {}", name.display()))?;
        // A file system without locks is used all the same.
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            bail!("another perf-gate is writing to {}; give another --out", name.display());
        }
        Ok(Self { _lock: Some(Arc::new(lock)), ..self })
    }

    pub fn is_at(path: &Path) -> bool {
        path.join(MANIFEST).is_file()
    }

    /// What the folder is, if its measurements were not taken for a verdict.
    pub fn other_purpose(path: &Path) -> Option<&'static str> {
        let kinds = [(Self::BISECTION, "a bisection"), (Self::CALIBRATION, "a calibration")];
        kinds.into_iter().find(|(file, _)| path.join(file).exists()).map(|(_, kind)| kind)
    }

    pub fn manifest_path(&self) -> PathBuf {
        self.path.join(MANIFEST)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn log(&self, name: &str) -> PathBuf {
        self.path.join("logs").join(format!("{name}.log"))
    }

    pub fn has_requests(&self, of: &Measurement) -> bool {
        self.requests_path(of).exists()
    }

    /// Fails unless they are as many as the measurement counted.
    pub fn requests(&self, of: &Measurement) -> Result<Vec<RequestRecord>> {
        let path = self.requests_path(of);
        let requests: Vec<RequestRecord> = files::read_json_lines(&path)?;
        let (found, counted) = (RequestRecord::completed(&requests), of.completed);
        ensure!(
            found == counted,
            "{} has {found} completed requests, but the manifest counts {counted}; fetch it again",
            path.display()
        );
        Ok(requests)
    }

    /// All that a server was sent of a cell, whether or not its measurement stood.
    pub fn requests_sent(&self, start: u32, cell: &str) -> Result<Vec<RequestRecord>> {
        let of = Measurement { start, cell: cell.to_owned(), ..Measurement::default() };
        let path = self.requests_path(&of);
        if path.exists() { files::read_json_lines(&path) } else { Ok(Vec::new()) }
    }

    /// An even sample that fits in about `most_bytes`, and the bytes that it took.
    pub fn some_requests(
        &self,
        of: &Measurement,
        most_bytes: usize,
    ) -> Result<(Vec<RequestRecord>, usize)> {
        files::sample_json_lines(&self.requests_path(of), most_bytes)
    }

    pub fn save_requests(&self, of: &Measurement, requests: &[RequestRecord]) -> Result<()> {
        let row = |request| Row { cell: &of.cell, start: of.start, request };
        files::write_json_lines(
            &self.requests_path(of),
            &requests.iter().map(row).collect::<Vec<_>>(),
        )
    }

    fn requests_path(&self, of: &Measurement) -> PathBuf {
        self.path.join("requests").join(format!("{:02}-{}.jsonl", of.start, stem(&of.cell)))
    }
}

#[derive(Serialize)]
struct Row<'a> {
    cell: &'a str,
    start: u32,
    #[serde(flatten)]
    request: &'a RequestRecord,
}

fn cannot_use(path: &Path) -> String {
    format!("cannot use {} as the run folder", path.display())
}

/// Two names can share a slug, so a digest of the whole name follows it.
fn stem(cell: &str) -> String {
    format!("{}-{}", files::slug(cell), &files::digest(cell)[..6])
}
