target_sources(etude_engine PRIVATE
  optimizer.c
  rules.c
)
