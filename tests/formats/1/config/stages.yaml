base_config: parent.yaml
dtype: float16
stages:
  - stage_id: 0
    max_num_batched_tokens: 32_768
platforms:
  rocm:
    stages:
      - { stage_id: 0, enforce_eager: yes }
