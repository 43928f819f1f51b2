target_sources(etude_engine PRIVATE
  folder.c
  snapshot.c
  writer.c
)
