//! One of upstream's benchmarks, turned into the cases that measure the same.

use anyhow::Result;

use super::figures::Figures;
use super::params::Params;
use super::sweep::{self, Step};
use super::{Case, Setting, Suite, diffusion, serving, slug, unused};

pub fn add(suite: &mut Suite, mut params: Params, setting: &Setting) -> Result<()> {
    if params.flag("enabled")? == Some(false) {
        params.note("left out, because `enabled` is false");
        return Ok(());
    }
    let is_diffusion = params.has("dataset") && !params.has("dataset_name");
    let (steps, workloads) = match is_diffusion {
        true => (
            sweep::steps(&mut params, 10, Some(1))?,
            diffusion::workloads(&mut params, suite, setting)?,
        ),
        false => (
            sweep::steps(&mut params, 1000, None)?,
            serving::workloads(&mut params, suite, setting)?,
        ),
    };
    if workloads.is_empty() {
        return Ok(());
    }
    if workloads.len() > 1 {
        params
            .pass_over(&["baseline"], "it is for a mix of requests, which are measured apart here");
    }
    let figures = Figures::read(&mut params, setting, is_diffusion)?;
    let burstiness =
        steps.iter().any(|step| step.load.is_rate()).then(|| params.take("burstiness"));
    let burstiness = burstiness.flatten().as_ref().and_then(crate::upstream::json::number);
    for workload in &workloads {
        let groups = groups(&steps, &figures);
        for steps in &groups {
            let mut case = Case { keys: sweep::keys(steps), ..workload.clone() };
            let burstiness = burstiness.filter(|_| steps[0].load.is_rate());
            case.keys.extend(burstiness.map(|shape| ("burstiness".to_owned(), shape.into())));
            case.keys.extend(workload.keys.clone());
            case.name = name(suite, &workload.name, steps, groups.len() > 1);
            match suite.cells_of(&case) {
                Ok(cells) => {
                    figures.attach(&mut case, steps, cells[0].workload.outputs(), &params);
                    suite.cases.push(case);
                }
                Err(error) => {
                    params.note(format!("left out, because the gate would refuse it: {error}"))
                }
            }
        }
    }
    params.finish();
    Ok(())
}

/// The steps that can share a case: one kind of load, each load once, and the same objectives.
fn groups(steps: &[Step], figures: &Figures) -> Vec<Vec<Step>> {
    let mut groups: Vec<Vec<Step>> = Vec::new();
    for step in steps {
        let fits = |other: &Step| {
            other.load.is_rate() == step.load.is_rate()
                && other.load != step.load
                && figures.hold_alike(other, step)
        };
        match groups.last_mut().filter(|group| group.iter().all(fits)) {
            Some(group) => group.push(*step),
            None => groups.push(vec![*step]),
        }
    }
    groups
}

/// The benchmark's own name where that is enough, and else with its first load.
fn name(suite: &Suite, stem: &str, steps: &[Step], is_split: bool) -> String {
    let is_taken = |name: &str| suite.cases.iter().any(|case| case.name == name);
    let (stem, load) = (slug(stem), steps[0].load);
    if !is_split && !is_taken(&stem) {
        return stem;
    }
    unused(&format!("{stem}-{}{}", if load.is_rate() { "r" } else { "c" }, load.number()), is_taken)
}
