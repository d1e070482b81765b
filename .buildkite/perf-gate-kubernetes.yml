# Runs the pipeline that PERF_GATE_PIPELINE names (pr, nightly or release) in pods of Buildkite's
# Agent Stack for Kubernetes. PERF_GATE_IMAGE is the server's image; it needs git and GNU tar.
# Load it with: buildkite-agent pipeline upload .buildkite/perf-gate-kubernetes.yml

# EDIT: the queues, how many pods may measure at once, and the pod. Add a volume for the models' cache.
gpu: &gpu
  agents: { queue: kubernetes-gpu }
  concurrency: 3
  concurrency_group: perf-gate/kubernetes-gpu
  plugins:
    - kubernetes:
        podSpec:
          containers:
            - image: ${PERF_GATE_IMAGE?}
              resources:
                # Cores of its own keep the pod's neighbours out of the timings.
                limits: { nvidia.com/gpu: 1, cpu: "16", memory: 96Gi }
              volumeMounts:
                - { name: shm, mountPath: /dev/shm }
          tolerations:
            - { key: nvidia.com/gpu, operator: Exists, effect: NoSchedule }
          volumes:
            - { name: shm, emptyDir: { medium: Memory } }
# The stack's own image has no Cargo, so .ci/perf-gate/install.sh must download a release.
cpu: &cpu
  agents: { queue: kubernetes }

steps:
  # The machines above, with the other file's steps.
  - <<: *cpu
    label: Load perf-gate
    timeout_in_minutes: 10
    command: |
      machines=$$(sed '/^steps:/,$$d' .buildkite/perf-gate-kubernetes.yml)
      steps=$$(sed -n '/^env:/,$$p' ".buildkite/perf-gate-$${PERF_GATE_PIPELINE:-pr}.yml")
      printf '%s\n' "$$machines" "$$steps" | buildkite-agent pipeline upload
