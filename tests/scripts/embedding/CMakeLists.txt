add_subdirectory(${PROJECT_SOURCE_DIR}/scripts/embedding examples)

add_executable(latency ${PROJECT_SOURCE_DIR}/scripts/bench/latency.c)
target_link_libraries(latency PRIVATE etude m)
