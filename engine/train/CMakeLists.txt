target_sources(etude_engine PRIVATE
  batch.c
  clock.c
  evaluate.c
  fit.c
  gradients.c
  listeners.c
  state.c
  loop.c
  together.c
)
