target_sources(etude_engine PRIVATE
  column.c
  decoder.c
  dialect.c
  header.c
  number.c
  records.c
  rows.c
  spelling.c
  text_file.c
)
