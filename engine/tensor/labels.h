/* Texts kept under small numbers, so that a fault on the device can name its line or parameter. */
#ifndef ETUDE_TENSOR_LABELS_H
#define ETUDE_TENSOR_LABELS_H

#include "tensor/tensor.h"

typedef struct etude_label {
  uint64_t hash;
  char *text;
} etude_label;

typedef ETUDE_LIST(etude_label) etude_labels;

/** Equal texts get equal numbers. Returns 0, an unknown label, if there is no room. */
int32_t etude_label_of(etude_context *ctx, const char *text);

/** Labels "`what` at train.lua:14". */
int32_t etude_label_here(etude_context *ctx, const char *what);

const char *etude_label_text(const etude_context *ctx, int64_t label);

void etude_labels_close(etude_context *ctx);

#endif
