//! Which stored runs may enter a baseline, and the baseline as it would be with them.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use semver::Version;

use crate::baseline::{Baseline, BaselineUpdate};
use crate::config::Policy;
use crate::judge::{Filing, Flaw, ReadyRun};
use crate::project::Project;
use crate::record::{Manifest, Shard};
use crate::runs::{self, Criteria, Source, StoredRun, Wanted};
use crate::verdict::{CellOutcome, Status, Verdict};
use crate::{console, files};

/// Runs of one suite and hardware. Only one of them is in memory at a time.
pub struct Admitted<'a> {
    filing: Filing<'a>,
    /// Oldest first.
    sources: Vec<Source>,
    pub newest: Manifest,
}

/// What the shards of one run share, and which of them this is.
type ShardKey = (String, u32);

impl<'a> Admitted<'a> {
    /// Those that may not enter are named and left out.
    pub fn find(project: &'a Project, paths: &[PathBuf], suite: Option<&'a str>) -> Result<Self> {
        let mut found = runs::find(paths, Wanted::Anything)?.all_usable()?;
        found.prefer(suite);
        let (all, mut filing) = (found.each_run()?, Filing::new(project, suite));
        found.passed_over.iter().for_each(|skip| console::warn(&skip.reason));
        let (mut sound, mut shards) = (Vec::new(), BTreeSet::new());
        for source in all {
            let StoredRun { manifest, criteria, .. } = filing.file(source.read()?)?;
            let flaws = ReadyRun::new(&manifest, &Criteria { baseline: None, ..criteria }).flaws();
            // With more shards than cells, some have nothing to bring.
            let had_no_cells = manifest.cells.is_empty() && flaws == [Flaw::Empty];
            shards.extend(shard_key(&manifest).filter(|_| flaws.is_empty() || had_no_cells));
            let target = format!("`{}` on `{}`", manifest.suite, manifest.hardware);
            match flaws.first() {
                Some(flaw) => leave_out(&source, flaw),
                None => sound.push((
                    source,
                    target,
                    shard_key(&manifest).zip(manifest.shard.map(|it| it.count)),
                )),
            }
        }
        sound.retain(|(source, _, shard)| {
            let gap = shard.as_ref().and_then(|(own, count)| missing_shard(own, *count, &shards));
            gap.inspect(|gap| leave_out(source, gap)).is_none()
        });
        let (last, target, _) =
            sound.last().context("no run can enter a baseline, so nothing was written")?;
        if let Some((other, its_target, _)) = sound.iter().find(|(_, own, _)| own != target) {
            let (a, b) = (other.path().display(), last.path().display());
            bail!(
                "{a} is {its_target} but {b} is {target}; give them to separate updates, or choose with --suite"
            );
        }
        let newest = filing.file(last.read()?)?.manifest;
        Ok(Self { filing, sources: sound.into_iter().map(|(source, ..)| source).collect(), newest })
    }

    /// A run that was just made, and has no flaw.
    pub fn only(project: &'a Project, path: PathBuf, newest: Manifest) -> Self {
        Self { filing: Filing::new(project, None), sources: vec![Source::Folder(path)], newest }
    }

    /// `existing` with the runs in it, and the policies of their cells. `None` if each of them is a
    /// regression, which beside the baseline's runs would only pass for noise.
    pub fn add_to(
        &mut self,
        existing: Option<&Baseline>,
        version: &Version,
        update: &BaselineUpdate,
    ) -> Result<Option<(Baseline, BTreeMap<String, Policy>)>> {
        let mut draft = update.draft(existing.cloned(), version, &self.newest)?;
        let mut policies = None;
        for source in &self.sources {
            let run = self.filing.label(source.read()?)?;
            if existing.is_some_and(|baseline| !update.replace && is_regression(&run, baseline)) {
                let why = "it is a regression from this baseline; to accept the slowdown, use --replace or `baseline record`";
                leave_out(source, why);
                continue;
            }
            let notices = draft.add(&run.manifest, &run.criteria.policies);
            notices
                .with_context(|| run.path.display().to_string())?
                .iter()
                .for_each(|it| console::warn(it));
            policies.get_or_insert_with(BTreeMap::new).extend(run.criteria.policies);
        }
        Ok(policies.map(|policies| (draft.baseline, policies)))
    }
}

fn is_regression(run: &StoredRun, baseline: &Baseline) -> bool {
    let criteria = Criteria { baseline: Some(baseline.clone()), ..run.criteria.clone() };
    let outcome = |manifest: &Manifest| ReadyRun::new(manifest, &criteria).outcome();
    let alone = outcome(&run.manifest.without_base()).cells;
    // Rounds with the base replace the repeats that would have confirmed it.
    let is_shown_by_rounds = |(alone, cell): (&CellOutcome, CellOutcome)| {
        let is_base_slow =
            cell.findings.iter().any(|finding| finding.status == Status::BaseSlowToo);
        is_base_slow || (cell.verdict, alone.verdict) == (Verdict::Regressed, Verdict::Inconclusive)
    };
    alone.iter().any(|cell| cell.verdict == Verdict::Regressed)
        || run.manifest.base.is_some()
            && alone.iter().zip(outcome(&run.manifest).cells).any(is_shown_by_rounds)
}

fn shard_key(manifest: &Manifest) -> Option<ShardKey> {
    let Manifest { suite, hardware, commit, shard, .. } = manifest;
    let Shard { index, count, matrix } = shard.as_ref()?;
    Some((files::digest(format!("{:?}", (suite, hardware, commit, count, matrix))), *index))
}

/// A shard enters only with all the others of its run, or the baseline would lack their cells.
fn missing_shard((run, own): &ShardKey, count: u32, usable: &BTreeSet<ShardKey>) -> Option<String> {
    let missing = (1..=count).find(|index| !usable.contains(&(run.clone(), *index)))?;
    Some(format!("it is shard {own}/{count}, and no usable shard {missing}/{count} came with it"))
}

fn leave_out(source: &Source, why: impl Display) {
    console::warn(&format!("{} is left out: {why}", source.path().display()));
}
