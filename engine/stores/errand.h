/* Writes and removes objects of a store, in order, on a thread of its own. A step that fails ends
 * the errand, so a later one can say that the earlier ones have arrived. */
#ifndef ETUDE_STORES_ERRAND_H
#define ETUDE_STORES_ERRAND_H

#include "formats/safetensors.h"
#include "stores/store.h"

typedef struct etude_errand etude_errand;

/** With nothing to write, it removes the object. */
typedef struct etude_errand_step {
  const char *name;
  const char *path; /* of a file to write, as it is when its turn comes */
  const void *data; /* or bytes to write, which are copied */
  size_t bytes;
  etude_safetensors_image *image; /* or a file in memory, which is taken over and then sealed */
} etude_errand_step;

/** Retains the store. The caller owns *out. */
etude_status etude_errand_open(etude_store *store, etude_error *error, etude_errand **out);

/* Both only before the start. */

etude_status etude_errand_add(etude_errand *errand, etude_error *error,
                              const etude_errand_step *given);

/** Has it wait for the end of one that has started, however that ends. */
etude_status etude_errand_follow(etude_errand *errand, etude_error *error, etude_errand *earlier);

etude_status etude_errand_start(etude_errand *errand, etude_error *error);

/** Whether it has ended, or does within that time. */
bool etude_errand_wait(etude_errand *errand, double seconds);

/** The explanation of its failure, or NULL. Only once it has ended. */
const char *etude_errand_failure(const etude_errand *errand);

/** That of its store. */
const char *etude_errand_address(const etude_errand *errand);

/** Cancels what is left, and joins the thread. Accepts NULL. */
void etude_errand_close(etude_errand *errand);

#endif
