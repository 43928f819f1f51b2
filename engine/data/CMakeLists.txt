target_sources(etude_engine PRIVATE
  permutation.c
)
