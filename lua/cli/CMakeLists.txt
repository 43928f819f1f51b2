add_executable(etude_command main.c process.c signals.c watcher.c)
target_compile_definitions(etude_command PRIVATE ETUDE_VERSION="${PROJECT_VERSION}")
target_include_directories(etude_command PRIVATE ${PROJECT_SOURCE_DIR}/kernels)
target_link_libraries(etude_command PRIVATE etude)
set_target_properties(etude_command PROPERTIES OUTPUT_NAME etude
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
