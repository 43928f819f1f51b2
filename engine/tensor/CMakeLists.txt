target_sources(etude_engine PRIVATE
  arena.c
  backward.c
  context.c
  forecast.c
  frame.c
  graph.c
  labels.c
  plan.c
  plan_cache.c
  pool.c
  random.c
  run.c
  tape.c
  tensor.c
  timing.c
  transfer.c
)
