# The examples, as a project of their own: cmake -S scripts/embedding -B examples
cmake_minimum_required(VERSION 3.25)
project(etude_examples C)

if(NOT TARGET etude::etude)
  find_package(etude REQUIRED)
endif()
find_package(PkgConfig REQUIRED)
pkg_search_module(HOST_LUA REQUIRED IMPORTED_TARGET lua5.4 lua-5.4 lua>=5.4)

foreach(name smallest controller own_lua photos)
  add_executable(${name} ${name}.c)
  target_link_libraries(${name} PRIVATE etude::etude m)
endforeach()
target_link_libraries(own_lua PRIVATE PkgConfig::HOST_LUA)
