//! A case, expanded along its axes into cells.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Map, Value};

use super::limits::{self, ConfigLimits, check_count};
use super::values::{at_least_one, duration, json_object, positive_axis, refuse};
use super::{
    capacity, dataset, goodput, probe, published, rules, score, session, threshold, visual,
};
use crate::config::keys::{Axis, CaseKeys, SuiteKeys};
use crate::config::source::Source;
use crate::config::{Cell, Dataset, FailureRate, Load, Probe, Tier, Visual, Workload};
use crate::metrics::{Limits, Outputs};

/// Sampled speech misses its end token about half as often as this.
const RUNAWAY_RATE: f64 = 0.01;
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(15 * 60);
const DEFAULT_OUTPUT_TOKENS: u32 = 100;

pub fn expand(
    source: Source,
    suite: &SuiteKeys,
    case: &CaseKeys,
    limits: &mut ConfigLimits,
) -> Result<Vec<Cell>> {
    let probe = probe::read(source, case)?;
    let case = &probe::with_defaults(source, case, probe)?;
    let range = probe.and_then(Probe::highest_load).map_or(String::new(), |it| format!("-{it}"));
    let name = case.name.get_ref();
    if name.trim().is_empty() || case.tiers.as_ref().is_some_and(Vec::is_empty) {
        return Err(
            source.error(&case.name, "a case needs a name and, if it lists `tiers`, a tier")
        );
    }
    let datasets = dataset::axis(source, case)?;
    let outputs = output_axis(source, case)?;
    let loads = load_axis(source, case)?;
    source.read(&case.name, |_| limits.take(case, [datasets.len(), outputs.len(), loads.len()]))?;
    let mut cells = Vec::new();
    for (dataset_label, dataset) in &datasets {
        for (output_tokens, visual) in &outputs {
            let output_tokens = *output_tokens;
            for &(load, requests) in &loads {
                // An axis with one value stays out of the name, except the load, which people look for.
                let mut id = vec![name.clone()];
                id.extend((datasets.len() > 1).then(|| dataset_label.clone()));
                id.extend(output_tokens.filter(|_| outputs.len() > 1).map(|n| format!("out{n}")));
                id.extend(visual.iter().filter(|_| outputs.len() > 1).map(|v| v.size.to_string()));
                id.push(load.label() + &range);
                let point = Point {
                    dataset: dataset.clone(),
                    output_tokens,
                    visual: visual.clone(),
                    load,
                    probe,
                    requests,
                };
                let cell = cell(source, suite, case, id.join("/"), point)?;
                cells.push(capacity::bound(source, case, cell)?);
            }
        }
    }
    source.read(&case.name, |_| cells.iter().try_for_each(limits::check_prompts))?;
    published::attach(source, case, &mut cells)?;
    Ok(cells)
}

/// One value from each axis.
struct Point {
    dataset: Dataset,
    output_tokens: Option<u32>,
    visual: Option<Visual>,
    load: Load,
    probe: Option<Probe>,
    requests: u32,
}

fn cell(source: Source, suite: &SuiteKeys, case: &CaseKeys, id: String, at: Point) -> Result<Cell> {
    let mut workload = Workload {
        backend: case.backend,
        endpoint: endpoint(source, case)?,
        dataset: at.dataset,
        system_prompt: case.system_prompt.as_ref().map(|text| text.get_ref().clone()),
        output_tokens: at.output_tokens,
        visual: at.visual,
        session: session::read(source, case)?,
        goodput: Limits::new(),
        load: at.load,
        probe: at.probe,
        bounds: Vec::new(),
        score: case.score.as_ref().map(|score| *score.get_ref()),
        requests: at.requests,
        seed: suite.seed.unwrap_or(0),
        extra_body: extra_body(source, case)?,
        implied_fields: Vec::new(),
        sample_rate: at_least_one(source, &case.sample_rate)?,
        channels: at_least_one(source, &case.channels)?,
    };
    score::check(source, suite, case, &workload)?;
    workload.goodput = goodput::limits(source, case, workload.outputs())?;
    let workload = probe::apply(source, case, workload)?;
    let warmup = match case.warmup.as_ref().map(|count| *count.get_ref()) {
        Some(0) => Some(0),
        _ => at_least_one(source, &case.warmup)?,
    };
    Ok(Cell {
        id,
        case: case.name.get_ref().clone(),
        references: Vec::new(),
        tiers: case.tiers.clone().unwrap_or(Tier::ALL.to_vec()),
        // Two waves: in the first, early requests can end before the last has arrived.
        warmup: warmup.unwrap_or(2 * workload.width()),
        timeout: duration(source, &case.timeout, DEFAULT_TIMEOUT)?,
        failure_rate: failure_rate(source, case, workload.outputs())?,
        policy: rules::read(source, suite, Some((case, &workload)))?.policy(workload.shape()),
        must_detect: rules::must_detect(
            source,
            case.must_detect.as_ref().or(suite.must_detect.as_ref()),
        )?,
        workload,
    })
}

/// How much each request asks for: a number of tokens, or a picture of some size.
fn output_axis(source: Source, case: &CaseKeys) -> Result<Vec<(Option<u32>, Option<Visual>)>> {
    let visuals = visual::axis(source, case)?;
    if !visuals.is_empty() {
        refuse(source, &case.output_tokens, "output_tokens", "belongs to text; use `size`")?;
        return Ok(visuals.into_iter().map(|visual| (None, Some(visual))).collect());
    }
    if !case.backend.writes() {
        let why = "does not apply to speech, whose length follows the text";
        refuse(source, &case.output_tokens, "output_tokens", why)?;
        return Ok(vec![(None, None)]);
    }
    let lengths = positive_axis(source, &case.output_tokens)?;
    Ok(lengths
        .unwrap_or(vec![DEFAULT_OUTPUT_TOKENS])
        .into_iter()
        .map(|n| (Some(n), None))
        .collect())
}

/// Each load with its number of requests: a list of `requests` pairs up with the loads.
fn load_axis(source: Source, case: &CaseKeys) -> Result<Vec<(Load, u32)>> {
    let loads = match (&case.rate, positive_axis(source, &case.concurrency)?) {
        (Some(_), caps) => open_loads(source, case, caps)?,
        (None, Some(concurrencies)) => {
            refuse(source, &case.burstiness, "burstiness", "needs a `rate`")?;
            concurrencies.into_iter().map(|concurrency| Load::Closed { concurrency }).collect()
        }
        (None, None) => {
            return Err(source.error(&case.name, "add `concurrency`, or `rate` for an open loop"));
        }
    };
    let Some(requests) = &case.requests else {
        return Err(source.error(&case.name, "add `requests`, the number that each cell measures"));
    };
    let counts = source.read(requests, |Axis(counts)| {
        counts.iter().try_for_each(|&count| check_count(count))?;
        ensure!(
            counts.len() == 1 || counts.len() == loads.len(),
            "give one number of `requests`, or one for each of the {} loads",
            loads.len()
        );
        Ok(counts.clone())
    })?;
    Ok(loads.into_iter().zip(counts.into_iter().cycle()).collect())
}

fn open_loads(source: Source, case: &CaseKeys, caps: Option<Vec<u32>>) -> Result<Vec<Load>> {
    let rates = case.rate.as_ref().map_or(Ok(Vec::new()), |rates| {
        source.read(rates, |Axis(rates)| {
            let usable = rates.iter().all(|rate| (1e-4..=1e6).contains(rate));
            ensure!(usable, "a `rate` is a positive number of requests a second; without a limit, use `concurrency` alone");
            Ok(rates.clone())
        })
    })?;
    let burstiness = case.burstiness.as_ref().map_or(Ok(1.0), |key| {
        source.read(key, |&burstiness| {
            ensure!(
                burstiness >= 0.01,
                "`burstiness` must be at least 0.01: 1 is Poisson, inf is even"
            );
            Ok(burstiness)
        })
    })?;
    let caps = caps.map_or(vec![None], |caps| caps.into_iter().map(Some).collect());
    source.read(&case.name, |_| limits::check_cells(rates.len() * caps.len()))?;
    let capped =
        |rate| caps.iter().map(move |&concurrency| Load::Open { rate, burstiness, concurrency });
    Ok(rates.into_iter().flat_map(capped).collect())
}

fn endpoint(source: Source, case: &CaseKeys) -> Result<String> {
    let Some(key) = &case.endpoint else { return Ok(case.backend.endpoint().to_owned()) };
    source.read(key, |path| {
        let plain = path.starts_with('/') && path.chars().all(|c| c.is_ascii_graphic());
        ensure!(plain, "an `endpoint` is a path, such as \"{}\"", case.backend.endpoint());
        Ok(path.clone())
    })
}

/// TOML has no null, so the fields to leave out are a list of their own.
fn extra_body(source: Source, case: &CaseKeys) -> Result<Map<String, Value>> {
    let checked = |body: Map<_, _>| case.backend.check_extra_body(&body).map(|()| body);
    let given =
        case.extra_body.as_ref().map(|key| source.read(key, |table| checked(json_object(table)?)));
    let mut body = given.transpose()?.unwrap_or_default();
    let Some(key) = &case.omit_fields else { return Ok(body) };
    body.extend(source.read(key, |names| {
        if let Some(name) = names.iter().find(|name| body.contains_key(*name)) {
            bail!("`{name}` is in `extra_body` too; keep one");
        }
        ensure!(
            names.iter().all(|name| !name.contains('.')),
            "only a top-level field can be left out; to change part of one, give it whole in `extra_body`"
        );
        checked(names.iter().map(|name| (name.clone(), Value::Null)).collect())
    })?);
    Ok(body)
}

fn failure_rate(source: Source, case: &CaseKeys, outputs: Outputs) -> Result<FailureRate> {
    let Some(key) = &case.max_failure_rate else {
        let most = if outputs.audio { RUNAWAY_RATE } else { 0.0 };
        return Ok(FailureRate { most, only_runaways: true });
    };
    source.read(key, |value| {
        let percent = value.as_str().and_then(|text| text.trim().strip_suffix('%'));
        let percent = percent.map(threshold::number).transpose()?.flatten();
        let percent = percent.filter(|percent| (0.0..100.0).contains(percent));
        let form = r#"write `max_failure_rate` as a percentage below 100, such as "0.5%" or "0%""#;
        Ok(FailureRate { most: percent.context(form)? / 100.0, only_runaways: false })
    })
}
