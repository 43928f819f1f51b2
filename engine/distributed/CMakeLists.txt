target_sources(etude_engine PRIVATE collectives.c ranks.c reducer.c shards.c waiting.c)
