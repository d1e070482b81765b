//! What `plan` prints.

use super::figures::{self, ABSENT, count};
use crate::config::stage::StageConfig;
use crate::config::{Cell, Plan, Role};
use crate::console::table;
use crate::secrets;

/// `command` is the server's, with all but the port filled in.
pub fn render(plan: &Plan, command: &str) -> String {
    let suite = &plan.suite;
    let simulated = if suite.server.simulated { " (simulated)" } else { "" };
    let mut sections = vec![format!("Suite {}{simulated}: {}", suite.name, suite.model)];
    sections.extend(suite.description.clone());
    sections.push(format!("Server\n  {command}"));
    sections.extend(suite.transcriber_in_use().map(|spec| {
        let place = spec.url.clone().unwrap_or_else(|| spec.command.join(" "));
        format!("Transcriber, between server starts: {}\n  {}", spec.model, secrets::redact(&place))
    }));
    sections.extend(plan.stages.as_ref().map(|config| stages(plan, config)));
    sections.push(cells(&suite.cells));
    sections.extend(
        suite
            .default_tier
            .map(|tier| format!("Without --tier or --case, a run takes the {} tier.", tier.name())),
    );
    sections.push(policies(&suite.cells));
    sections.extend(suite.interleaves.then(|| {
        "With --against, both builds are alive and take turns in short blocks.".to_owned()
    }));
    sections.join("\n\n")
}

fn stages(plan: &Plan, config: &StageConfig) -> String {
    let server = &plan.suite.server;
    let title = match &server.stage_config {
        None => "Stages: the server's bundled config, with these overrides".to_owned(),
        Some(path) => format!(
            "Stages: {}{}, async chunking {}",
            path.display(),
            if server.is_tuned() { " with the suite's overrides" } else { "" },
            if config.async_chunk { "on" } else { "off" },
        ),
    };
    let or_absent =
        |text: Option<String>| text.filter(|text| !text.is_empty()).unwrap_or(ABSENT.to_owned());
    let rows = config.stages.iter().map(|stage| {
        let devices: Vec<String> = stage.devices.iter().map(u32::to_string).collect();
        vec![
            format!("{} {}", stage.id, stage.name.as_deref().unwrap_or_default()),
            or_absent(Some(devices.join(","))),
            or_absent(stage.gpu_memory_utilization.map(figures::percent)),
            or_absent(stage.max_num_seqs.map(|seqs| seqs.to_string())),
        ]
    });
    format!("{title}\n{}", table(&["Stage", "Devices", "GPU memory", "Sequences"], rows, 2..4))
}

fn cells(cells: &[Cell]) -> String {
    let rows = cells.iter().map(|cell| {
        let workload = &cell.workload;
        let output = workload.output_tokens.map_or(String::new(), |tokens| format!(" → {tokens}"));
        let output =
            workload.visual.as_ref().map_or(output, |visual| format!(" → {}", visual.size));
        let tiers: Vec<&str> = cell.tiers.iter().map(|tier| tier.name()).collect();
        vec![
            cell.id.clone(),
            workload.backend.name().to_owned(),
            format!("{}{output}", workload.dataset),
            workload.probe.map_or(String::new(), |probe| format!("{probe}, "))
                + &workload.load.to_string(),
            workload.requests.to_string(),
            cell.warmup.to_string(),
            tiers.join(" "),
        ]
    });
    let headings = ["Cell", "Backend", "Dataset", "Load", "Requests", "Warm-up", "Tiers"];
    format!("{}\n{}", count(cells.len(), "cell"), table(&headings, rows, 4..6))
}

fn policies(cells: &[Cell]) -> String {
    let mut lines = vec!["Held to".to_owned()];
    for cell in cells.chunk_by(|a, b| a.case == b.case && a.policy == b.policy).map(|same| &same[0])
    {
        let rules = cell.policy.rules.iter().filter_map(|rule| match rule.role {
            Role::Blocking { tolerance } => {
                Some(format!("{} {}", rule.metric.name, figures::percent(tolerance)))
            }
            Role::Advisory { tolerance } => {
                Some(format!("{} {} advisory", rule.metric.name, figures::percent(tolerance)))
            }
            Role::Amount | Role::Informs => None,
        });
        let bounds = cell.workload.bounds.iter().map(|bound| format!("while {bound}"));
        let objectives = bounds.chain(cell.policy.objectives.iter().map(ToString::to_string));
        lines.push(format!(
            "  {}: {}",
            cell.case,
            rules.chain(objectives).collect::<Vec<_>>().join(", ")
        ));
    }
    lines.join("\n")
}
