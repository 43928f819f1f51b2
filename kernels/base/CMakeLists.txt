target_sources(etude_kernels PRIVATE allocator.c cores.c cores_cgroup.c dtype.c host_memory.c
                                     layout.c status.c threads.c)
