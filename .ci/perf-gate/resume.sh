#!/bin/sh
# Runs the gate in a Buildkite job, so that a retry goes on where the job stopped. A lost agent
# uploads nothing, so the run folder is also saved as an artifact while the gate measures.
# Usage: resume.sh FOLDER perf-gate ARGUMENTS
set -eu

folder=$1
shift
key=perf-gate-saved:$folder
saves=perf-gate-out/saved

main() {
  buildkite-agent artifact download perf-gate-out/bin/perf-gate .
  chmod +x perf-gate-out/bin/perf-gate
  PATH=$PWD/perf-gate-out/bin:$PATH
  mkdir -p "$folder" "$saves"
  # Otherwise --changed-since takes our own files for part of the change.
  echo '*' > perf-gate-out/.gitignore
  restore || { echo "The earlier attempt cannot be restored; starting afresh."; rm -rf "$folder"; }

  keep_saving &
  saver=$!
  # The agent signals the whole process group, so the gate hears it. This shell stays, to save.
  trap : INT TERM
  status=0
  "$@" --resume --out "$folder" || status=$?
  kill "$saver" 2> /dev/null || true
  wait "$saver" || true
  save last || echo "The run folder was not saved for a retry."
  exit "$status"
}

restore() {
  archive=$(buildkite-agent meta-data get "$key" --default none) || return
  [ "$archive" != none ] || return 0
  buildkite-agent artifact download "$archive" . --include-retried-jobs && tar -xzf "$archive" -C "$folder"
}

# In short sleeps, so that none outlives the job. The trap lets a save that has begun end first.
keep_saving() {
  trap exit TERM
  seconds=0
  while sleep 1 && kill -0 $$; do
    seconds=$((seconds + 1))
    [ $((seconds % ${PERF_GATE_SAVE_SECONDS:-600})) -ne 0 ] || save "$seconds" || true
  done
}

# Manifests and journals are read first, so that all they name is there. Verdicts are left out:
# a retry that fails early must not pass one on. tar exits 1 if a file grew meanwhile.
save() {
  archive=$saves/$BUILDKITE_JOB_ID-$1.tar.gz
  (
    cd "$folder" || exit 2
    {
      find . -name manifest.json
      find . -name journal.jsonl
      find . -type f ! -name manifest.json ! -name journal.jsonl ! -name verdict.json ! -name 'report.*' ! -name junit.xml
    } | grep -v '/\.' | nice tar -cz --ignore-failed-read -T - || [ $? -eq 1 ]
  ) > "$archive" &&
    buildkite-agent artifact upload "$archive" &&
    buildkite-agent meta-data set "$key" "$archive" &&
    rm "$archive"
}

main "$@"
