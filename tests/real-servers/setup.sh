#!/usr/bin/env bash
# Installs llama-server, Piper, whisper-server and their models under target/real-servers.
# Finished steps are skipped.
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
prefix=$here/../../target/real-servers
export DO_NOT_TRACK=1 HF_HUB_DISABLE_TELEMETRY=1

main() {
  mkdir -p "$prefix/finished"
  cd -P "$prefix"
  once install_from_conda llama 'llama.cpp=9222=cpu*'
  # It brings its own ggml, so it cannot share llama.cpp's folder.
  once install_from_conda whisper whisper.cpp=1.8.3
  once install_python_packages piper-tts==1.8.0 gguf==0.19.0 safetensors==0.8.0 huggingface_hub \
    jiwer==4.0.0 zhon==2.1.1 zhconv==1.4.3
  once convert_model HuggingFaceTB/SmolLM2-135M-Instruct
  once convert_whisper openai/whisper-tiny
  once download_voice en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx
  once download_voice en/en_GB/cori/high/en_GB-cori-high.onnx
  echo "llama-server, Piper and whisper-server are ready in $PWD"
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

# install_from_conda FOLDER PACKAGE
install_from_conda() {
  if ! command -v micromamba >/dev/null; then
    echo "error: micromamba is not on PATH. It installs $2 from conda-forge;" \
      "install it and run this script again." >&2
    exit 1
  fi
  rm -rf "$1"
  micromamba create --yes --quiet --prefix "$PWD/$1" --override-channels --channel conda-forge "$2"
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

# conda-forge's build uses no AVX, and is then far faster with 8-bit weights than with f16.
convert_whisper() {
  python/bin/hf download --quiet "$1" --local-dir whisper-checkpoint config.json vocab.json \
    preprocessor_config.json model.safetensors >/dev/null
  python/bin/python "$here/to_ggml.py" whisper-checkpoint whisper-f16.bin
  whisper/bin/whisper-quantize whisper-f16.bin whisper-q8_0.bin q8_0 >quantize.log 2>&1 ||
    { cat quantize.log >&2; exit 1; }
  rm -r whisper-checkpoint whisper-f16.bin quantize.log
}

download_voice() {
  python/bin/hf download --quiet rhasspy/piper-voices "$1" "$1.json" --local-dir download >/dev/null
  mkdir -p voices
  mv "download/$1" "download/$1.json" voices/
  rm -r download
}

main
