# The three forms in which a host takes Etude: the Lua module, libetude.so and libetude.a.

# etude_loadable(TARGET SCRIPT) exports only what the linker's script names. The library never
# unloads: a thread of ours or of oneDNN's could still be running its code.
function(etude_loadable target script)
  set(script ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/${script})
  target_link_options(${target} PRIVATE LINKER:-z,nodelete LINKER:--version-script=${script})
  set_target_properties(${target} PROPERTIES LINK_DEPENDS ${script})
endfunction()

# For stock lua5.4, so it is linked to no Lua.
add_library(etude_module MODULE)
target_link_libraries(etude_module PRIVATE etude_lua)
etude_loadable(etude_module module.map)
set_target_properties(etude_module PROPERTIES PREFIX "" OUTPUT_NAME etude
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/module)
if(ETUDE_MODULE_FOR)
  return()
endif()

# Every object, whether or not our own code calls it. $<TARGET_OBJECTS> leaves out those that a
# library has taken from another target.
foreach(part etude_lua etude_engine etude_kernels)
  get_target_property(taken ${part} SOURCES)
  list(FILTER taken INCLUDE REGEX "^\\$<TARGET_OBJECTS:")
  list(APPEND objects $<TARGET_OBJECTS:${part}> ${taken})
endforeach()

include(${CMAKE_CURRENT_LIST_DIR}/dependencies.cmake)
etude_outside_libraries(outside_libraries etude_engine)

add_library(etude SHARED ${objects})
target_link_libraries(etude PRIVATE ${outside_libraries} PUBLIC $<BUILD_INTERFACE:PkgConfig::LUA>)
if(NOT ETUDE_SANITIZE)
  target_link_options(etude PRIVATE LINKER:--no-undefined)
endif()
etude_loadable(etude library.map)
# Programs keep working with every later release, so the soname's number stays as it is.
set_target_properties(etude PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# An installed copy names these as flags, since its user has none of the targets.
etude_link_flags(flags PkgConfig::LUA ${outside_libraries})
add_library(etude_static STATIC ${objects})
target_link_libraries(etude_static INTERFACE "$<BUILD_INTERFACE:PkgConfig::LUA;${outside_libraries}>"
                      "$<INSTALL_INTERFACE:${flags}>")
set_target_properties(etude_static PROPERTIES OUTPUT_NAME etude EXPORT_NAME static
                      ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR} ETUDE_LINK_FLAGS "${flags}")

foreach(folder lua/host engine/include kernels/include)
  target_include_directories(etude INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/${folder}>)
  target_include_directories(etude_static INTERFACE
                             $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/${folder}>)
endforeach()
add_library(etude::etude ALIAS etude)
add_library(etude::static ALIAS etude_static)
