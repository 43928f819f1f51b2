target_sources(etude_engine PRIVATE
  content_hash.c
  corpus_source.c
  rows.c
  token_file.c
  token_packer.c
  token_writer.c
)
