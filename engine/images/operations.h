/* The operations of RandAugment and AugMix. Each gives the levels that Pillow's does. */
#ifndef ETUDE_IMAGES_OPERATIONS_H
#define ETUDE_IMAGES_OPERATIONS_H

#include "images/picture.h"

/** With what its amount means. lua/etude/data/steps/augmentations.lua has the same order. */
typedef enum etude_operation {
  ETUDE_AUTOCONTRAST, /* nothing */
  ETUDE_EQUALIZE,     /* nothing */
  ETUDE_POSTERIZE,    /* the bits to keep, from 0 to 8 */
  ETUDE_SOLARIZE,     /* the lowest level to invert */
  ETUDE_ROTATE,       /* degrees, anticlockwise */
  ETUDE_SHEAR_X,      /* how much further right each next row is read */
  ETUDE_SHEAR_Y,
  ETUDE_TRANSLATE_X, /* pixels to the left */
  ETUDE_TRANSLATE_Y, /* pixels up */
  ETUDE_COLOR,       /* this and the rest: a factor, of which 1 changes nothing */
  ETUDE_CONTRAST,
  ETUDE_BRIGHTNESS,
  ETUDE_SHARPNESS,
  ETUDE_OPERATION_COUNT,
} etude_operation;

/** The mask follows. What comes into view is black, and ignored in the mask. */
etude_status etude_picture_operate(etude_picture *picture, etude_operation operation,
                                   double amount);

#endif
