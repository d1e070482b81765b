# Qwen3-Omni on two H100s, with the default settings of vLLM-Omni 0.30.
# This file replaces the server's own: a key left out gets a generic default, not the model's.

async_chunk: true

connectors:
  connector_of_shared_memory:
    name: SharedMemoryConnector
    extra:
      # A frame is 80 ms of audio, so listeners get 320 ms first and then 2 s at a time.
      initial_codec_chunk_frames: 4
      codec_chunk_frames: 25
      codec_left_context_frames: 25

stages:
  # Thinker: the prompt to text. It has the first GPU to itself.
  - stage_id: 0
    devices: "0"
    gpu_memory_utilization: 0.9
    max_num_seqs: 64
    max_num_batched_tokens: 32768
    moe_backend: triton
    enable_prefix_caching: false
    trust_remote_code: true
    default_sampling_params: { temperature: 0.0, max_tokens: 2048 }

  # Talker: text to codec frames.
  - stage_id: 1
    devices: "1"
    gpu_memory_utilization: 0.6
    max_num_seqs: 64
    max_num_batched_tokens: 32768
    moe_backend: triton
    enable_prefix_caching: false
    trust_remote_code: true
    input_connectors: { from_stage_0: connector_of_shared_memory }
    default_sampling_params:
      { temperature: 0.9, top_k: 50, repetition_penalty: 1.05, max_tokens: 4096, seed: 42 }

  # Code2Wav: codec frames to samples.
  - stage_id: 2
    devices: "1"
    gpu_memory_utilization: 0.1
    max_num_seqs: 64
    max_num_batched_tokens: 65536
    enforce_eager: false
    async_scheduling: false
    enable_chunked_prefill: false
    enable_prefix_caching: false
    trust_remote_code: true
    input_connectors: { from_stage_1: connector_of_shared_memory }
    default_sampling_params:
      { temperature: 0.0, top_k: -1, top_p: 1.0, repetition_penalty: 1.1, max_tokens: 65536 }

platforms:
  cuda:
    stages:
      # Not only a matter of speed: the choice of kernel changes the audio.
      - { stage_id: 0, compilation_config: { custom_ops: ["+rotary_embedding"] } }
  musa:
    stages:
      - { stage_id: 1, hf_overrides: { quantization_config: null } }
      - { stage_id: 2, hf_overrides: { quantization_config: null } }
  npu:
    stages:
      - stage_id: 0
        devices: "0,1"
        tensor_parallel_size: 2
        gpu_memory_utilization: 0.6
        max_num_batched_tokens: 8192
        compilation_config: &piecewise { cudagraph_mode: PIECEWISE }
      - { stage_id: 1, devices: "2", max_num_batched_tokens: 8192, compilation_config: *piecewise }
      - { stage_id: 2, devices: "2", gpu_memory_utilization: 0.3, compilation_config: *piecewise }
  rocm:
    stages:
      - { stage_id: 2, enforce_eager: true }
  xpu:
    stages:
      - stage_id: 0
        devices: "0,1,2,3"
        tensor_parallel_size: 4
        <<: &no_graphs { enforce_eager: true, max_cudagraph_capture_size: 0 }
      - { stage_id: 1, devices: "4", <<: *no_graphs }
      - { stage_id: 2, devices: "4", gpu_memory_utilization: 0.3, <<: *no_graphs }
