//! Baseline versions are semver; Python releases are PEP 440.

use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Result, anyhow, ensure};
use semver::{Prerelease, Version, VersionReq};

#[derive(Debug, Clone, PartialEq)]
pub struct Requirement {
    text: String,
    range: VersionReq,
}

impl Requirement {
    /// The highest that matches. To semver a bare `0.30.0` also means 0.30.5, but whoever types
    /// the name of a baseline that exists means that one.
    pub fn choose<'a>(&self, sorted: &'a [Version]) -> Option<&'a Version> {
        let named = sorted.iter().find(|version| version.to_string() == self.text);
        named.or_else(|| sorted.iter().rfind(|version| self.range.matches(version)))
    }
}

impl FromStr for Requirement {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim().trim_start_matches('v');
        let range = VersionReq::parse(text)
            .map_err(|error| anyhow!("{error}; write it like 0.30.0, ~0.30 or '<0.32'"))?;
        Ok(Self { text: text.to_owned(), range })
    }
}

impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// A version as a person types it: semver, or a Python release.
pub fn parse_version(text: &str) -> Result<Version> {
    Version::parse(text).or_else(|_| version_of_release(text))
}

/// Maps the version that ends `printed` to semver, keeping PEP 440's order.
pub fn version_of_release(printed: &str) -> Result<Version> {
    let text = printed.split_whitespace().last().unwrap_or_default();
    let release = pep440_rs::Version::from_str(text)
        .ok()
        .with_context(|| format!("`{text}` is not a version; write it like 0.30.0 or 0.32.0rc1"))?;
    ensure!(
        !(release.release() == [0, 1] && release.is_dev()),
        "`{text}` is a source build without tags, which names no release"
    );
    let part = |index: usize| release.release().get(index).copied().unwrap_or(0);
    let mut version = Version::new(part(0), part(1), part(2));
    // Numbers stand alone so that rc.10 follows rc.2; `0.dev` sorts before `a`, as in PEP 440.
    let label = match (release.pre(), release.dev()) {
        (Some(pre), _) => format!("{}.{}", pre.kind, pre.number),
        (None, Some(dev)) if release.post().is_none() => format!("0.dev.{dev}"),
        _ => String::new(),
    };
    version.pre = Prerelease::new(&label)?;
    if let Some(post) = release.post() {
        version.build = semver::BuildMetadata::new(&format!("post.{post}"))?;
    }
    Ok(version)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn releases_keep_their_order() {
        let releases = [
            ("0.30", "0.30.0"),
            ("0.30.0.post1", "0.30.0+post.1"),
            ("0.30.1.dev12+gabc", "0.30.1-0.dev.12"),
            ("0.30.1a1", "0.30.1-a.1"),
            ("v0.30.1rc2", "0.30.1-rc.2"),
            ("0.30.1rc10", "0.30.1-rc.10"),
            ("INFO loading\nvllm-omni 0.30.1+cu129", "0.30.1"),
        ];
        let versions = releases.map(|(release, _)| version_of_release(release).unwrap());
        assert_eq!(versions.each_ref().map(Version::to_string), releases.map(|pair| pair.1));
        assert!(versions.is_sorted());
    }

    #[test]
    fn a_source_build_names_no_release() {
        assert!(version_of_release("0.1.dev2203+g1a4a042a8").is_err());
    }

    #[test]
    fn a_requirement_picks_the_highest_unless_it_names_one() {
        let versions =
            ["0.29.0", "0.30.0", "0.30.5", "0.32.0-rc.1"].map(|v| Version::parse(v).unwrap());
        let choose = |text: &str| {
            Requirement::from_str(text).unwrap().choose(&versions).map(Version::to_string)
        };
        assert_eq!(choose("0.30.0").as_deref(), Some("0.30.0"));
        assert_eq!(choose("~0.30").as_deref(), Some("0.30.5"));
        assert_eq!(choose("<0.30").as_deref(), Some("0.29.0"));
        assert_eq!(choose("0.32.0-rc.1").as_deref(), Some("0.32.0-rc.1"));
        assert_eq!(choose("^1"), None);
    }
}
