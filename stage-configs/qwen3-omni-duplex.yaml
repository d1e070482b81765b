# Qwen3-Omni with /v1/realtime in its duplex protocol, which takes one session at a time.

base_config: qwen3-omni.yaml
session_mode: duplex
