# shellcheck shell=bash
# The peers and the linters that Debian lacks, kept in a cache outside the checkout.

# cached_environment NAME MAKER PACKAGE... prints the folder, and makes it if need be. Another list
# of packages gets another folder, and an interrupted install starts afresh.
cached_environment() {
  local name=$1 maker=$2 cache folder
  shift 2
  cache=${ETUDE_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/etude}/environments
  folder=$cache/$name-$(cksum <<<"$maker $*" | cut -d ' ' -f 1)
  if [[ ! -e $folder/.complete ]]; then
    say "Installing $* into $folder"
    rm -rf "$folder"
    mkdir -p "$cache"
    "$maker" "$folder" "$@" >&2 || fail "could not install $*"
    touch "$folder/.complete"
  fi
  echo "$folder"
}

make_with_conda() {
  micromamba create --yes --quiet --override-channels --channel conda-forge --prefix "$@"
}

# The system's Python may be newer than any for which the pinned packages have wheels.
make_with_pip() {
  if has_command micromamba; then
    make_with_conda "$1" python=3.11 pip || return
  else
    install_packages python3-venv
    python3 -m venv "$1" || return
  fi
  "$1/bin/python" -m pip install --quiet "${@:2}"
}

# Debian's packages for Arm, unpacked. apt keeps its lists apart, so the system's stay as they are.
make_for_arm() {
  local apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64
    -o "Dir::State=$1/apt" -o Dir::State::status=/dev/null -o "Dir::Cache=$1/apt")
  local package
  mkdir -p "$1/apt/lists/partial" || return
  "${apt[@]}" update || true # the download says if it mattered
  (cd "$1/apt" && "${apt[@]}" download "${@:2}") || return
  for package in "$1"/apt/*.deb; do
    dpkg-deb --extract "$package" "$1" || return
  done
  rm -r "$1/apt"
}

find_shared() {
  ETUDE_SHARED=$(readlink -m "${ETUDE_SHARED:-../shared}")
  [[ -d $ETUDE_SHARED/peers ]] ||
    fail "$ETUDE_SHARED has no peers/; name the shared folder in ETUDE_SHARED"
  export ETUDE_SHARED ETUDE_TEST_DATA=${ETUDE_TEST_DATA:-$ETUDE_SHARED/data}
}

# check_python VARIABLE MODULE
check_python() {
  "${!1}" -c "import importlib.util, sys; sys.exit(not importlib.util.find_spec('$2'))" ||
    fail "$1 is ${!1}, which is not a Python that has $2"
}

# Takes any further conda-forge packages. Its PyTorch is far smaller than PyPI's.
# shellcheck disable=SC2120
prepare_torch() {
  local folder
  local beside=(numpy safetensors torchvision pillow timm transformers tokenizers onnx onnxruntime)
  if [[ -z ${ETUDE_TORCH_PYTHON:-} ]]; then
    if has_command micromamba; then
      folder=$(cached_environment torch make_with_conda python=3.11 'pytorch-cpu>=2.13' \
        "${beside[@]}" "$@")
    else
      folder=$(cached_environment torch make_with_pip torch "${beside[@]}")
    fi
    export ETUDE_TORCH_PYTHON=$folder/bin/python
  fi
  check_python ETUDE_TORCH_PYTHON torch
}

# Apart from PyTorch's, since Composer pins an old torch.
prepare_composer() {
  local folder
  if [[ -z ${ETUDE_COMPOSER_PYTHON:-} ]]; then
    folder=$(cached_environment composer make_with_pip mosaicml==0.32.1)
    export ETUDE_COMPOSER_PYTHON=$folder/bin/python
  fi
  check_python ETUDE_COMPOSER_PYTHON composer
}

# Borrows Composer's PyTorch, and leaves out the clients of the clouds that no test uses.
make_streaming() {
  local folder=$1 borrowed=$2 packages='import site; print(site.getsitepackages()[0])'
  "$borrowed" -m venv "$folder" &&
    "$borrowed" -c "$packages" >"$("$folder/bin/python" -c "$packages")/borrowed.pth" &&
    "$folder/bin/python" -m pip install --quiet --no-compile "${@:4}" &&
    "$folder/bin/python" -m pip install --quiet --no-deps "$3"
}

prepare_streaming() {
  local folder
  if [[ -z ${ETUDE_STREAMING_PYTHON:-} ]]; then
    prepare_composer
    folder=$(cached_environment streaming make_streaming "$ETUDE_COMPOSER_PYTHON" \
      mosaicml-streaming==0.13.0 boto3 Brotli catalogue 'numpy<2.2' python-snappy 'transformers<5' \
      'xxhash<4' 'zstd<2')
    export ETUDE_STREAMING_PYTHON=$folder/bin/python
  fi
  check_python ETUDE_STREAMING_PYTHON streaming
}

# The S3 server.
prepare_seaweedfs() {
  if [[ -z ${ETUDE_WEED:-} ]]; then
    has_command micromamba || fail "install micromamba, or name SeaweedFS's weed in ETUDE_WEED"
    ETUDE_WEED=$(cached_environment seaweedfs make_with_conda seaweedfs=4.18)/bin/weed
  fi
  export ETUDE_WEED
}

# The programs that read what the loggers write.
prepare_readers() {
  local folder
  if [[ -z ${ETUDE_READERS_PYTHON:-} ]]; then
    folder=$(cached_environment readers make_with_pip \
      tensorboard==2.22.0 wandb==0.32.0 mlflow==3.18.2)
    export ETUDE_READERS_PYTHON=$folder/bin/python
  fi
  check_python ETUDE_READERS_PYTHON mlflow
}

# Debian has only 2.6. Etude needs the OpenMP build.
prepare_onednn3() {
  if [[ -z ${ETUDE_ONEDNN3:-} ]]; then
    has_command micromamba || fail "install micromamba, or name oneDNN 3's folder in ETUDE_ONEDNN3"
    ETUDE_ONEDNN3=$(cached_environment onednn3 make_with_conda 'onednn=3.*=omp*')
  fi
  export ETUDE_ONEDNN3
}

prepare_arm() {
  install_packages "${ARM_PACKAGES[@]}"
  if [[ -z ${ETUDE_ARM_ROOT:-} ]]; then
    has_apt || fail "unpack Debian's arm64 Lua, Jansson and cmocka, and name them in ETUDE_ARM_ROOT"
    ETUDE_ARM_ROOT=$(cached_environment arm64 make_for_arm liblua5.4-0 liblua5.4-dev libjansson4 \
      libjansson-dev libcmocka0 libcmocka-dev)
  fi
  export ETUDE_ARM_ROOT
}

# The versions are pinned, since a new one would find fault with code that has not changed.
prepare_linters() {
  local linters=(stylua=2.5.2 lua-language-server=3.17.1 ruff=0.16.9) folder
  if [[ -z ${ETUDE_LINTERS:-} ]]; then
    has_command micromamba ||
      fail "install micromamba, or put ${linters[*]} in a folder and name it in ETUDE_LINTERS"
    folder=$(cached_environment linters make_with_conda "${linters[@]}")
    ETUDE_LINTERS=$folder/bin
  fi
  PATH=$ETUDE_LINTERS:$PATH
}
