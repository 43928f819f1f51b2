pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

# etude_c_test(NAME LIBRARY [SOURCE...]) builds NAME_test.c of the calling folder, and runs it.
function(etude_c_test name library)
  add_executable(${name}_test ${name}_test.c ${ARGN})
  target_include_directories(${name}_test PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(${name}_test PRIVATE ${library} PkgConfig::CMOCKA)
  file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR}/tests ${CMAKE_CURRENT_SOURCE_DIR})
  add_test(NAME ${folder}/${name} COMMAND ${name}_test)
endfunction()

add_subdirectory(kernels/base)
add_subdirectory(kernels/cpu)
add_subdirectory(engine/data)
add_subdirectory(engine/formats)
