//! What the gate needs to know of a resolved config, and the checks that span several settings.

use std::collections::BTreeMap;

use anyhow::{Result, bail, ensure};

use super::node::Node;
use super::{CodecChunks, Schema, Stage, legacy};
use crate::config::nearest;

/// Their product is the number of devices that one replica needs.
const PARALLEL_SIZES: [&str; 7] = [
    "tensor_parallel_size",
    "pipeline_parallel_size",
    "data_parallel_size",
    "cfg_parallel_size",
    "ulysses_degree",
    "ring_degree",
    "allgather_degree",
];
const MAX_REPLICAS: u32 = 1024;

pub fn async_chunk(root: &Node, schema: Schema, warnings: &mut Vec<String>) -> bool {
    let setting = root.get("async_chunk");
    warn_if_computed("async_chunk", setting, warnings);
    setting.and_then(Node::flag).unwrap_or(schema != Schema::Legacy)
}

pub fn stages(root: &Node, schema: Schema, warnings: &mut Vec<String>) -> Result<Vec<Stage>> {
    let mut stages = Vec::new();
    let mut claims = Claims::new();
    for node in root.items(schema.stages_key()) {
        let setting = |key: &str| {
            if schema == Schema::Legacy { legacy::setting(node, key) } else { node.get(key) }
        };
        let count = |key| setting(key).and_then(Node::count);
        let memory = setting("gpu_memory_utilization");
        let mut stage = Stage {
            id: node.stage_id().unwrap_or_default(),
            name: setting("model_stage").and_then(Node::text).map(str::to_owned),
            devices: setting("devices").and_then(Node::devices).unwrap_or_default(),
            gpu_memory_utilization: memory.and_then(Node::number),
            max_num_seqs: count("max_num_seqs"),
            replicas: count("num_replicas").unwrap_or(1),
            enforce_eager: setting("enforce_eager").and_then(Node::flag).unwrap_or(false),
            profiler_folder: setting("profiler_config")
                .and_then(|profiler| Some(profiler.get("torch_profiler_dir")?.text()?.into())),
        };
        warn_if_computed("devices", setting("devices"), warnings);
        check_batch(&stage, setting("max_num_seqs"), setting("max_num_batched_tokens"))?;
        check_devices(&stage, setting("devices"), setting("tensor_parallel_size"))?;
        if let Some(replicas) = setting("num_replicas") {
            let parallel = setting("parallel_config");
            let size = |key| count(key).or(parallel.and_then(|all| all.get(key)?.count()));
            let sizes = PARALLEL_SIZES.into_iter().filter_map(size);
            place_replicas(&mut stage, sizes.fold(1, u32::saturating_mul), &replicas.place)?;
        }
        if let (Some(share), Some(memory)) = (stage.gpu_memory_utilization, memory) {
            for device in &stage.devices {
                claims.entry(*device).or_default().push((stage.id, share, &memory.place));
            }
        }
        stages.push(stage);
    }
    warn_if_overcommitted(&claims, warnings);
    Ok(stages)
}

/// The chunk sizes of the connector nearest the output that has any.
pub fn codec_chunks(root: &Node, schema: Schema, warnings: &mut Vec<String>) -> CodecChunks {
    let parent = if schema == Schema::Legacy { root.get("runtime") } else { Some(root) };
    let defined = parent.and_then(|parent| parent.get("connectors"));
    let defined: BTreeMap<_, _> = defined.into_iter().flat_map(Node::entries).collect();
    let mut used = Vec::new();
    for stage in root.items(schema.stages_key()).iter().rev() {
        let links = ["input_connectors", "output_connectors"].map(|key| stage.get(key));
        for (key, link) in links.into_iter().flatten().flat_map(Node::entries) {
            let Some(name) = link.text().filter(|_| !link.is_interpolation()) else { continue };
            if let Some(connector) = defined.get(name) {
                used.push(*connector);
            } else if let Some(meant) = nearest(name, defined.keys().copied()) {
                let place = &link.place;
                warnings.push(format!(
                    "{place}: `{key}` names `{name}`, which is not in `connectors`; \
                     did you mean `{meant}`?"
                ));
            }
        }
    }
    let extras = used.into_iter().chain(defined.into_values()).filter_map(|it| it.get("extra"));
    let mut sizes = extras.map(|extra| CodecChunks {
        initial_frames: extra.get("initial_codec_chunk_frames").and_then(Node::count),
        frames: extra.get("codec_chunk_frames").and_then(Node::count),
        ramp: extra.get("codec_chunk_ramp").and_then(Node::counts).unwrap_or_default(),
    });
    sizes.find(|sizes| *sizes != CodecChunks::default()).unwrap_or_default()
}

/// Per device: each stage on it, its share of the memory, and where that was set.
type Claims<'a> = BTreeMap<u32, Vec<(u32, f64, &'a str)>>;

fn warn_if_overcommitted(claims: &Claims, warnings: &mut Vec<String>) {
    for (device, claims) in claims {
        let total: f64 = claims.iter().map(|(_, share, _)| share).sum();
        if total > 1.0 + 1e-9 {
            let parts = claims.iter().map(|(id, share, at)| format!("stage {id}: {share} at {at}"));
            warnings.push(format!(
                "device {device} is over-committed: `gpu_memory_utilization` adds up to {total:.2} \
                 ({}); lower one, or move a stage to another device",
                Vec::from_iter(parts).join(", ")
            ));
        }
    }
}

fn check_batch(stage: &Stage, sequences: Option<&Node>, tokens: Option<&Node>) -> Result<()> {
    if let (Some(sequences), Some(tokens)) = (sequences, tokens)
        && let (Some(most), Some(budget)) = (sequences.count(), tokens.count())
        && most > budget
    {
        bail!(
            "{}: stage {} has `max_num_seqs` {most}, above its `max_num_batched_tokens` {budget} \
             ({}); lower the first or raise the second",
            sequences.place,
            stage.id,
            tokens.place
        );
    }
    Ok(())
}

fn check_devices(stage: &Stage, devices: Option<&Node>, parallel: Option<&Node>) -> Result<()> {
    if let (Some(devices), Some(parallel)) = (devices, parallel)
        && let Some(size) = parallel.count()
        && !stage.devices.len().is_multiple_of(size as usize)
    {
        bail!(
            "{}: stage {} has `tensor_parallel_size` {size}, but its `devices` ({}) number {}; \
             list {size} for each replica",
            parallel.place,
            stage.id,
            devices.place,
            stage.devices.len()
        );
    }
    Ok(())
}

/// `devices` for just one replica is a pattern, which the server repeats on the devices that follow.
fn place_replicas(stage: &mut Stage, each: u32, place: &str) -> Result<()> {
    let Stage { id, replicas, .. } = *stage;
    ensure!(
        replicas <= MAX_REPLICAS,
        "{place}: `num_replicas` is {replicas}; write at most {MAX_REPLICAS}"
    );
    if replicas == 1 || stage.devices.len() != each as usize {
        return Ok(());
    }
    ensure!(
        stage.devices.iter().all(|device| *device < each),
        "{place}: stage {id} has `num_replicas` {replicas}, but `devices` for only one; \
         list {each} for each replica"
    );
    let shifted = |replica| stage.devices.iter().map(move |device| replica * each + device);
    stage.devices = (0..replicas).flat_map(shifted).collect();
    Ok(())
}

fn warn_if_computed(key: &str, setting: Option<&Node>, warnings: &mut Vec<String>) {
    if let Some(Node { place, .. }) = setting.filter(|node| node.is_interpolation()) {
        warnings.push(format!(
            "{place}: only the server can work out `{key}`, so the gate treats it as unset; \
             write the value out"
        ));
    }
}
