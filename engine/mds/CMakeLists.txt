target_sources(etude_engine PRIVATE
  encoding.c
  image_values.c
  index.c
  index_json.c
  index_old.c
  shard.c
  value.c
)
