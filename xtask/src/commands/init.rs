//! `init`: its flags, and what it prints.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::Args;

use crate::config::FILE_NAME;
use crate::console;
use crate::starter::{self, Outcome, Source, System, URL_VARIABLE};

#[derive(Args)]
pub struct InitFlags {
    /// Where to write, usually the top of a repository; it is created if need be
    #[arg(value_name = "DIR", default_value = ".")]
    folder: PathBuf,
    /// Also write this CI system's files; may be repeated [default: none]
    #[arg(long = "ci", value_name = "SYSTEM", value_enum, value_delimiter = ',')]
    systems: Vec<System>,
    /// The folder of a release, from which CI downloads perf-gate instead of building it
    #[arg(long, value_name = "URL", requires_all = ["systems", "sha256"], conflicts_with_all = ["git", "rev"])]
    #[arg(value_parser = starter::release_url)]
    release: Option<String>,
    /// The SHA-256 of that release's SHA256SUMS
    #[arg(long, value_name = "HEX", requires = "release", conflicts_with_all = ["git", "rev"])]
    #[arg(value_parser = starter::sha256)]
    sha256: Option<String>,
    /// The repository that CI builds perf-gate from [default: CI's variable PERF_GATE_GIT_URL]
    #[arg(long, value_name = "URL", requires = "systems", value_parser = starter::git_url)]
    git: Option<String>,
    /// The commit or tag of perf-gate that CI builds [default: the latest commit]
    #[arg(long, value_name = "REV", requires = "systems", value_parser = starter::git_revision)]
    rev: Option<String>,
}

pub fn run(program: &str, config: Option<&Path>, flags: InitFlags) -> Result<()> {
    ensure!(config.is_none(), "`init` takes no --config; name the folder: {program} init DIR");
    let source = match flags.release.clone().zip(flags.sha256.clone()) {
        Some((url, sha256)) => Source::Release { url, sha256 },
        None => Source::Git { url: flags.git.clone(), revision: flags.rev.clone() },
    };
    let outcomes = starter::write(&flags.folder, &flags.systems, &source)?;
    for (name, outcome) in &outcomes {
        console::show(&describe(name, outcome));
    }
    let is_starter = outcomes.iter().any(|(name, outcome)| {
        *name == FILE_NAME && matches!(outcome, Outcome::Written | Outcome::Same)
    });
    if !is_starter && let Some(advice) = starter::advice(&flags.folder.join(FILE_NAME)) {
        console::show(&format!("\n{advice}"));
    }
    console::show(&format!("\nNext:\n{}", commands(program, &flags.folder, is_starter)?));
    console::show(&format!("\n{}", chores(program, &flags, &source).join("\n")));
    Ok(())
}

fn describe(name: &str, outcome: &Outcome) -> String {
    match outcome {
        Outcome::Written => format!("wrote    {name}"),
        Outcome::Same => format!("skipped  {name}: already there"),
        Outcome::Differs => format!("skipped  {name}: already there, and differs"),
        Outcome::Link(link) => format!("skipped  {name}: {} is a symbolic link", link.display()),
    }
}

fn commands(program: &str, folder: &Path, is_starter: bool) -> Result<String> {
    let demo = if is_starter { "" } else { " --suite demo" };
    let mut steps = vec![
        (demo.to_owned(), "the demo: simulated, needs no GPU"),
        (format!("{demo} --stage-config stage-configs/demo-slow.yaml"), "see a regression caught"),
    ];
    if is_starter {
        steps.push((" plan --suite qwen3-tts".into(), "what a real suite would run"));
        steps.push((" baseline record --suite qwen3-tts".into(), "once for each kind of GPU"));
    }
    let width = steps.iter().map(|(arguments, _)| arguments.len()).max().unwrap_or(0);
    let mut lines: Vec<String> = steps
        .iter()
        .map(|(arguments, why)| format!("  {program}{arguments:width$}  # {why}"))
        .collect();
    if folder != Path::new(".") {
        lines.insert(0, format!("  cd {}", shlex::try_quote(&folder.to_string_lossy())?));
    }
    Ok(lines.join("\n"))
}

fn chores(program: &str, flags: &InitFlags, source: &Source) -> Vec<String> {
    let mut chores = vec!["Commit these files.".to_owned()];
    if flags.systems.is_empty() {
        chores.push(format!("For CI files, run `{program} init --ci github` or `--ci buildkite`."));
        return chores;
    }
    chores.push("Name your suites and runners at each `# EDIT` in the CI files.".into());
    if flags.systems.contains(&System::Github) {
        chores.push(
            "Once the runners exist, set the repository variable PERF_GATE_RUNNERS to true.".into(),
        );
    }
    if source.needs_variable() {
        chores.push(format!(
            "CI cannot install perf-gate until its variable {URL_VARIABLE} holds the git URL."
        ));
    }
    chores
}
