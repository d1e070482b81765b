# For the simulator (`perf-gate sim`), not for a real model: three stages in the manner of
# Qwen3-Omni, which serve both speech and chat.
async_chunk: true

connectors:
  shared_memory:
    name: SharedMemoryConnector
    extra:
      # A codec frame is 80 ms. A short first chunk gets audio to the listener early.
      initial_codec_chunk_frames: 4
      codec_chunk_frames: 25

stages:
  - stage_id: 0 # thinker: text
    max_num_seqs: 16
    output_connectors: { to_stage_1: shared_memory }
  - stage_id: 1 # talker: codec frames
    max_num_seqs: 16
    input_connectors: { from_stage_0: shared_memory }
    output_connectors: { to_stage_2: shared_memory }
  - stage_id: 2 # code2wav: audio
    max_num_seqs: 16
    input_connectors: { from_stage_1: shared_memory }
