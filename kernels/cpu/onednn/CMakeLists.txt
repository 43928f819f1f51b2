target_sources(etude_kernels PRIVATE absent.c)
