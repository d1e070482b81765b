#!/usr/bin/env bash
# Runs the gate on both real servers and checks that what it recorded is right, however slow it was.
set -euo pipefail

if [[ $# -ne 1 || ! -x $1 ]]; then
  echo "usage: $0 PATH-TO-PERF-GATE" >&2
  exit 2
fi
binary=$(realpath "$1")
here=$(cd "$(dirname "$0")" && pwd)

# The servers take every core of a small runner, and nothing here depends on the client being prompt.
export PERF_GATE_CLIENT_SLACK=1h

main() {
  command -v jq >/dev/null || fail "jq is not on PATH; install it"
  "$here/setup.sh"
  enter_scratch_copy

  run_gate llama
  every_request llama "has 16 output tokens" '.output_tokens == 16'
  every_request llama "counts the prompt and its template" '.input_tokens > 8'
  every_request llama "streamed text" '(.text | length > 0) and (.text_chunks | length > 1)'

  run_gate piper
  every_request piper "is 22,050 Hz mono, as the server says" \
    '.audio_format == {sample_rate: 22050, channels: 1, rate_from: "response"}'
  every_request piper "has 0.5 to 30 s of audio" \
    '[.audio_chunks[].samples] | add / 22050 | . > 0.5 and . < 30'

  run_probes
}

# A busy runner may drift, so only the figures that do not depend on its speed are held to a value.
run_probes() {
  local status=0
  sed -i 's/^duration = .*/duration = "10s"/' tests/real-servers/perf-gate.toml
  gate run --suite piper-probes --out piper-probes || status=$?
  no_server_is_left
  [[ $status -eq 1 || $status -eq 3 ]] || fail "piper-probes: the status is $status"
  every_request piper-probes "succeeded or was cancelled" \
    '.outcome == if .phase == "cancelled" then "cancelled" else "completed" end'
  probe_shows sustained/c1 "ran for its time" '.duration >= 9.99 and .memory_drift >= 0'
  probe_shows slow-reader/c1 "got all its audio" '.audio_delivered_share == 1'
  probe_shows cancel/c1 "saw the count fall" '.cancel_ms > 0 and .after_cancel_slowdown > 0'
}

# probe_shows CELL CLAIM JQ-CONDITION
probe_shows() {
  jq -e --arg cell "$1" "first(.measurements[] | select(.cell == \$cell)).values | $3" \
    piper-probes/manifest.json >/dev/null || fail "$1 does not show that it $2"
  echo "ok: $1 $2"
}

enter_scratch_copy() {
  scratch=$(realpath "$(mktemp -d)")
  trap 'rm -rf "$scratch"' EXIT
  mkdir -p "$scratch/tests/real-servers" "$scratch/target"
  ln -s "$here/../../target/real-servers" "$scratch/target/real-servers"
  cp "$here/piper_server.py" "$scratch/tests/real-servers"
  # An objective is a claim about speed, which a busy runner may miss. The capacity case needs its own.
  # Nothing here is gained by more requests.
  sed -e '/^objective = /d' -e 's/^requests = 10$/requests = 4/' "$here/perf-gate.toml" \
    >"$scratch/tests/real-servers/perf-gate.toml"
  cd "$scratch"
}

gate() {
  "$binary" --config tests/real-servers/perf-gate.toml "$@"
}

run_gate() {
  local suite=$1 status=0 verdict
  gate baseline record --suite "$suite" --runs 2 --version 1.0.0 --reason "Correctness check"
  no_server_is_left
  gate run --suite "$suite" --out "$suite" || status=$?
  no_server_is_left
  verdict=$(jq -r .verdict "$suite/verdict.json")
  case $verdict/$status in
    pass/0 | regressed/1 | inconclusive/3) echo "ok: $suite was judged against its baseline" ;;
    *) fail "$suite: the verdict is $verdict, with status $status" ;;
  esac
  every_request "$suite" "succeeded" '.outcome == "completed"'
}

# every_request SUITE CLAIM JQ-CONDITION
every_request() {
  local records=("$1"/requests/*.jsonl) total wrong
  total=$(jq -s length "${records[@]}")
  wrong=$(jq -c "select(($3) | not)" "${records[@]}")
  [[ $total -gt 0 ]] || fail "$1: no request was recorded"
  [[ -z $wrong ]] || fail "$1: not every request $2:"$'\n'"$wrong"
  echo "ok: each of $total $1 requests $2"
}

# A server runs in the config's folder, which nothing else has entered.
no_server_is_left() {
  local process
  for process in /proc/[0-9]*; do
    if [[ $process/cwd -ef $scratch/tests/real-servers ]]; then
      fail "process ${process#/proc/} outlived the gate: $(tr '\0' ' ' <"$process/cmdline")"
    fi
  done
}

fail() {
  echo "error: $1" >&2
  exit 1
}

main
