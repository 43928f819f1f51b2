if(ETUDE_WITH_TOKENIZERS)
  etude_c_test(tokenizer etude_engine)
endif()
