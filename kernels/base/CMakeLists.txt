target_sources(etude_kernels PRIVATE allocator.c dtype.c layout.c status.c)
