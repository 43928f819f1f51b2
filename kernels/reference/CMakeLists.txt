target_sources(
  etude_kernels
  PRIVATE backend.c batch_norm.c conv.c generate.c host_device.c index.c map.c map_integer.c
          map_real.c matmul.c optimizers.c pool.c reduce.c reference.c softmax.c)
