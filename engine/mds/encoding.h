/* What the name of a column's encoding says about its cells. */
#ifndef ETUDE_MDS_ENCODING_H
#define ETUDE_MDS_ENCODING_H

#include "base/layout.h"
#include "base/status.h"

enum { ETUDE_MDS_VARIABLE = -1, ETUDE_MDS_MAX_RANK = ETUDE_MAX_RANK - 1 /* a batch adds one */ };

/** An element's type is its width in bits, plus one of these. */
enum { ETUDE_MDS_UNSIGNED, ETUDE_MDS_SIGNED, ETUDE_MDS_FLOAT };

typedef enum etude_mds_form {
  ETUDE_MDS_FORM_NUMBER,
  ETUDE_MDS_FORM_BYTES,
  ETUDE_MDS_FORM_INTEGER_TEXT,
  ETUDE_MDS_FORM_REAL_TEXT,
  ETUDE_MDS_FORM_JSON,
  ETUDE_MDS_FORM_ARRAY,
  ETUDE_MDS_FORM_PIXELS,
  ETUDE_MDS_FORM_IMAGE_FILE,
  ETUDE_MDS_FORM_PICKLE,
} etude_mds_form;

typedef struct etude_mds_encoding {
  etude_mds_form form;
  int element;    /* 0 if each cell has its own */
  int list_words; /* unless 0, a cell is a list, and this many u32 come before the lengths */
  int rank;       /* of an array; 0 if each cell has its own */
  int64_t shape[ETUDE_MDS_MAX_RANK];
  int64_t bytes; /* of each cell, or ETUDE_MDS_VARIABLE */
} etude_mds_encoding;

etude_status etude_mds_encoding_named(etude_error *error, const char *name,
                                      etude_mds_encoding *out);

bool etude_mds_is_element(int element);

static inline size_t etude_mds_element_bytes(int element) {
  return (size_t)element / 8;
}

#endif
