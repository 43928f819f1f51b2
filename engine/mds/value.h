/* Decodes a cell. Integers other than uint8 become int64; a uint64 keeps its bits. */
#ifndef ETUDE_MDS_VALUE_H
#define ETUDE_MDS_VALUE_H

#include "images/picture.h"
#include "mds/bytes.h"
#include "mds/encoding.h"

typedef enum etude_mds_kind {
  ETUDE_MDS_INTEGER,
  ETUDE_MDS_REAL,
  ETUDE_MDS_TENSOR,
  ETUDE_MDS_STRING,
  ETUDE_MDS_JSON, /* as text */
  ETUDE_MDS_LIST,
} etude_mds_kind;

/** Its data is in the cell, at any alignment, or else in the scratch. */
typedef struct etude_mds_value {
  etude_mds_kind kind;
  union {
    int64_t integer;
    double real;
    size_t bytes; /* of the data, which for a list is the values of its items */
  };
  const void *data;
  etude_layout layout; /* of a tensor; an image is [C, H, W], with its channels last in memory */
} etude_mds_value;

/** Refuses a pickle. */
etude_status etude_mds_decode(etude_scratch *scratch, const etude_mds_encoding *encoding,
                              etude_mds_bytes cell, etude_mds_value *out);

/** Copies the value's data into the scratch. */
etude_status etude_mds_keep(etude_scratch *scratch, etude_mds_value *value);

/** Makes a tensor of elements that lie as `layout` says, whatever its type. */
etude_status etude_mds_tensor(etude_scratch *scratch, int element, etude_layout layout,
                              etude_mds_bytes elements, etude_mds_value *out);

/** Decodes pixels or an image file as it is stored, as Pillow does: with any alpha channel, with a
 *  palette's indices, and not turned upright. */
etude_status etude_mds_decode_image(etude_scratch *scratch, etude_mds_form form,
                                    etude_mds_bytes cell, etude_mds_value *out);

/** Starts a picture of 1 or 3 channels, upright, from pixels or from any cell that holds a JPEG or
 *  PNG file. */
etude_status etude_mds_picture(etude_scratch *scratch, const etude_mds_encoding *encoding,
                               etude_mds_bytes cell, int channels, etude_picture *out);

/** Likewise for a mask. */
etude_status etude_mds_mask(etude_scratch *scratch, const etude_mds_encoding *encoding,
                            etude_mds_bytes cell, etude_pixels *out);

#endif
