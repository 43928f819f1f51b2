target_sources(etude_kernels PRIVATE host_device.c)
