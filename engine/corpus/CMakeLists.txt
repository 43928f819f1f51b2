target_sources(etude_engine PRIVATE
  corpus_source.c
  rows.c
  token_file.c
  token_packer.c
  token_writer.c
)
