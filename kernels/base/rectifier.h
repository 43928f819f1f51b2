#ifndef ETUDE_BASE_RECTIFIER_H
#define ETUDE_BASE_RECTIFIER_H

#include "base/portable.h"

#include <math.h>

/** RAdam's correction for the variance of its step size (Liu et al., 2020), at a step from 1. It is
 *  0 until that variance can be estimated. */
ETUDE_PORTABLE double etude_adam_rectifier(double beta2, double step) {
  const double longest = 2 / (1 - beta2) - 1;
  const double length = longest - 2 * step * pow(beta2, step) / (1 - pow(beta2, step));
  if (length <= 5) return 0;
  return sqrt((length - 4) * (length - 2) * longest / ((longest - 4) * (longest - 2) * length));
}

#endif
