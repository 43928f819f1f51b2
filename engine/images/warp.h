/* Moves a picture within its frame. What comes into view is black, and ignored in the mask. */
#ifndef ETUDE_IMAGES_WARP_H
#define ETUDE_IMAGES_WARP_H

#include "images/picture.h"

/** The point (x, y) is read from (across . (x, y, 1), down . (x, y, 1)). Pixels' centres lie at
 *  the halves. */
typedef struct etude_affine {
  double across[3], down[3];
} etude_affine;

/** Bilinear for the image, and by nearest neighbour for the mask. */
etude_status etude_picture_warp(etude_picture *picture, etude_affine source);

etude_status etude_picture_shift(etude_picture *picture, int left, int up);

#endif
