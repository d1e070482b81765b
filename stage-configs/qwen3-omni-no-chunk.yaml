# Qwen3-Omni with each stage waiting for the whole output of the one before: audio comes at the end.

base_config: qwen3-omni.yaml
async_chunk: false
