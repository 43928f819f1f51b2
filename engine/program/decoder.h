/* Continues one sequence with a language model's program, a token at a time.
 *
 * The key-value cache is derived from the program, so a model needs no code for it. A program that
 * does not allow one (see causality.h) is run on the whole sequence for each token. */
#ifndef ETUDE_PROGRAM_DECODER_H
#define ETUDE_PROGRAM_DECODER_H

#include "program/program.h"

typedef struct etude_decoder etude_decoder;

typedef struct etude_sampling {
  double temperature; /* 0 takes the likeliest token */
  int64_t top_k;      /* 0 for no limit */
  double top_p;
  uint64_t seed;
  int64_t tokens; /* ids from here on only pad the vocabulary; 0 if none do */
} etude_sampling;

/** The program must take int64 [batch, length] and give [batch, length, vocabulary], and outlives
 *  the decoder. Retains the constants. When `capacity` tokens are reached, the oldest quarter is
 *  forgotten. The caller owns *out. */
etude_status etude_decoder_open(etude_context *ctx, const etude_program *program,
                                etude_tensor *const *constants, int64_t capacity,
                                etude_decoder **out);

bool etude_decoder_is_cached(const etude_decoder *decoder);

/** Adds a token to the sequence, and computes nothing. */
void etude_decoder_append(etude_decoder *decoder, int64_t token);

/** Draws the next token of a sequence that is not empty, and appends it. The draw depends on the
 *  seed and on how many came before it. */
etude_status etude_decoder_next(etude_context *ctx, etude_decoder *decoder,
                                const etude_sampling *sampling, int64_t *token);

/** Accepts NULL. */
void etude_decoder_close(etude_context *ctx, etude_decoder *decoder);

#endif
