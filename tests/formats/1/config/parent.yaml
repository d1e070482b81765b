async_chunk: true
dtype: bfloat16
stages:
  - &first
    stage_id: 0
    devices: "0"
    max_num_seqs: 16
  - <<: *first
    stage_id: 1
    devices: "1"
