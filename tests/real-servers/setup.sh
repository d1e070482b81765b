#!/usr/bin/env bash
# Installs llama-server, Piper and their models under target/real-servers. Finished steps are skipped.
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
prefix=$here/../../target/real-servers
export DO_NOT_TRACK=1 HF_HUB_DISABLE_TELEMETRY=1

main() {
  mkdir -p "$prefix/finished"
  cd -P "$prefix"
  once install_llama 'llama.cpp=9222=cpu*'
  once install_python_packages piper-tts==1.8.0 gguf==0.19.0 huggingface_hub
  once convert_model HuggingFaceTB/SmolLM2-135M-Instruct
  once download_voice en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx
  once download_voice en/en_GB/cori/high/en_GB-cori-high.onnx
  echo "llama-server and Piper are ready in $PWD"
}

# Runs a step unless it has already finished with these arguments, so a changed pin runs it again.
once() {
  local stamp
  stamp=finished/$(printf %s "$*" | tr -c 'A-Za-z0-9._-' _)
  [[ -e $stamp ]] && return
  echo "$*"
  "$@"
  touch "$stamp"
}

install_llama() {
  if ! command -v micromamba >/dev/null; then
    echo "error: micromamba is not on PATH. It installs llama-server from conda-forge;" \
      "install it and run this script again." >&2
    exit 1
  fi
  rm -rf llama
  micromamba create --yes --quiet --prefix "$PWD/llama" --override-channels --channel conda-forge "$@"
}

install_python_packages() {
  local uv=uv
  if ! uv --version >/dev/null 2>&1; then
    python3 -m pip install --quiet --upgrade --target uv uv
    uv=uv/bin/uv
  fi
  rm -rf python
  "$uv" venv --quiet --python '>=3.10' python
  "$uv" pip install --quiet --python python/bin/python "$@"
}

convert_model() {
  python/bin/hf download --quiet "$1" --local-dir checkpoint config.json tokenizer.json \
    tokenizer_config.json special_tokens_map.json merges.txt model.safetensors >/dev/null
  python/bin/python "$here/to_gguf.py" checkpoint smollm2-f16.gguf
  llama/bin/llama-quantize smollm2-f16.gguf smollm2-q8_0.gguf Q8_0 >quantize.log 2>&1 ||
    { cat quantize.log >&2; exit 1; }
  rm -r checkpoint quantize.log
}

download_voice() {
  python/bin/hf download --quiet rhasspy/piper-voices "$1" "$1.json" --local-dir download >/dev/null
  mkdir -p voices
  mv "download/$1" "download/$1.json" voices/
  rm -r download
}

main
