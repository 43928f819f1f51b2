#include "data/permutation.h"

#include "base/random.h"

enum { ROUNDS = 6, MIN_HALF_BITS = 3 };

uint64_t etude_permute(uint64_t key, uint64_t count, uint64_t position) {
  const int bits = count > 1 ? 64 - __builtin_clzll(count - 1) : 0;
  const int half = (bits + 1) / 2 > MIN_HALF_BITS ? (bits + 1) / 2 : MIN_HALF_BITS;
  const uint64_t mask = (UINT64_C(1) << half) - 1;

  /* The network permutes a power of four; walking its cycle leads back into range. */
  do {
    uint64_t high = position >> half;
    uint64_t low = position & mask;
    for (uint64_t round = 0; round < ROUNDS; round++) {
      const uint64_t mixed = high ^ (etude_hash(etude_hash(key, round), low) & mask);
      high = low;
      low = mixed;
    }
    position = high << half | low;
  } while (position >= count);
  return position;
}
