-- In the root of a checkout: luarocks --lua-version 5.4 make scripts/packaging/etude-dev-1.rockspec
rockspec_format = "3.0"
package = "etude"
version = "dev-1"
source = { url = "git+file://." }
description = {
  summary = "An embeddable training engine, scripted in Lua",
  license = "Apache-2.0",
}
supported_platforms = { "linux" }
dependencies = { "lua ~> 5.4" }

-- Not the type "cmake", which builds on one core. The shell expands ETUDE_CMAKE_OPTIONS.
build = {
  type = "command",
  build_command = [[
    cmake --fresh -S . -B build/rock \
      -DETUDE_MODULE_FOR="$(LUA_INCDIR)" -DETUDE_STOCK_LUA="$(LUA)" \
      -DETUDE_INSTALL_MODULEDIR="$(LIBDIR)" -DETUDE_INSTALL_PLUGINDIR="$(LIBDIR)" \
      $ETUDE_CMAKE_OPTIONS &&
    cmake --build build/rock --parallel `nproc`]],
  install_command = [[cmake --install build/rock --strip --prefix "$(PREFIX)"]],
  copy_directories = {},
}
