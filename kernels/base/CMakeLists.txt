# Apart from the rest, since a plug-in takes its own copy.
add_library(etude_base OBJECT allocator.c background.c budget.c cores.c cores_cgroup.c dtype.c
                              host_memory.c layout.c status.c tagged.c threads.c)
target_include_directories(etude_base PUBLIC ..)
target_link_libraries(etude_base PUBLIC Threads::Threads m)
target_sources(etude_kernels PRIVATE $<TARGET_OBJECTS:etude_base>)
target_sources(etude_kernels PRIVATE plugin.c)
target_link_libraries(etude_kernels PUBLIC ${CMAKE_DL_LIBS})
