/* A store holds objects by name: a folder, a web server or a bucket. Any thread may use one.
 * A store tries again by itself where that may help, and every wait has a deadline.
 * An implementation embeds an etude_store as its first member. */
#ifndef ETUDE_STORES_STORE_H
#define ETUDE_STORES_STORE_H

#include "base/allocator.h"
#include "base/status.h"

#include <stdatomic.h>
#include <stdint.h>

enum { ETUDE_TO_THE_END = -1, ETUDE_MOST_NAME_BYTES = 1024 };

/** One use of a store. All but `error` may be left zero. */
typedef struct etude_store_call {
  etude_error *error;
  const atomic_bool *cancelled; /* another thread sets it to end the call within a second */
  _Atomic int64_t *moved;       /* counts the bytes as they travel */
  bool is_optional;             /* gives up at the first trouble, or if ranges are not served */
  bool is_missing;              /* set by a failure for want of the object */
} etude_store_call;

typedef struct etude_store_reading {
  int64_t first, bytes; /* at least 1, or ETUDE_TO_THE_END; the object may end sooner */
  etude_status (*take)(void *user, const void *data, size_t bytes); /* each byte once, in order */
  void *user;
  int64_t object_bytes; /* set to the size of the whole, or to -1 if the store does not tell */
  uint64_t edition;     /* set to a hash of the time when it was written, or to 0 likewise */
} etude_store_reading;

/** What to write: memory, or else the start of an open file. */
typedef struct etude_payload {
  const void *data;
  int descriptor;
  int64_t bytes;
} etude_payload;

typedef etude_status etude_store_visitor(void *user, const char *name, int64_t bytes);

typedef struct etude_store etude_store;

/** Names have been checked, and messages need not repeat them. */
typedef struct etude_store_functions {
  etude_status (*read)(etude_store *store, etude_store_call *call, const char *name,
                       etude_store_reading *reading);
  etude_status (*write)(etude_store *store, etude_store_call *call, const char *name,
                        const etude_payload *payload);
  etude_status (*remove)(etude_store *store, etude_store_call *call, const char *name);
  etude_status (*list)(etude_store *store, etude_store_call *call, int depth,
                       etude_store_visitor *visit, void *user);
  void (*close)(etude_store *store);
} etude_store_functions;

typedef struct etude_patience {
  int retries;
  double pause_seconds;   /* before the first retry; it doubles with each */
  double timeout_seconds; /* for an answer, and then for each MiB */
} etude_patience;

struct etude_store {
  const etude_store_functions *functions;
  const etude_allocator *allocator;
  int references;      /* 1 when new; changed only on the context's thread */
  const char *address; /* for messages, so it holds no secret; a folder's is its path */
  etude_patience patience;
};

/** Strings that do not apply are NULL. Only a folder needs no `url`. */
typedef struct etude_store_settings {
  const char *address;
  const char *url; /* escaped, with no last slash; a bucket's is that of the bucket itself */
  etude_patience patience;

  const char *login, *query; /* a web server's "user:password", and what follows its "?" */

  const char *prefix; /* of the keys in a bucket: empty, or with a last slash */
  const char *region;
  const char *access_key, *secret_key, *session_token; /* without them, requests go unsigned */
} etude_store_settings;

/** Each copies the settings and contacts nobody yet. The caller owns *out. */
typedef etude_status etude_store_opener(const etude_allocator *allocator, etude_error *error,
                                        const etude_store_settings *settings, etude_store **out);
etude_store_opener etude_open_folder_store, etude_open_web_store, etude_open_bucket_store;

etude_store *etude_store_retain(etude_store *store);

/** Drops one reference. Accepts NULL. */
void etude_store_release(etude_store *store);

/** Refuses a name that could lead out of a store, such as one with "..". */
etude_status etude_check_object_name(etude_error *error, const char *name);

/* The message of each of these starts with the object's address. */

etude_status etude_store_read(etude_store *store, etude_store_call *call, const char *name,
                              etude_store_reading *reading);

/** The object appears whole, or stays as it was. */
etude_status etude_store_write(etude_store *store, etude_store_call *call, const char *name,
                               const etude_payload *payload);

/** An object that is not there counts as removed. */
etude_status etude_store_remove(etude_store *store, etude_store_call *call, const char *name);

/** Visits the objects whose names have at most `depth` slashes, in any order. */
etude_status etude_store_list(etude_store *store, etude_store_call *call, int depth,
                              etude_store_visitor *visit, void *user);

typedef struct etude_bytes {
  uint8_t *items;
  size_t count, capacity;
} etude_bytes;

/** Appends what the reading gives, but gives ETUDE_ERR_DATA rather than hold over `most` bytes.
 *  It sets the reading's `take`. The caller frees out->items, also after a failure. */
etude_status etude_store_gather(etude_store *store, etude_store_call *call, const char *name,
                                etude_store_reading *reading, size_t most, etude_bytes *out);

/** Puts the object's address before the message of a failure, and returns the status. */
etude_status etude_store_blame(const etude_store *store, etude_error *error, const char *name,
                               etude_status status);

/** Waits before retry number `attempt`, from 0, and for at least `least_seconds`. False if there is
 *  to be none. */
bool etude_store_back_off(const etude_store *store, const etude_store_call *call, int attempt,
                          double least_seconds);

/** Sleeps. False if the call has been cancelled. */
bool etude_store_pause(const etude_store_call *call, double seconds);

/** Copies a part of a payload out. */
etude_status etude_payload_read(const etude_payload *payload, etude_error *error, int64_t first,
                                void *out, size_t bytes);

#endif
