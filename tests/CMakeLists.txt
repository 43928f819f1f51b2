pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

# etude_c_test(NAME LIBRARY [SOURCE...]) builds NAME_test.c of the calling folder, and runs it.
function(etude_c_test name library)
  add_executable(${name}_test ${name}_test.c ${ARGN})
  target_include_directories(${name}_test PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(${name}_test PRIVATE ${library} PkgConfig::CMOCKA)
  file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR}/tests ${CMAKE_CURRENT_SOURCE_DIR})
  add_test(NAME ${folder}/${name} COMMAND ${name}_test)
endfunction()

# Every folder with a CMakeLists.txt, unless its parent has added it.
file(GLOB_RECURSE folders CONFIGURE_DEPENDS CMakeLists.txt)
list(TRANSFORM folders REPLACE "/CMakeLists.txt$" "")
list(SORT folders)
set(added ${CMAKE_CURRENT_SOURCE_DIR})
foreach(folder IN LISTS folders)
  if(NOT folder IN_LIST added)
    add_subdirectory(${folder})
  endif()
  get_directory_property(children DIRECTORY ${folder} SUBDIRECTORIES)
  list(APPEND added ${children})
endforeach()

# Specs run inside the command, so that a sanitizer that it is built with covers them.
file(GLOB_RECURSE specs CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *_spec.lua)
foreach(spec IN LISTS specs)
  string(REGEX REPLACE "\\.lua$" "" name ${spec})
  add_test(NAME ${name} COMMAND etude_command run tests/support/run_specs.lua tests/${spec}
           WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT
                       "ETUDE_TEST_SANITIZE=${ETUDE_SANITIZE};ETUDE_TEST_IMAGES=$<BOOL:${ETUDE_WITH_IMAGES}>;ETUDE_TEST_ZLIB=$<BOOL:${ETUDE_WITH_ZLIB}>;ETUDE_TEST_CURL=$<BOOL:${ETUDE_WITH_CURL}>;ETUDE_TEST_TOKENIZERS=$<BOOL:${ETUDE_WITH_TOKENIZERS}>;ETUDE_TEST_MPI=$<TARGET_EXISTS:etude_mpi>")
  if(spec MATCHES "^gpu/")
    set_property(TEST ${name} APPEND PROPERTY ENVIRONMENT ${ETUDE_GPU_SPEC_ENVIRONMENT})
  endif()
endforeach()

add_test(NAME lua/stock_interpreter
         COMMAND ${ETUDE_STOCK_LUA} ${CMAKE_CURRENT_SOURCE_DIR}/lua/cli/stock_interpreter.lua
                 $<TARGET_FILE_DIR:etude_module>)
if(ETUDE_SANITIZE MATCHES "address")
  # The interpreter is built without the sanitizer, whose library must be the first to load.
  execute_process(COMMAND ${CMAKE_C_COMPILER} -print-file-name=libasan.so OUTPUT_VARIABLE libasan
                  OUTPUT_STRIP_TRAILING_WHITESPACE)
  execute_process(COMMAND ${CMAKE_C_COMPILER} -print-file-name=libstdc++.so.6 OUTPUT_VARIABLE libcxx
                  OUTPUT_STRIP_TRAILING_WHITESPACE)
  set_tests_properties(lua/stock_interpreter PROPERTIES ENVIRONMENT LD_PRELOAD=${libasan}:${libcxx})
endif()

# With --long it trains for half an hour.
set_tests_properties(soak/soak_spec PROPERTIES TIMEOUT 2400)
