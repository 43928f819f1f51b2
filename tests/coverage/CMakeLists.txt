# Every build compiles it, for the linters and so that it cannot rot.
add_library(lua_lines OBJECT lua_lines.c)
target_link_libraries(lua_lines PRIVATE PkgConfig::LUA)

if(ETUDE_COVERAGE)
  foreach(target etude_engine etude_lua etude_command)
    target_compile_options(${target} PRIVATE --coverage -O1 -fno-inline)
  endforeach()
  foreach(target etude_engine etude_static)
    target_link_options(${target} INTERFACE --coverage)
  endforeach()
  target_link_options(etude_command PRIVATE --coverage)
  target_sources(etude PRIVATE $<TARGET_OBJECTS:lua_lines>)
  target_link_options(etude PRIVATE --coverage LINKER:--wrap=luaL_checkversion_
                      LINKER:--wrap=lua_sethook LINKER:--wrap=lua_gethook)
endif()
