target_sources(etude_data PRIVATE permutation.c)
