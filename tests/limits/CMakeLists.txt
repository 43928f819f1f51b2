add_executable(limits_host host.c)
target_link_libraries(limits_host PRIVATE etude)
