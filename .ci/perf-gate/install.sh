#!/bin/sh
# Puts a static perf-gate for this machine's architecture into FOLDER.
# Usage: install.sh FOLDER [RELEASE SHA256]
set -eu

main() {
  work=$(mktemp -d)
  trap 'rm -rf "$work"' EXIT
  target=$(uname -m)-unknown-linux-gnu
  if [ $# -gt 1 ]; then
    download "$2" "$3"
  else
    # EDIT: `download RELEASE SHA256`, or `compile` with the arguments of `cargo install`.
    compile --path xtask
  fi
  mkdir -p "$1"
  install -m 755 "$work/perf-gate" "$1/perf-gate"
  if [ -n "${GITHUB_PATH:-}" ]; then echo "$1" >> "$GITHUB_PATH"; fi
}

# The pin is that of the release's SHA256SUMS, so it holds for every architecture.
download() {
  archive=perf-gate-$target.tar.gz
  fetch "${1%/}" SHA256SUMS "$2"
  listed=$(grep -F "  $archive" "$work/SHA256SUMS") || fail "the release has no $archive"
  fetch "${1%/}" "$archive" "${listed%% *}"
  tar -xzf "$work/$archive" -C "$work" perf-gate
}

fetch() {
  curl --fail --silent --show-error --location --retry 3 --max-time 300 --output "$work/$2" --url "$1/$2" ||
    fail "cannot download $2"
  found=$(sha256sum < "$work/$2" | cut -d ' ' -f 1)
  [ "$found" = "$3" ] || fail "refusing $2: its SHA-256 is $found, not '$3'"
}

# Naming the target keeps the flag from build scripts and macros, which cannot be static.
compile() {
  RUSTFLAGS='-C target-feature=+crt-static' cargo install --locked --target "$target" --root "$work" "$@"
  mv "$work/bin/perf-gate" "$work"
}

fail() {
  echo "error: $1" >&2
  exit 1
}

main "$@"
