target_sources(etude_engine PRIVATE
  cache.c
  fetch.c
  lookup.c
  order.c
  peek.c
  samples.c
  schedule.c
  share.c
  stream_set.c
  stream_source.c
  supply.c
  supply_fetching.c
  verify.c
)
