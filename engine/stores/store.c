#include "stores/store.h"

#include "base/clock.h"
#include "base/random.h"
#include "formats/regular_file.h"

#include <poll.h>
#include <string.h>

enum { LONGEST_PAUSE_SECONDS = 60, NAP_MILLISECONDS = 20 };

etude_store *etude_store_retain(etude_store *store) {
  store->references++;
  return store;
}

void etude_store_release(etude_store *store) {
  if (store && --store->references == 0) store->functions->close(store);
}

etude_status etude_check_object_name(etude_error *error, const char *name) {
  if (strlen(name) > ETUDE_MOST_NAME_BYTES)
    return etude_fail(error, ETUDE_ERR_ARGUMENT, "a name is past the limit of %d bytes",
                      ETUDE_MOST_NAME_BYTES);
  for (const unsigned char *at = (const unsigned char *)name; *at; at++)
    if (*at < ' ' || *at == '\x7F' || *at == '\\')
      return etude_fail(error, ETUDE_ERR_ARGUMENT, "a name has a control character or a backslash");
  for (const char *part = name;; part++) {
    const size_t length = strcspn(part, "/");
    if (length <= 2 && strspn(part, ".") == length)
      return etude_fail(error, ETUDE_ERR_ARGUMENT,
                        "the name '%s' is refused: no part of one may be empty, '.' or '..'", name);
    part += length;
    if (!*part) return ETUDE_OK;
  }
}

etude_status etude_store_blame(const etude_store *store, etude_error *error, const char *name,
                               etude_status status) {
  if (!status) return ETUDE_OK;
  const size_t length = strlen(store->address);
  if (strncmp(error->message, store->address, length) == 0 && error->message[length] == '/')
    return status;
  return etude_fail(error, status, "%s/%s: %s", store->address, name, error->message);
}

static etude_status begin(const etude_store *store, etude_store_call *call, const char *name) {
  call->is_missing = false;
  return etude_store_blame(store, call->error, "", etude_check_object_name(call->error, name));
}

etude_status etude_store_read(etude_store *store, etude_store_call *call, const char *name,
                              etude_store_reading *reading) {
  ETUDE_TRY(begin(store, call, name));
  reading->object_bytes = -1;
  reading->edition = 0;
  const etude_status status = store->functions->read(store, call, name, reading);
  return etude_store_blame(store, call->error, name, status);
}

static etude_status refuse(etude_error *error, const char *deed) {
  return etude_fail(error, ETUDE_ERR_ARGUMENT,
                    "a web server can only be read; to %s, use a folder or an s3:// address", deed);
}

etude_status etude_store_write(etude_store *store, etude_store_call *call, const char *name,
                               const etude_payload *payload) {
  ETUDE_TRY(begin(store, call, name));
  const etude_status status = store->functions->write
                                  ? store->functions->write(store, call, name, payload)
                                  : refuse(call->error, "write");
  return etude_store_blame(store, call->error, name, status);
}

etude_status etude_store_remove(etude_store *store, etude_store_call *call, const char *name) {
  ETUDE_TRY(begin(store, call, name));
  const etude_status status = store->functions->remove ? store->functions->remove(store, call, name)
                                                       : refuse(call->error, "remove");
  return etude_store_blame(store, call->error, name, status);
}

etude_status etude_store_list(etude_store *store, etude_store_call *call, int depth,
                              etude_store_visitor *visit, void *user) {
  const etude_status status = store->functions->list
                                  ? store->functions->list(store, call, depth, visit, user)
                                  : refuse(call->error, "list");
  return etude_store_blame(store, call->error, "", status);
}

typedef struct gathering {
  const etude_allocator *allocator;
  etude_error *error;
  size_t most;
  etude_bytes *out;
  const etude_store_reading *reading;
} gathering;

static etude_status gather(void *user, const void *data, size_t bytes) {
  const gathering *self = user;
  const etude_store_reading *reading = self->reading;
  const int64_t announced =
      reading->bytes == ETUDE_TO_THE_END ? reading->object_bytes - reading->first : 0;
  if (bytes > self->most - self->out->count || (announced > 0 && (size_t)announced > self->most))
    return etude_fail(self->error, ETUDE_ERR_DATA, "it has more than the %zu bytes expected",
                      self->most);
  if (!ETUDE_RESERVE(self->allocator, self->out, bytes))
    return etude_fail(self->error, ETUDE_ERR_MEMORY, "out of memory to read it");
  memcpy(self->out->items + self->out->count, data, bytes);
  self->out->count += bytes;
  return ETUDE_OK;
}

etude_status etude_store_gather(etude_store *store, etude_store_call *call, const char *name,
                                etude_store_reading *reading, size_t most, etude_bytes *out) {
  gathering self = {store->allocator, call->error, most, out, NULL};
  etude_store_reading own = {reading->first, reading->bytes, gather, &self, -1, 0};
  self.reading = &own;
  const etude_status status = etude_store_read(store, call, name, &own);
  reading->object_bytes = own.object_bytes;
  reading->edition = own.edition;
  return status;
}

bool etude_store_pause(const etude_store_call *call, double seconds) {
  const double end = etude_seconds_now() + seconds;
  while (!(call->cancelled && atomic_load(call->cancelled))) {
    const double left = end - etude_seconds_now();
    if (left <= 0) return true;
    (void)poll(NULL, 0, (int)fmin(ceil(left * 1000), NAP_MILLISECONDS));
  }
  return false;
}

bool etude_store_back_off(const etude_store *store, const etude_store_call *call, int attempt,
                          double least_seconds) {
  if (call->is_optional || attempt >= store->patience.retries) return false;
  /* Readers that failed together should not come back together. */
  const uint64_t bits = etude_hash((uint64_t)(etude_seconds_now() * 1e9), 0);
  const double pause =
      ldexp(store->patience.pause_seconds, attempt) * (1 + etude_bits_to_uniform(bits) / 2);
  return etude_store_pause(call, fmin(fmax(pause, least_seconds), LONGEST_PAUSE_SECONDS));
}

etude_status etude_payload_read(const etude_payload *payload, etude_error *error, int64_t first,
                                void *out, size_t bytes) {
  if (payload->data) {
    memcpy(out, (const char *)payload->data + first, bytes);
    return ETUDE_OK;
  }
  const etude_regular_file file = {.path = "the file to send", .descriptor = payload->descriptor};
  return etude_regular_file_read_all(&file, error, (uint64_t)first, out, bytes);
}
