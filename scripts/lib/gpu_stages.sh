# shellcheck shell=bash
# The stages of scripts/gpu-check, which sets these. It repeats lines that begin with "report:".
: "${python:?}" "${preset:?}" "${rehearsing:?}" "${built:?}" "${programs:?}"

# Runs a command, and lets the stage go on if it fails: time on a GPU is too dear to waste.
failures=()
attempt() {
  "$@" || failures+=("$*")
}

report_failures() {
  ((${#failures[@]} == 0)) && return
  printf 'failed: %s\n' "${failures[@]}"
  return 1
}

run_specs() {
  local name
  for name in "$@"; do
    attempt "$built/etude" run tests/support/run_specs.lua "tests/gpu/${name}_spec.lua"
  done
}

stage_machine() {
  nvcc --version
  cmake --version
  "$rehearsing" || nvidia-smi --query-gpu=name,driver_version --format=csv,noheader |
    sed 's/^/report: /'
}

# Where NVIDIA's Python wheels have cuDNN and NCCL, and cuBLAS in case the toolkit lacks it.
wheel_folders() {
  local nvidia
  nvidia=$("$python" -c 'import nvidia; print(list(nvidia.__path__)[0])') || return 0
  echo "$nvidia/cudnn"
  echo "$nvidia/nccl"
  [[ -e $(dirname "$(command -v nvcc)")/../include/cublasLt.h ]] || echo "$nvidia/cu13"
}

count_gpus() {
  if [[ -v CUDA_VISIBLE_DEVICES ]]; then
    awk -F , '{ print NF }' <<<"$CUDA_VISIBLE_DEVICES"
  else
    nvidia-smi --query-gpu=name --format=csv,noheader | wc -l
  fi
}

can_start_two_ranks() {
  ! "$rehearsing" && hash mpirun mpicc 2>/dev/null && (($(count_gpus) >= 2))
}

stage_build() {
  local program targets=(etude_command nccl_test) options=()
  for program in $programs; do targets+=("${program##*/}_test"); done
  if "$rehearsing"; then
    targets+=(doubles contracts_on_doubles)
  else
    targets+=(etude_cuda contracts_on_hardware describe_card)
    if can_start_two_ranks; then
      options+=(-DETUDE_WITH_MPI=ON)
      targets+=(etude_mpi)
    fi
  fi
  CMAKE_GENERATOR=Ninja CMAKE_PREFIX_PATH=${CMAKE_PREFIX_PATH:-}:$(wheel_folders | paste -sd :) \
    cmake --preset "$preset" "${options[@]}"
  cmake --build --preset "$preset" --parallel "$(nproc)" --target "${targets[@]}"

  # Without a GPU the specs would be skipped, and pass.
  "$built/etude" info --device gpu | sed -n 's/^gpu: */report: /p'
}

stage_contracts() {
  if "$rehearsing"; then
    attempt "$built/tests/gpu/contracts_on_doubles"
  else
    attempt "$built/tests/gpu/hardware/contracts_on_hardware"
    attempt "$built/tests/gpu/hardware/describe_card"
  fi
}

stage_operators() {
  local program
  for program in $programs; do attempt env ETUDE_DEVICE=gpu "$built/tests/${program}_test"; done
  run_specs operators
}

# watch TOOL COMMAND... Only our own kernels are watched, since NVIDIA's would take too long.
watch() {
  local tool=(compute-sanitizer --tool "$1" --kernel-name kns=etude_cuda --error-exitcode 1
    --report-api-errors no)
  if "$rehearsing"; then tool=(); fi
  attempt env ETUDE_DEVICE=gpu "${tool[@]}" "${@:2}"
}

stage_sanitizer() {
  local program
  if "$rehearsing"; then echo "report: without compute-sanitizer, which needs a GPU"; fi
  for program in $programs; do watch memcheck "$built/tests/${program}_test"; done
  watch racecheck "$built/tests/gpu/kernels_test" '*_cross_threads'
  watch synccheck "$built/tests/gpu/kernels_test"
}

stage_training() {
  "$built/etude" info --device gpu
  run_specs training failures
  if "$rehearsing"; then run_specs steps; else ETUDE_TEST_LONG=1 run_specs steps methods; fi
}

stage_nccl() {
  attempt "$built/tests/gpu/nccl_test"
  if can_start_two_ranks; then
    ETUDE_TEST_GPUS=$(count_gpus) run_specs ranks
  else
    echo "report: with one rank only, since two need two GPUs, mpirun and mpicc"
  fi
}

stage_speed() {
  local flags=()
  if "$rehearsing"; then flags=(--rehearse); fi
  "$python" -B scripts/bench/gpu.py "$built/etude" "${flags[@]}"
}
