//! What a config that was already there needs before the demo can run.

use std::path::Path;

use super::files::CONFIG;
use crate::config::Config;
use crate::files;

/// Nothing, if the config at `path` is sound and has the demo suite.
pub fn advice(path: &Path) -> Option<String> {
    let name = files::near(path);
    let add = format!("To run the demo, add this to {}:\n\n{}", name.display(), demo_suite());
    let config = match Config::load(path) {
        Ok(config) if config.suites.contains_key("demo") => return None,
        Ok(config) => config,
        Err(error) => return Some(format!("{add}\n\nFirst fix what is there: {error:#}")),
    };
    let mut paragraphs = vec![add];
    if let (Ok(only), None) = (config.suite(None), &config.default_suite) {
        let line = format!("default_suite = \"{}\"", only.name);
        paragraphs.push(format!("To keep your suite as the default, put {line} at the top."));
    }
    if config.baselines != Path::new("baselines") {
        paragraphs.push(format!("Move baselines/demo into {}.", config.baselines.display()));
    }
    Some(paragraphs.join("\n\n"))
}

/// From its heading to the next suite's, without the comments that introduce that one.
fn demo_suite() -> String {
    let is_other = |line: &str| line.starts_with('[') && !line.contains("[suite.demo");
    let lines = CONFIG.lines().skip_while(|line| *line != "[suite.demo]");
    let lines = lines.take_while(|line| !is_other(line)).filter(|line| !line.starts_with('#'));
    lines.collect::<Vec<_>>().join("\n").trim_end().to_owned()
}
