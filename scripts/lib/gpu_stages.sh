# shellcheck shell=bash
# The stages of scripts/gpu-check, which sets these. It repeats lines that begin with "report:".
: "${python:?}" "${preset:?}" "${rehearsing:?}" "${built:?}" "${programs:?}"

run_specs() {
  local name
  for name in "$@"; do
    "$built/etude" run tests/support/run_specs.lua "tests/gpu/${name}_spec.lua"
  done
}

stage_machine() {
  nvcc --version
  cmake --version
  "$rehearsing" || nvidia-smi --query-gpu=name,driver_version --format=csv,noheader |
    sed 's/^/report: /'
}

wheels_folder() {
  "$python" -c 'import nvidia.cudnn as wheel; print(wheel.__path__[0])' || true
}

stage_build() {
  local program targets=(etude_command)
  for program in $programs; do targets+=("${program##*/}_test"); done
  if "$rehearsing"; then
    targets+=(doubles contracts_on_doubles)
  else
    targets+=(etude_cuda contracts_on_hardware describe_card)
  fi
  CMAKE_GENERATOR=Ninja CMAKE_PREFIX_PATH=${CMAKE_PREFIX_PATH:-$(wheels_folder)} \
    cmake --preset "$preset"
  cmake --build --preset "$preset" --parallel "$(nproc)" --target "${targets[@]}"

  # Without a GPU the specs would be skipped, and pass.
  "$built/etude" info --device gpu | sed -n 's/^gpu: */report: /p'
}

stage_contracts() {
  if "$rehearsing"; then
    "$built/tests/gpu/contracts_on_doubles"
  else
    "$built/tests/gpu/hardware/contracts_on_hardware"
    "$built/tests/gpu/hardware/describe_card"
  fi
}

stage_operators() {
  local program
  for program in $programs; do ETUDE_DEVICE=gpu "$built/tests/${program}_test"; done
  run_specs operators
}

# Only our own kernels are watched, since NVIDIA's would take too long.
stage_sanitizer() {
  local tool watched=(env ETUDE_DEVICE=gpu "$built/tests/gpu/kernels_test")
  if "$rehearsing"; then
    "${watched[@]}"
    echo "report: without compute-sanitizer, which needs a GPU"
    return
  fi
  for tool in memcheck racecheck synccheck; do
    compute-sanitizer --tool "$tool" --kernel-name kns=etude_cuda --error-exitcode 1 \
      --target-processes all --report-api-errors no "${watched[@]}"
  done
}

stage_training() {
  "$built/etude" info --device gpu
  run_specs training steps failures
  "$rehearsing" || run_specs methods
}

stage_speed() {
  local flags=()
  if "$rehearsing"; then flags=(--rehearse); fi
  "$python" -B scripts/bench/gpu.py "$built/etude" "${flags[@]}"
}
