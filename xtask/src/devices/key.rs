//! The key that names some GPUs, or a machine without any.

use std::collections::BTreeMap;

use xshell::{Shell, cmd};

use super::vendor::Gpu;

pub fn gpu_key(gpus: &[Gpu]) -> String {
    let mut counts = BTreeMap::new();
    for gpu in gpus {
        let slice = gpu.slice.as_deref().unwrap_or_default();
        let model = Some(slug(&format!("{} {slice}", gpu.name))).filter(|it| !it.is_empty());
        *counts.entry(model.unwrap_or_else(|| "unknown-gpu".to_owned())).or_insert(0) += 1;
    }
    counts.iter().map(|(model, count)| format!("{model}-x{count}")).collect::<Vec<_>>().join("-")
}

pub fn cpu_key() -> String {
    let model = cpu_model().unwrap_or_else(|| std::env::consts::ARCH.to_owned());
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    format!("cpu-{}-x{cores}", slug(&model))
}

fn cpu_model() -> Option<String> {
    let shell = Shell::new().ok()?;
    if cfg!(target_os = "macos") {
        return cmd!(shell, "sysctl -n machdep.cpu.brand_string").quiet().read().ok();
    }
    let info = shell.read_file("/proc/cpuinfo").ok()?;
    let field = |name: &str| {
        let mut fields = info.lines().filter_map(|line| line.split_once(':'));
        fields.find(|(key, _)| key.trim() == name).map(|(_, value)| value.trim().to_owned())
    };
    // Arm servers give a part number and no name.
    field("model name").or_else(|| Some(format!("arm {}", field("CPU part")?)))
}

fn slug(name: &str) -> String {
    const FILLER: [&str; 6] = ["", "nvidia", "r", "tm", "cpu", "processor"];
    let name = name.to_lowercase();
    let words = name.split(|character: char| !character.is_ascii_alphanumeric());
    words.filter(|word| !FILLER.contains(word)).collect::<Vec<_>>().join("-")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::devices::VENDORS;

    #[test]
    fn keys_name_models_and_counts() {
        let names = ["NVIDIA H100 80GB HBM3", "NVIDIA H100 80GB HBM3", "NVIDIA L40S"];
        let cards = names.map(|name| Gpu::new(VENDORS[0], 0, String::new(), name.to_owned()));
        assert_eq!(gpu_key(&cards), "h100-80gb-hbm3-x2-l40s-x1");
        let nameless = Gpu::new(VENDORS[0], 0, String::new(), "NVIDIA".to_owned());
        assert_eq!(gpu_key(&[nameless]), "unknown-gpu-x1");
        assert_eq!(
            slug("Intel(R) Xeon(R) Gold 6338 CPU @ 2.00GHz"),
            "intel-xeon-gold-6338-2-00ghz"
        );
    }
}
