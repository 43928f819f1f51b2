pkg_search_module(LUA REQUIRED IMPORTED_TARGET GLOBAL lua5.4 lua-5.4 lua54 lua>=5.4)

file(GLOB_RECURSE lua_sources CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}
     etude/*.lua cli/*.lua ${PROJECT_SOURCE_DIR}/models/*.lua ${PROJECT_SOURCE_DIR}/algorithms/*.lua)
list(TRANSFORM lua_sources PREPEND ${PROJECT_SOURCE_DIR}/ OUTPUT_VARIABLE lua_source_paths)
add_custom_command(
  OUTPUT embedded.c
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} "-DFILES=${lua_sources}" -DOUTPUT=embedded.c
          -P ${CMAKE_CURRENT_SOURCE_DIR}/host/embed.cmake
  DEPENDS host/embed.cmake ${lua_source_paths}
  COMMENT "Embedding the Lua source"
  VERBATIM)

file(GLOB binding_sources CONFIGURE_DEPENDS bindings/*.c host/*.c)
add_library(etude_lua OBJECT ${binding_sources} embedded.c)
target_include_directories(etude_lua PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_include_directories(etude_lua SYSTEM PUBLIC ${LUA_INCLUDE_DIRS})
target_compile_definitions(etude_lua PRIVATE ETUDE_VERSION="${PROJECT_VERSION}")
target_link_libraries(etude_lua PUBLIC etude_engine)

# Neither library may unload: a thread of ours or of oneDNN's could still be running its code.
add_library(etude SHARED)
target_link_libraries(etude PRIVATE etude_lua $<LINK_LIBRARY:WHOLE_ARCHIVE,etude_engine>
                      PUBLIC PkgConfig::LUA)
set_target_properties(etude PROPERTIES LINK_LIBRARY_OVERRIDE "WHOLE_ARCHIVE,etude_engine")
target_include_directories(etude INTERFACE host ../engine/include ../kernels/include)
target_link_options(etude PRIVATE LINKER:-z,nodelete)
set_target_properties(etude PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# For stock lua5.4 and hosts with a Lua of their own, so it is linked to none.
add_library(etude_module MODULE)
target_link_libraries(etude_module PRIVATE etude_lua)
target_link_options(etude_module PRIVATE LINKER:-z,nodelete)
set_target_properties(etude_module PROPERTIES PREFIX "" OUTPUT_NAME etude
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/module)

add_subdirectory(cli)
