# shellcheck shell=bash
# What all scripts share. Sourcing it enters the project's root.

set -euo pipefail
cd "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/../.."

say() {
  printf '==> %s\n' "$*" >&2
}

fail() {
  printf 'error: %s\n' "$*" >&2
  exit 1
}

# Prints the comment at the top of the running script, given by its path in the project.
usage() {
  sed -n '/^# shellcheck/q; 2,$s/^# \{0,1\}//p' "$1"
}

# other_argument SCRIPT ARGUMENT answers --help, and refuses anything else.
other_argument() {
  if [[ $2 == -h || $2 == --help ]]; then
    usage "$1"
    exit 0
  fi
  printf "error: unknown argument '%s'\n\n" "$2" >&2
  usage "$1" >&2
  exit 2
}

# A folder that has been configured before keeps its generator.
configure() {
  CMAKE_GENERATOR=${CMAKE_GENERATOR:-Ninja} cmake --preset "$1" --log-level=WARNING >/dev/null
}

build() {
  say "Building ($1)"
  configure "$1"
  cmake --build --preset "$1" --parallel "$(nproc)" >&2
}
