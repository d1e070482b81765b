//! Reading the datasets of the cells that are about to run, so that no mistake waits for a server.

mod clips;
mod index;
mod json_lines;
mod questions;
mod read;
mod seed_tts;
mod speech;

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use serde_json::json;
use sha2::{Digest, Sha256};

use super::{noise, rows};
use crate::config::{
    Backend, Cell, Contents, Dataset, Layout, Local, Location, Media, Modality, Row, Takes, unknown,
};
use crate::files;
use crate::metrics::{Score, subtask};

pub use self::index::Index;
pub use self::read::files_of;

/// Fills in each cell's rows, and returns warnings. Paths are relative to `root`, and `env` is
/// what the suite gives its server.
pub fn open(
    root: &Path,
    cells: &mut [Cell],
    env: &BTreeMap<String, String>,
) -> Result<Vec<String>> {
    let mut library = Library::default();
    for cell in cells.iter_mut() {
        library.open(root, cell).with_context(|| format!("case `{}`", cell.case))?;
        library.warnings.extend(clips::size_warning(cell, env));
    }
    if let Some(cell) = cells.iter().find(|cell| makes_video(&cell.workload.dataset)) {
        noise::check_ffmpeg().with_context(|| format!("case `{}`", cell.case))?;
    }
    Ok(library.warnings)
}

fn makes_video(dataset: &Dataset) -> bool {
    let Some(media) = dataset.random_media() else { return false };
    *media.items.end() > 0 && media.limits.get(&Modality::Video).is_some_and(|&limit| limit > 0)
}

/// What has been read so far, since cells share their files.
#[derive(Default)]
struct Library {
    indexes: BTreeMap<(Layout, String), Index>,
    digests: BTreeMap<PathBuf, String>,
    warnings: Vec<String>,
}

impl Library {
    fn open(&mut self, root: &Path, cell: &mut Cell) -> Result<()> {
        if let Dataset::Local(local) = &cell.workload.dataset {
            let contents = Some(Arc::new(self.contents(root, cell, local)?));
            cell.workload.dataset = Dataset::Local(Local { contents, ..local.clone() });
        }
        self.warnings.extend(noise::size_warning(cell));
        self.check_subtasks(cell)
    }

    fn contents(&mut self, root: &Path, cell: &Cell, local: &Local) -> Result<Contents> {
        let index = match self.indexes.entry((local.layout, local.path.clone())) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let index = Index::read(root, local)?;
                self.warnings.extend(index.warnings.iter().cloned());
                new.insert(index)
            }
        };
        index.check_each(|row| check_fit(row, cell.workload.backend))?;
        if cell.workload.backend.takes() == Takes::Speech {
            index.check_each(speech::check)?;
        }
        if cell.workload.score == Some(Score::Accuracy) {
            index.check_each(check_answer)?;
        }
        let rows = rows::order(cell, index.rows(), local.shuffle);
        self.warnings.extend(repetition(cell, rows.len()));
        let measured = rows.iter().cycle().take(cell.workload.requests as usize);
        let subtasks: BTreeSet<String> = measured.clone().flat_map(|r| r.subtask.clone()).collect();
        let digests = measured.map(|row| self.digest(row)).collect::<Result<Vec<_>>>()?;
        let digest = files::content_id(digests.concat());
        let last_choice = rows.iter().filter_map(|row| row.right_choice()).fold('D', char::max);
        Ok(Contents { rows, digest, last_choice, subtasks: subtasks.into_iter().collect() })
    }

    /// Part of a cell's identity: it covers what is sent, and no file's name.
    fn digest(&mut self, row: &Row) -> Result<String> {
        let mut media = Vec::new();
        for item in row.all_media() {
            let content = match &item.location {
                Location::Url(url) => url,
                Location::File(path) => match self.digests.entry(path.clone()) {
                    Entry::Occupied(known) => &*known.into_mut(),
                    Entry::Vacant(new) => new.insert(digest_of_file(path)?),
                },
            };
            media.push(json!([item.modality.name(), content]));
        }
        let Row { text, output_tokens, subtask, reference, fields, .. } = row;
        let mut sent = json!([text, output_tokens, subtask, reference.is_some(), fields, media]);
        sent.sort_all_objects();
        Ok(files::digest(sent.to_string()))
    }

    /// A metric of a subtask that no request has could only ever be missing.
    fn check_subtasks(&mut self, cell: &Cell) -> Result<()> {
        let contents = cell.workload.dataset.contents();
        let rows = contents.map_or(&[][..], |contents| &contents.rows);
        for name in cell.policy.metric_names() {
            let Some((_, wanted)) = subtask::split(name) else { continue };
            if cell.workload.session.turn_names().iter().any(|turn| turn == wanted) {
                continue;
            }
            let has = |row: &&Arc<Row>| row.subtask.as_deref() == Some(wanted);
            if !rows.iter().any(|row| has(&row)) {
                let known = rows.iter().filter_map(|row| row.subtask.as_deref());
                bail!("`{name}` names an {}", unknown("subtask", wanted, known));
            }
            let requests = cell.workload.requests as usize;
            let count = rows.iter().cycle().take(requests).filter(has).count();
            ensure!(
                count > 0,
                "`{name}` needs a row of its subtask, but none is among the {requests} that `{}` \
                 measures; raise `requests`",
                cell.id
            );
            let least = crate::metrics::look_up(name).map_or(1, |entry| entry.least_samples);
            if count < least as usize {
                self.warnings.push(format!(
                    "`{}` has {count} requests for `{name}`, where it needs {least}; raise `requests`",
                    cell.id
                ));
            }
        }
        Ok(())
    }
}

fn check_fit(row: &Row, backend: Backend) -> Result<()> {
    let are_pictures = row.media.iter().all(|media| media.modality == Modality::Image);
    let is_file = |media: &Media| matches!(media.location, Location::File(_));
    let is_wav = |media: &Media| matches!(&media.location, Location::File(path) if path.extension().is_some_and(|it| it.eq_ignore_ascii_case("wav")));
    let (fits, takes) = match backend.takes() {
        Takes::Messages => (true, "any media"),
        Takes::Voice => (row.media.is_empty(), "no media but `ref_audio`"),
        Takes::Speech => {
            (row.all_media().count() <= 1 && row.all_media().all(is_wav), "only one WAV file")
        }
        Takes::Images => (are_pictures && row.reference.is_none(), "only images"),
        Takes::OneImageFile => (
            are_pictures && row.all_media().eq(row.media.first().filter(|it| is_file(it))),
            "only one image file",
        ),
        Takes::Nothing => (row.all_media().next().is_none(), "no media"),
    };
    ensure!(fits, "the backend `{}` takes {takes}; change the row, or the backend", backend.name());
    backend.check_extra_body(&row.fields)
}

fn check_answer(row: &Row) -> Result<()> {
    let answer = row
        .answer
        .as_ref()
        .context("`score = \"accuracy\"` needs the row's `answer`; add its letter")?;
    ensure!(
        row.right_choice().is_some(),
        "the answer is {answer}; give a letter from A to H, in quotes"
    );
    Ok(())
}

fn repetition(cell: &Cell, rows: usize) -> Option<String> {
    let (requests, warmup) = (cell.workload.requests as usize, cell.warmup as usize);
    (rows < requests + warmup.min(1)).then(|| {
        format!(
            "`{}` must repeat rows, which the server may then answer from its caches: it has \
             {rows} for {requests} requests and {warmup} to warm up; add rows, or lower `requests`",
            cell.id
        )
    })
}

fn digest_of_file(path: &Path) -> Result<String> {
    let attempt = || -> std::io::Result<String> {
        let (mut file, mut hasher) = (File::open(path)?, Sha256::new());
        let mut block = vec![0; 1 << 16];
        while let size @ 1.. = file.read(&mut block)? {
            hasher.update(&block[..size]);
        }
        Ok(files::digest(hasher.finalize()))
    };
    attempt().with_context(|| format!("cannot read {}", path.display()))
}
