# For the simulator (`perf-gate sim`): the demo with a regression for the gate to catch.
# The first chunk is as large as the others, so first audio comes more than twice as late.
base_config: demo.yaml

connectors:
  shared_memory:
    extra:
      initial_codec_chunk_frames: 25
