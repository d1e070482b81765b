#!/usr/bin/env bash
# Installs vLLM-Omni's front end, and model folders without weights, under target/real-servers/omni.
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
prefix=$here/../../../target/real-servers/omni
export VLLM_NO_USAGE_STATS=1 DO_NOT_TRACK=1 HF_HUB_DISABLE_TELEMETRY=1

main() {
  mkdir -p "$prefix"
  cd -P "$prefix"
  local recipe
  recipe=$(cat "$here"/{setup.sh,requirements.txt,models.py} | sha256sum)
  if [[ $(cat finished 2>/dev/null) != "$recipe" ]]; then
    rm -rf finished env tokenizer models cache
    install_packages
    write_models
    echo "$recipe" >finished
  fi
  echo "vLLM-Omni's front end is ready in $PWD"
}

install_packages() {
  if ! command -v micromamba >/dev/null; then
    echo "error: micromamba is not on PATH. It installs PyTorch from conda-forge;" \
      "install it and run this script again." >&2
    exit 1
  fi
  local conda=(--yes --quiet --prefix "$PWD/env" --override-channels --channel conda-forge)
  micromamba create "${conda[@]}" python=3.12 uv 'pytorch=2.13.0=cpu_generic*' 'torchvision=0.28.0=cpu*'
  # PyPI's torchaudio needs CUDA. This one is built for an older torch, and imports all the same.
  micromamba install "${conda[@]}" --no-deps 'torchaudio=2.10.0=cpu_py312*'
  env/bin/uv pip install --quiet --python env/bin/python --no-deps --requirement "$here/requirements.txt"
  # CUDA kernels, which cannot load here.
  find env/lib/python3.12/site-packages/vllm -name '*.so' -size +1M -delete
  # These start the real engine, which has no CPU mode and connects a socket to a public address.
  rm -f env/bin/vllm env/bin/vllm-omni
}

write_models() {
  env/bin/hf download --quiet HuggingFaceTB/SmolLM2-135M-Instruct tokenizer.json tokenizer_config.json \
    --local-dir tokenizer >/dev/null
  env/bin/python "$here/models.py" tokenizer models
}

main
