# Qwen3-TTS on one H100, with the default settings of vLLM-Omni 0.30 and 0.32.
# This file replaces the server's own: a key left out gets a generic default, not the model's.

async_chunk: true
model_runner: v2

connectors:
  connector_of_shared_memory:
    name: SharedMemoryConnector
    extra:
      # A frame is 80 ms of audio, so listeners get 80 ms first and then 2 s at a time.
      initial_codec_chunk_frames: 1
      codec_chunk_frames: 25
      codec_left_context_frames: 72
      codec_streaming: true
      # From 0.32 the talker decodes the first frame itself. 0.30 does not read this key.
      talker_first_audio: true
      decode_batch_max_size: 4
      connector_get_max_wait: 300
      connector_get_max_wait_first_chunk: 3000
      connector_get_sleep_s: 0.01

stages:
  # Talker: text to codec frames.
  - stage_id: 0
    devices: "0"
    gpu_memory_utilization: 0.3
    max_num_seqs: 64
    max_num_batched_tokens: 512
    max_model_len: 4096
    async_scheduling: true
    enable_prefix_caching: false
    trust_remote_code: true
    output_connectors: { to_stage_1: connector_of_shared_memory }
    default_sampling_params:
      { temperature: 0.9, top_k: 50, repetition_penalty: 1.05, min_tokens: 2, max_tokens: 4096 }
    subtalker_sampling_params: { do_sample: true, temperature: 0.9, top_k: 50, top_p: 1.0 }

  # Code2Wav: codec frames to samples.
  - stage_id: 1
    devices: "0"
    gpu_memory_utilization: 0.3
    max_num_seqs: 64
    max_num_batched_tokens: 65536
    max_model_len: 65536
    dtype: bfloat16
    enforce_eager: false
    async_scheduling: true
    enable_prefix_caching: false
    trust_remote_code: true
    input_connectors: { from_stage_0: connector_of_shared_memory }
    default_sampling_params:
      { temperature: 0.0, top_k: -1, top_p: 1.0, repetition_penalty: 1.0, max_tokens: 65536 }

platforms:
  musa: { model_runner: v1 }
  npu:
    model_runner: v1
    stages:
      - { stage_id: 0, enforce_eager: false, compilation_config: { cudagraph_mode: PIECEWISE } }
      - { stage_id: 1, compilation_config: { cudagraph_mode: PIECEWISE } }
  rocm:
    model_runner: v1
    stages:
      - { stage_id: 1, enforce_eager: true }
  xpu:
    model_runner: v1
    stages:
      - { stage_id: 1, enforce_eager: true }
