if(ETUDE_MODULE_FOR)
  set(LUA_INCLUDE_DIRS ${ETUDE_MODULE_FOR})
else()
  pkg_search_module(LUA REQUIRED IMPORTED_TARGET GLOBAL lua5.4 lua-5.4 lua54 lua>=5.4)
endif()

function(etude_is_lua_54 result program)
  execute_process(COMMAND ${program} -v OUTPUT_VARIABLE version ERROR_QUIET)
  if(NOT version MATCHES "^Lua 5\\.4")
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()

# It runs during the build, so it is this machine's even when compiling for another.
find_program(ETUDE_STOCK_LUA NAMES lua5.4 lua54 lua VALIDATOR etude_is_lua_54
             NO_CMAKE_FIND_ROOT_PATH DOC "The Lua 5.4 interpreter")
if(NOT ETUDE_STOCK_LUA)
  message(FATAL_ERROR "The Lua 5.4 interpreter was not found. Install it (lua5.4 on Debian and "
                      "Ubuntu), or name it in ETUDE_STOCK_LUA.")
endif()

file(GLOB_RECURSE lua_sources CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}
     etude/*.lua cli/*.lua ${PROJECT_SOURCE_DIR}/models/*.lua ${PROJECT_SOURCE_DIR}/algorithms/*.lua)
list(TRANSFORM lua_sources PREPEND ${PROJECT_SOURCE_DIR}/ OUTPUT_VARIABLE lua_source_paths)
add_custom_command(
  OUTPUT embedded_tables.c
  COMMAND ${ETUDE_STOCK_LUA} -E ${CMAKE_CURRENT_SOURCE_DIR}/host/embed/main.lua
          ${PROJECT_SOURCE_DIR} embedded_tables.c ${lua_sources}
  DEPENDS host/embed/main.lua host/embed/pack.lua host/embed/strip.lua ${lua_source_paths}
  COMMENT "Embedding the Lua source"
  VERBATIM)

file(GLOB binding_sources CONFIGURE_DEPENDS bindings/*.c host/*.c)
add_library(etude_lua OBJECT ${binding_sources} embedded_tables.c)
target_include_directories(etude_lua PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_include_directories(etude_lua SYSTEM PUBLIC ${LUA_INCLUDE_DIRS})
target_compile_definitions(etude_lua PRIVATE ETUDE_VERSION="${PROJECT_VERSION}")
target_link_libraries(etude_lua PUBLIC etude_engine)

include(host/libraries.cmake)
if(NOT ETUDE_MODULE_FOR)
  add_subdirectory(cli)
endif()
