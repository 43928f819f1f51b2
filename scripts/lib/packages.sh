# shellcheck shell=bash
# The system packages that the scripts need, under Debian's names.

# shellcheck disable=SC2034 # the scripts that source this file use them
{
  BUILD_PACKAGES=(gcc libc6-dev cmake ninja-build pkgconf liblua5.4-dev lua5.4 lua-argparse
    libdnnl-dev zlib1g-dev libcurl4-openssl-dev libssl-dev ca-certificates dataset-fashion-mnist
    libjansson-dev libjpeg-dev libpng-dev libpcre2-dev libutf8proc-dev libdlpack-dev libzstd-dev
    libxxhash-dev libbz2-dev libbrotli-dev libsnappy-dev)
  MPI_PACKAGES=(libopenmpi-dev openmpi-bin)
  TEST_PACKAGES=(g++ locales libcmocka-dev lua-busted lua-socket bsdutils valgrind liblua5.1-0-dev
    dpkg-dev file groff-base iproute2 "${MPI_PACKAGES[@]}")
  LONG_TEST_PACKAGES=(git make luarocks)
  ARM_PACKAGES=(gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user)
  FUZZ_PACKAGES=(clang libclang-rt-dev llvm)
  LINT_PACKAGES=(git jq clang-format clang-tidy libomp-dev lua-check shellcheck)
}

has_command() {
  command -v "$1" >/dev/null
}

has_header() {
  printf '#include <%s>\n' "$1" | "${CC:-cc}" -E -x c - >/dev/null
}

has_rock() {
  "$(command -v lua5.4 || echo lua)" -e "assert(package.searchpath('$1', package.path))"
}

has_apt() {
  has_command apt-get && has_command dpkg-query
}

# Looks for the thing itself, so that it counts wherever it came from.
is_present() {
  case $1 in
    gcc) has_command "${CC:-cc}" ;;
    g++) has_command "${CXX:-c++}" ;;
    libc6-dev) has_header stdio.h ;;
    ninja-build) has_command ninja ;;
    pkgconf) has_command pkg-config ;;
    liblua5.4-dev) pkg-config lua5.4 || pkg-config lua-5.4 || pkg-config 'lua >= 5.4' ;;
    liblua5.1-0-dev) ! has_apt || pkg-config lua5.1 ;;
    lua5.4) has_command lua5.4 || [[ $(lua -v) == 'Lua 5.4'* ]] ;;
    lua-argparse) has_rock argparse ;;
    lua-busted) has_rock busted.runner ;;
    lua-socket) has_rock socket ;;
    lua-check) has_command luacheck ;;
    libdnnl-dev) has_header dnnl.h ;;
    zlib1g-dev) has_header zlib.h ;;
    libcurl4-openssl-dev) pkg-config libcurl ;;
    libssl-dev) pkg-config libcrypto ;;
    libdlpack-dev) ! has_apt || has_header dlpack/dlpack.h ;;
    libjansson-dev) pkg-config jansson ;;
    libjpeg-dev) pkg-config libjpeg ;;
    libpng-dev) pkg-config libpng ;;
    libpcre2-dev) pkg-config libpcre2-8 ;;
    libutf8proc-dev) pkg-config libutf8proc ;;
    libzstd-dev) pkg-config libzstd ;;
    libxxhash-dev) pkg-config libxxhash ;;
    libbz2-dev) has_header bzlib.h ;;
    libbrotli-dev) pkg-config libbrotlidec libbrotlienc ;;
    libsnappy-dev) has_header snappy-c.h ;;
    libcmocka-dev) pkg-config cmocka ;;
    libopenmpi-dev) has_command mpicc && CC=mpicc has_header mpi.h ;;
    openmpi-bin) has_command mpirun ;;
    iproute2) has_command ip ;;
    bsdutils) has_command script ;;
    groff-base) has_command groff ;;
    gcc-aarch64-linux-gnu) has_command aarch64-linux-gnu-gcc ;;
    libc6-dev-arm64-cross) CC=aarch64-linux-gnu-gcc has_header gnu/stubs-lp64.h ;;
    qemu-user) has_command qemu-aarch64 ;;
    python3-venv) python3 -c 'import ensurepip, venv' ;;
    # Other systems do without these, or ship them inside other packages.
    ca-certificates | dataset-fashion-mnist | dpkg-dev | libomp-dev | libclang-rt-dev | llvm)
      ! has_apt || [[ $(dpkg-query -W -f '${db:Status-Status}' "$1") == installed ]]
      ;;
    locales) ! has_apt || [[ -e /usr/share/i18n/locales/de_DE ]] ;;
    time) [[ -x /usr/bin/time ]] ;;
    *) has_command "$1" ;;
  esac 2>/dev/null
}

describe_package() {
  case $1 in
    gcc) echo "a C compiler" ;;
    g++) echo "a C++20 compiler" ;;
    libc6-dev) echo "the C library's headers" ;;
    ninja-build) echo "Ninja" ;;
    cmake) echo "CMake 3.25 or later" ;;
    pkgconf) echo "pkg-config" ;;
    liblua5.4-dev) echo "Lua 5.4 as a shared library, with headers" ;;
    lua5.4) echo "the Lua 5.4 interpreter" ;;
    lua-argparse | lua-busted) echo "the rock ${1#lua-}, for Lua 5.4" ;;
    lua-socket) echo "the rock luasocket, for Lua 5.4" ;;
    lua-check) echo "luacheck" ;;
    libdnnl-dev) echo "oneDNN 2.6 or 3.x, with headers" ;;
    zlib1g-dev) echo "zlib, with headers" ;;
    libcurl4-openssl-dev) echo "libcurl 7.85 or later, with headers" ;;
    libssl-dev) echo "OpenSSL 3, with headers" ;;
    libjansson-dev) echo "Jansson 2.11 or later, with headers" ;;
    libjpeg-dev) echo "libjpeg-turbo, with headers" ;;
    libpng-dev) echo "libpng 1.6, with headers" ;;
    libpcre2-dev) echo "PCRE2, with headers" ;;
    libutf8proc-dev) echo "utf8proc, with headers" ;;
    libzstd-dev) echo "zstd, with headers" ;;
    libxxhash-dev) echo "xxHash 0.8 or later, with headers" ;;
    libbz2-dev) echo "bzip2, with headers" ;;
    libbrotli-dev) echo "Brotli, with headers" ;;
    libsnappy-dev) echo "Snappy, with headers" ;;
    libcmocka-dev) echo "cmocka, with headers" ;;
    libopenmpi-dev) echo "Open MPI, with headers" ;;
    openmpi-bin) echo "Open MPI's mpirun" ;;
    bsdutils) echo "script, from util-linux" ;;
    python3-venv) echo "Python 3, with venv" ;;
    time) echo "GNU time" ;;
    *) echo "$1" ;;
  esac
}

install_packages() {
  local package missing=() as_root=()
  for package in "$@"; do
    is_present "$package" || missing+=("$package")
  done
  ((${#missing[@]})) || return 0

  if ! has_apt; then
    for package in "${missing[@]}"; do
      printf '  %s (on Debian: %s)\n' "$(describe_package "$package")" "$package" >&2
    done
    fail "install the above with this system's package manager, then run this again"
  fi
  if ((EUID != 0)); then
    has_command sudo || fail "there is no sudo; as root, run: apt-get install ${missing[*]}"
    as_root=(sudo)
  fi

  say "Installing ${missing[*]}"
  # One broken source of the user's is no reason to stop: the install says if it mattered.
  "${as_root[@]}" apt-get update -qq >&2 || true
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-remove \
    --no-install-recommends -o DPkg::Lock::Timeout=120 "${missing[@]}" >&2
}
