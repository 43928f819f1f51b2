# Every build compiles the driver, for the linters and so that it cannot rot. Only clang links it.
add_library(fuzz_driver OBJECT driver.c predicting.c)
target_compile_definitions(fuzz_driver PRIVATE TESTS_FOLDER="${PROJECT_SOURCE_DIR}/tests")
target_link_libraries(fuzz_driver PUBLIC etude_static)

if(ETUDE_SANITIZE MATCHES "fuzzer")
  add_executable(etude_fuzz)
  target_link_libraries(etude_fuzz PRIVATE fuzz_driver)
  target_link_options(etude_fuzz PRIVATE -fsanitize=fuzzer)
  set_target_properties(etude_fuzz PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endif()
