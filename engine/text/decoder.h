/* Turns a file's bytes, block by block, into UTF-8 with LF line ends.
 * iconv would load modules and allocate by itself, and neither guesses nor tells the line. */
#ifndef ETUDE_TEXT_DECODER_H
#define ETUDE_TEXT_DECODER_H

#include "text/text_file.h"

enum {
  ETUDE_DECODER_GROWTH = 3,   /* the most bytes that one can become */
  ETUDE_DECODER_LOOKAHEAD = 8 /* the most that a block leaves for the next */
};

typedef struct etude_text_decoder {
  etude_error *error;
  const char *path;
  etude_encoding encoding; /* stays AUTO while all is ASCII */
  int64_t guessed_at;      /* the line that chose the encoding, or 0 */
  int64_t line;
  bool started, after_cr;
  int accented_run;
} etude_text_decoder;

/** Decodes all of `raw` but, unless it is the last block, a few bytes that the next one must start
 *  with. `out` needs room for ETUDE_DECODER_GROWTH times as many. */
etude_status etude_decode(etude_text_decoder *decoder, const unsigned char *raw, size_t bytes,
                          bool last, char *out, size_t *used, size_t *written);

#endif
