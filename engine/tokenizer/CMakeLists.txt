target_sources(etude_engine PRIVATE
  added_tokens.c
  alphabet.c
  bpe.c
  compose.c
  count_words.c
  cuts.c
  decode.c
  digest.c
  encode.c
  encoder.c
  learn_merges.c
  load.c
  pair_table.c
  read_model.c
  read_stages.c
  read_template.c
  roles.c
  save.c
  tokenizer.c
  train.c
  word_table.c
  wordpiece.c
)

if(ETUDE_WITH_TOKENIZERS)
  pkg_check_modules(UNICODE REQUIRED IMPORTED_TARGET GLOBAL libpcre2-8>=10.40 libutf8proc)
  target_link_libraries(etude_engine PRIVATE PkgConfig::UNICODE)
  target_sources(etude_engine PRIVATE categories.c normalize.c pattern.c split.c)
else()
  target_sources(etude_engine PRIVATE unicode_absent.c)
endif()
