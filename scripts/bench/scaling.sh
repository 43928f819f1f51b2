# shellcheck shell=bash disable=SC2154 # compare sets $scratch
# The comparisons of scripts/bench/compare that set Etude against itself.

LARGE_WORKLOADS=(resnet56 resnet50 gpt-small gpt2)
ROUNDS=2

# step_ms COMMAND... runs a benchmark, and prints its median step.
step_ms() {
  "$@" | sed 's/.*"step_ms": \([^,]*\),.*/\1/'
}

# take_turns TITLE COMMAND... reads lines of a label and a number from each round of the command, and
# prints each label's least as a multiple of the first label's. Noise only ever slows a run.
take_turns() {
  local round
  for ((round = 0; round < ROUNDS; round++)); do "${@:2}"; done | awk -F '\t' -v title="$1" '
    !($1 in least) { labels[count++] = $1; least[$1] = $2 }
    $2 < least[$1] { least[$1] = $2 }
    END {
      printf "%s: %s %.4g ms", title, labels[0], least[labels[0]]
      for (i = 1; i < count; i++) printf ", %s %.2fx", labels[i], least[labels[i]] / least[labels[0]]
      print ""
    }'
}

# labelled LABEL COMMAND...
labelled() {
  printf '%s\t%s\n' "$1" "$(step_ms "${@:2}")"
}

round_of_threads() {
  local bench=(build/etude bench "$1" --seconds 1)
  labelled "two threads" "${bench[@]}" --threads 2
  labelled "one thread" "${bench[@]}" --threads 1
  labelled "deterministic" "${bench[@]}" --threads 2 --deterministic
}

compare_threads() {
  for workload in "${LARGE_WORKLOADS[@]}"; do
    take_turns "$workload" round_of_threads "$workload"
  done
}

# Everything shares the first core that this script may use.
round_of_crowding() {
  local core busy
  core=$(sed -n 's/^Cpus_allowed_list:\s*\([0-9]*\).*/\1/p' /proc/self/status)
  local bench=(build/etude bench "$1" --seconds 1)
  labelled "one thread alone" taskset -c "$core" "${bench[@]}" --threads 1
  labelled "eight threads on one core" taskset -c "$core" "${bench[@]}" --threads 8
  timeout 600 taskset -c "$core" sh -c 'while :; do :; done' &
  busy=$!
  labelled "all cores beside a busy process" "${bench[@]}"
  kill "$busy"
}

compare_crowding() {
  for workload in mlp mnist resnet56; do
    take_turns "$workload" round_of_crowding "$workload"
  done
}

# growth TITLE SMALL LARGE takes the arguments of growth.lua, as one word each.
growth() {
  local sizes
  for sizes in "$2" "$3"; do
    # shellcheck disable=SC2086 # several arguments
    build/etude run scripts/bench/growth.lua $sizes
  done | awk -v title="$1" '
    NR == 1 { ms = $1; memory = $2 }
    END { printf "ten times %s: %.1fx the time, %.1fx the memory\n", title, $1 / ms, $2 / memory }'
}

compare_growth() {
  growth "the batch" "64 3 640" "640 3 640"
  growth "the depth" "64 3 640" "64 30 640"
  growth "the data set" "64 3 5000" "64 3 50000"
  growth "attention's length" "0 0 0 800" "0 0 0 8000"
}

# waiting RECIPE ARGUMENT...
waiting() {
  local root=$PWD
  (cd "$scratch" && "$root/build/etude" run "$root/scripts/bench/waiting.lua" 8 \
    "$root/scripts/recipes/$1.lua" "${@:2}" 2>errors | tail -n 1) || fail "$(<"$scratch/errors")"
}

compare_waiting() {
  find_shared
  for archive in photos/flowers cifar10/cifar10-subset camvid/camvid-240x180; do
    mkdir "$scratch/${archive%/*}"
    tar -xzf "$ETUDE_TEST_DATA/$archive.tar.gz" -C "$scratch/${archive%/*}" --strip-components 1
  done
  waiting quickstart
  waiting cifar data=cifar10
  waiting photos data=photos head_epochs=0
  waiting segmentation data=camvid ignore_index=11
  waiting text "data=$ETUDE_TEST_DATA/text/tinyshakespeare.txt"
}

compare_operators() {
  for workload in mlp mnist "${LARGE_WORKLOADS[@]}"; do
    build/etude run scripts/bench/operators.lua "$workload"
  done
}

round_of_plain() {
  labelled "ours" build/etude run scripts/bench/step.lua "$1" 2
  labelled "from plain layers" build/etude run scripts/bench/step.lua "plain-$1" 2
}

compare_plain() {
  for workload in resnet56 gpt-small; do
    take_turns "$workload" round_of_plain "$workload"
  done
}
