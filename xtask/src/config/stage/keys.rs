//! The keys that we know, and their types. Every set is open: each release adds to them.

use super::node::{Node, Value};

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Flag,
    Count,
    Index,
    Integer,
    /// A count, or -1 for whatever fits.
    Length,
    Number,
    Fraction,
    Text,
    Devices,
    Runner,
    /// A stage's own runner, or null for the pipeline's.
    StageRunner,
    Counts,
    /// Counts, which may also be one text with commas.
    Ramp,
    List,
    Map,
    Any,
}

impl Kind {
    pub fn admits(self, node: &Node) -> bool {
        let is_count = |node: &Node| node.count().is_some_and(|count| count > 0);
        match self {
            Self::Flag => node.flag().is_some(),
            Self::Count => is_count(node),
            Self::Index => matches!(node.value, Value::Integer(0..)),
            Self::Integer => matches!(node.value, Value::Integer(_)),
            Self::Length => matches!(node.value, Value::Integer(-1 | 1..)),
            Self::Number => node.number().is_some_and(f64::is_finite),
            Self::Fraction => node.number().is_some_and(|share| share > 0.0 && share <= 1.0),
            Self::Text => node.text().is_some(),
            Self::Devices => node.devices().is_some(),
            Self::Runner => matches!(node.text(), Some("v1" | "v2")),
            Self::StageRunner => node.is_null() || Self::Runner.admits(node),
            Self::Ramp => {
                let is_ramp = |counts: Vec<u32>| !counts.contains(&0);
                Self::Counts.admits(node) || node.counts().is_some_and(is_ramp)
            }
            Self::Counts => match &node.value {
                Value::List(items) => items.iter().all(is_count),
                _ => is_count(node),
            },
            Self::List => matches!(node.value, Value::List(_)),
            Self::Map => node.is_map(),
            Self::Any => true,
        }
    }

    pub fn expected(self) -> &'static str {
        match self {
            Self::Flag => "true or false",
            Self::Count => "a whole number, 1 or more",
            Self::Index => "a whole number, 0 or more",
            Self::Integer => "a whole number",
            Self::Length => "a whole number, 1 or more, or -1",
            Self::Number => "a number",
            Self::Fraction => "a fraction above 0 and at most 1, such as 0.9",
            Self::Text => "text",
            Self::Devices => "device indices in quotes, such as \"0\" or \"0,1\"",
            Self::Runner | Self::StageRunner => "v1 or v2",
            Self::Counts | Self::Ramp => "a whole number, 1 or more, or a list of them",
            Self::List => "a list",
            Self::Map => "a map of `key: value` settings",
            Self::Any => "anything",
        }
    }
}

/// Names, between spaces, grouped by type.
pub type Table = &'static [(Kind, &'static str)];

pub fn all(tables: &[Table]) -> impl Iterator<Item = (&'static str, Kind)> {
    let groups = tables.iter().copied().flatten();
    groups.flat_map(|(kind, names)| names.split_whitespace().map(|name| (name, *kind)))
}

pub fn kind(tables: &[Table], key: &str) -> Option<Kind> {
    all(tables).find(|(name, _)| *name == key).map(|(_, kind)| kind)
}

pub const DEPLOY_TOP: Table = &[
    (Kind::Flag, "async_chunk cuda_mps"),
    (Kind::Index, "active_stream_window"),
    (Kind::Text, "base_config pipeline session_mode"),
    (Kind::Runner, "model_runner"),
    (Kind::List, "stages edges"),
    (Kind::Map, "connectors platforms duplex_session forced_aligner speech_cache"),
];

pub const LEGACY_TOP: Table =
    &[(Kind::Flag, "async_chunk"), (Kind::List, "stage_args"), (Kind::Map, "runtime")];

pub const LEGACY_TOP_RUNTIME: Table =
    &[(Kind::Flag, "enabled"), (Kind::List, "edges"), (Kind::Map, "defaults connectors")];

pub const PLATFORM: Table =
    &[(Kind::Runner, "model_runner"), (Kind::Flag, "cuda_mps"), (Kind::List, "stages")];

/// Engine settings that the top of a deploy file can give to every stage.
pub const PIPELINE_WIDE: Table = &[
    (Kind::Flag, "trust_remote_code enable_prefix_caching enable_chunked_prefill"),
    (Kind::Count, "data_parallel_size pipeline_parallel_size"),
    (Kind::Text, "dtype distributed_executor_backend custom_voice_dir"),
    (Kind::Any, "quantization weight_transfer_config"),
];

/// A stage's own keys, which do not go to its engine.
pub const STAGE: Table = &[
    (Kind::Index, "stage_id"),
    (Kind::StageRunner, "model_runner"),
    (Kind::Flag, "async_chunk"),
    (Kind::Map, "input_connectors output_connectors default_sampling_params"),
    (Kind::Map, "default_pooling_params engine_args engine_extras runtime"),
];

/// Where a stage runs; written in the stage or under its `runtime`.
pub const PLACEMENT: Table =
    &[(Kind::Devices, "devices"), (Kind::Count, "num_replicas"), (Kind::Map, "env")];

pub const LEGACY_RUNTIME: Table = &[(Kind::Flag, "process"), (Kind::Count, "max_batch_size")];

pub const LEGACY_STAGE: Table = &[
    (Kind::Flag, "final_output is_comprehension"),
    (Kind::Text, "stage_type final_output_type custom_process_input_func"),
    (Kind::List, "engine_input_source"),
    (Kind::Map, "tts_args"),
];

/// Engine settings that the deploy schema has fields for.
pub const ENGINE_FIELDS: Table = &[
    (Kind::Fraction, "gpu_memory_utilization"),
    (Kind::Length, "max_model_len"),
    (
        Kind::Count,
        "max_num_seqs max_num_batched_tokens tensor_parallel_size sequence_parallel_size \
         cfg_parallel_size vae_patch_parallel_size ulysses_degree ring_degree allgather_degree",
    ),
    (Kind::Index, "silence_ban_frames"),
    (Kind::Number, "mm_processor_cache_gb boundary_ratio flow_shift"),
    (
        Kind::Flag,
        "enforce_eager async_scheduling enable_expert_parallel disable_hybrid_kv_cache_manager \
         skip_mm_profiling enable_flashinfer_autotune step_execution vae_use_slicing \
         vae_use_tiling enable_cpu_offload enable_layerwise_offload use_hsdp \
         enable_diffusion_pipeline_profiler",
    ),
    (
        Kind::Text,
        "config_format load_format tokenizer_mode model_class_name cache_backend \
         diffusion_attention_backend",
    ),
    (Kind::Map, "subtalker_sampling_params profiler_config"),
    (
        Kind::Any,
        "compilation_config cache_config mamba_ssm_cache_dtype ulysses_mode vae_parallel_mode \
         text_encoder_tp_size hsdp_shard_size hsdp_replicate_size hsdp_weight_load_strategy \
         diffusion_load_format lora_path lora_backend lora_scale diffusers_load_kwargs \
         diffusers_call_kwargs diffusion_quantization_config fastvideo_vsa_topk \
         diffusion_attention_config diffusion_compile_granularity diffusion_compile_dynamic \
         enable_cuda_graph_decode fa_deterministic video_output_transport enable_cache_dit_summary \
         vae_fast_path vae_encode_fast_path diffusion_kv_cache_dtype diffusion_kv_cache_skip_steps \
         diffusion_kv_cache_skip_layers enable_multithread_weight_load \
         enable_broadcast_weight_load num_weight_load_threads diffusion_offload_config \
         enable_distributed_layerwise_offload dlo_use_allgather dlo_resident_layers \
         dlo_host_registration_limit_gib host_weight_runtime_mode host_weight_runtime_root \
         max_generated_image_size tts_max_instructions_length",
    ),
];

pub const ENGINE_EXTRAS: Table = &[
    (Kind::Index, "max_cudagraph_capture_size kv_cache_memory_bytes"),
    (Kind::Count, "block_size"),
    (Kind::Flag, "skip_tokenizer_init enable_sleep_mode disable_log_stats"),
    (
        Kind::Text,
        "moe_backend attention_backend linear_backend kv_cache_dtype model_stage model_arch \
         worker_type worker_cls scheduler_cls engine_output_type hf_config_name \
         custom_process_next_stage_input_func",
    ),
    (
        Kind::Any,
        "hf_overrides additional_config attention_config parallel_config speculative_config \
         limit_mm_per_prompt mm_processor_kwargs media_io_kwargs omni_kv_config",
    ),
];

pub const SAMPLING: Table = &[
    (
        Kind::Number,
        "temperature top_p min_p repetition_penalty presence_penalty frequency_penalty \
         guidance_scale guidance_scale_2 guidance_rescale",
    ),
    (Kind::Integer, "top_k seed"),
    (Kind::Count, "max_tokens num_inference_steps"),
    (Kind::Index, "min_tokens n_tokens"),
    (Kind::Flag, "ignore_eos detokenize do_sample skip_special_tokens"),
    (Kind::List, "stop_token_ids"),
];

pub const CONNECTOR: Table = &[(Kind::Text, "name"), (Kind::Map, "extra")];

pub const CONNECTOR_EXTRA: Table = &[
    (Kind::Flag, "codec_streaming"),
    (Kind::Index, "initial_codec_chunk_frames codec_left_context_frames decode_batch_max_size"),
    (Kind::Counts, "codec_chunk_frames"),
    (Kind::Ramp, "codec_chunk_ramp"),
    (
        Kind::Number,
        "connector_get_sleep_s connector_get_max_wait connector_get_max_wait_first_chunk",
    ),
    (Kind::Any, "codec_right_context_frames"),
];
