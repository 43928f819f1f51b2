# shellcheck shell=bash
# What scripts/gpu-check needs on a machine that has CUDA, a compiler and CMake, but no Lua and no
# network. It holds plain files only, so that any way of copying will do.

KIT=.cache/gpu-kit
KIT_LIMIT_MIB=64
KIT_ROCKS=(argparse busted cliargs dkjson lfs luassert mediator pl say system term)

# pack_library PACKAGE HEADER... copies a library and its own headers, and describes the copies.
pack_library() {
  local package=$1 flags name library soname header
  shift
  read -ra flags <<<"$(pkg-config --cflags "$package")"
  for header in $(printf '#include <%s>\n' "$@" | "${CC:-cc}" "${flags[@]}" -M -x c -); do
    if [[ ${header##*/} =~ ^(lua|lauxlib|jansson|cmocka) ]]; then cp "$header" "$KIT/include"; fi
  done

  read -r name _ <<<"$(pkg-config --libs-only-l "$package")"
  library=$(pkg-config --variable=libdir "$package")/lib${name#-l}.so
  [[ -e $library ]] || library=$("${CC:-cc}" -print-file-name="${library##*/}")
  soname=$(objdump -p "$library" | awk '$1 == "SONAME" { print $2 }')
  cp "$library" "$KIT/lib/$soname"
  cp "$library" "$KIT/lib"
  cat >"$KIT/lib/pkgconfig/$package.pc" <<END
Name: $package
Description: a copy for scripts/gpu-check
Version: $(pkg-config --modversion "$package")
Cflags: -I\${pcfiledir}/../../include
Libs: -L\${pcfiledir}/.. $name
END
}

# A rock may have parts in Lua and in C, each a file or a folder.
pack_rocks() {
  local templates template rock part
  IFS=';' read -ra templates <<<"$(lua5.4 -e 'print(package.path .. ";" .. package.cpath)')"
  for template in "${templates[@]}"; do
    [[ $template == /*/\?.* ]] || continue
    for rock in "${KIT_ROCKS[@]}"; do
      for part in "${template/\?/$rock}" "${template%/*}/$rock"; do
        if [[ -e $part ]]; then cp -RL "$part" "$KIT/lua"; fi
      done
    done
  done
}

pack_programs() {
  local pkg_config
  pkg_config=$(command -v pkg-config)
  cp "$pkg_config" "$(command -v lua5.4)" "$KIT/bin"
  ldd "$pkg_config" | awk '/libpkgconf/ { print $3 }' | xargs -r cp -t "$KIT/lib"
}

pack_kit() {
  local mebibytes
  rm -rf "$KIT"
  mkdir -p "$KIT"/{bin,include,lib/pkgconfig,lua}
  pack_library lua5.4 lua.h lualib.h lauxlib.h
  pack_library jansson jansson.h
  pack_library cmocka cmocka.h
  pack_rocks
  pack_programs
  read -r mebibytes _ <<<"$(du -sm "$KIT")"
  ((mebibytes < KIT_LIMIT_MIB)) || fail "$KIT has $mebibytes MiB, but $KIT_LIMIT_MIB is the limit"
  say "Packed $KIT ($mebibytes MiB)"
}

# From here on, whatever this machine has of the same things is out of sight.
use_kit() {
  local kit=$PWD/$KIT
  [[ -d $kit ]] || fail "there is no $KIT; make it with scripts/gpu-check --prepare, where Lua is"
  chmod +x "$kit"/bin/*
  export PATH=$kit/bin:$PATH LD_LIBRARY_PATH=$kit/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
  export PKG_CONFIG=$kit/bin/pkg-config PKG_CONFIG_LIBDIR=$kit/lib/pkgconfig PKG_CONFIG_PATH=
  export LUA_PATH_5_4="$kit/lua/?.lua;$kit/lua/?/init.lua;./?.lua" LUA_CPATH_5_4="$kit/lua/?.so"
}
