/* Stands in for the stages of unicode.h in a build without PCRE2 and utf8proc. */
#include "tokenizer/unicode.h"

etude_status etude_unicode_require(etude_error *error) {
  return etude_fail(error, ETUDE_ERR_ARGUMENT,
                    "this build of Etude has only the tokenizer of plain bytes; BPE and WordPiece "
                    "need one with ETUDE_WITH_TOKENIZERS");
}

etude_status etude_normalize(const etude_allocator *allocator, etude_error *error,
                             etude_normalizer *normalizer, etude_span text) {
  (void)allocator, (void)normalizer, (void)text;
  return etude_unicode_require(error);
}

etude_status etude_split_like_gpt2(etude_span text, const etude_word_sink *sink) {
  (void)text;
  return etude_unicode_require(sink->error);
}

etude_status etude_split_like_bert(etude_span text, const etude_word_sink *sink) {
  (void)text;
  return etude_unicode_require(sink->error);
}

etude_status etude_pattern_open(const etude_allocator *allocator, etude_error *error,
                                const char *source, etude_pattern **out) {
  (void)allocator, (void)source, (void)out;
  return etude_unicode_require(error);
}

void etude_pattern_close(etude_pattern *pattern) {
  (void)pattern;
}

etude_status etude_matcher_open(const etude_pattern *pattern, etude_error *error,
                                etude_matcher **out) {
  (void)pattern, (void)out;
  return etude_unicode_require(error);
}

void etude_matcher_close(etude_matcher *matcher) {
  (void)matcher;
}

etude_status etude_split_by_pattern(etude_matcher *matcher, bool keeps_gaps, etude_span text,
                                    const etude_word_sink *sink) {
  (void)matcher, (void)keeps_gaps, (void)text;
  return etude_unicode_require(sink->error);
}
