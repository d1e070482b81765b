//! Prometheus series and their text format.

use std::collections::BTreeMap;

pub const SECONDS: &[f64] =
    &[0.05, 0.1, 0.25, 0.5, 1.0, 2.0, 5.0, 10.0, 20.0, 30.0, 60.0, 120.0, 300.0];
pub const FINE_SECONDS: &[f64] =
    &[0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 60.0];
pub const RATIOS: &[f64] = &[0.1, 0.25, 0.5, 0.75, 0.9, 1.0, 1.25, 1.5, 2.0, 5.0, 10.0];
pub const SIZES: &[f64] = &[
    1024.0,
    4096.0,
    16384.0,
    65536.0,
    262144.0,
    1048576.0,
    4194304.0,
    16777216.0,
    67108864.0,
    268435456.0,
];

/// How the names of the families in vLLM-Omni 0.22 begin.
const OLD_FAMILIES: [&str; 5] =
    ["num_requests_", "e2e_", "requests_success", "audio_", "transfer_"];

/// Series by family and labels. Labels are written `,key="value"`, to follow the model's name.
/// A family without a prefix is vLLM-Omni's.
#[derive(Default)]
pub struct Registry(BTreeMap<(&'static str, String), Series>);

struct Series {
    kind: &'static str,
    sum: f64,
    count: f64,
    buckets: Vec<(f64, f64)>,
}

impl Registry {
    pub fn count(&mut self, family: &'static str, labels: &str, amount: f64) {
        self.series(family, labels, "counter", &[]).sum += amount;
    }

    pub fn set(&mut self, family: &'static str, labels: &str, value: f64) {
        self.series(family, labels, "gauge", &[]).sum = value;
    }

    pub fn observe(&mut self, family: &'static str, labels: &str, bounds: &[f64], value: f64) {
        let series = self.series(family, labels, "histogram", bounds);
        series.sum += value;
        series.count += 1.0;
        for (_, count) in series.buckets.iter_mut().filter(|(bound, _)| value <= *bound) {
            *count += 1.0;
        }
    }

    pub fn render(&self, model: &str, old: bool) -> String {
        let prefix = if old { "vllm:omni_" } else { "vllm_omni:" };
        let model = model.replace('\\', r"\\").replace('"', r#"\""#).replace('\n', r"\n");
        let (mut text, mut previous) = (String::new(), "");
        for ((family, labels), series) in &self.0 {
            let prefix = if family.contains(':') { "" } else { prefix };
            if old && !OLD_FAMILIES.iter().any(|start| family.starts_with(start)) {
                continue;
            }
            let total = if series.kind == "counter" { "_total" } else { "" };
            let name = format!("{prefix}{family}{total}");
            if std::mem::replace(&mut previous, family) != *family {
                text += &format!("# HELP {name} Simulated.\n# TYPE {name} {}\n", series.kind);
            }
            text += &series.render(&name, &format!(r#"model_name="{model}"{labels}"#));
        }
        text
    }

    fn series(
        &mut self,
        family: &'static str,
        labels: &str,
        kind: &'static str,
        bounds: &[f64],
    ) -> &mut Series {
        self.0.entry((family, labels.to_owned())).or_insert_with(|| {
            let buckets = bounds.iter().map(|&bound| (bound, 0.0)).collect();
            Series { kind, sum: 0.0, count: 0.0, buckets }
        })
    }
}

impl Series {
    fn render(&self, name: &str, labels: &str) -> String {
        let Self { kind, sum, count, buckets } = self;
        if *kind != "histogram" {
            return format!("{name}{{{labels}}} {sum:?}\n");
        }
        let bucket = |le: &str, count| format!("{name}_bucket{{le=\"{le}\",{labels}}} {count:?}\n");
        let finite: String = buckets.iter().map(|(le, n)| bucket(&format!("{le:?}"), n)).collect();
        let all = bucket("+Inf", count);
        format!("{finite}{all}{name}_count{{{labels}}} {count:?}\n{name}_sum{{{labels}}} {sum:?}\n")
    }
}
