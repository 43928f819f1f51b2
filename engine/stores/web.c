#include "stores/web.h"

#include "stores/web_attempt.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum { RECEIVE_BYTES = 256 << 10 };

bool etude_url_append(char url[ETUDE_URL_BYTES], const char *text, const char *kept) {
  size_t used = strlen(url);
  for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
    if (used + sizeof "%FF" > ETUDE_URL_BYTES) return false;
    const bool is_letter = (*at | ' ') >= 'a' && (*at | ' ') <= 'z';
    if (is_letter || strchr("0123456789-._~", *at) || strchr(kept, *at))
      url[used++] = (char)*at;
    else
      used += (size_t)snprintf(url + used, sizeof "%FF", "%%%02X", *at);
  }
  url[used] = '\0';
  return true;
}

static bool write_url(const etude_store_settings *settings, const etude_web_request *request,
                      char url[ETUDE_URL_BYTES]) {
  if (snprintf(url, ETUDE_URL_BYTES, "%s/", settings->url) >= ETUDE_URL_BYTES) return false;
  if (request->name && !(etude_url_append(url, settings->prefix ? settings->prefix : "", "/") &&
                         etude_url_append(url, request->name, "/")))
    return false;
  const char *query = request->query ? request->query : settings->query;
  const size_t used = strlen(url), room = ETUDE_URL_BYTES - used;
  return !query || (size_t)snprintf(url + used, room, "?%s", query) < room;
}

static void drop_connection(etude_web_store *self, etude_connection *connection) {
  etude_connection_close(connection);
  etude_free(self->base.allocator, connection);
}

static etude_status configure(const etude_web_store *self, etude_connection *connection) {
  __typeof__(connection->call.easy_setopt) set = connection->call.easy_setopt;
  CURL *curl = connection->curl;
  if (set(curl, CURLOPT_PROTOCOLS_STR, "http,https") == CURLE_OK &&
      set(curl, CURLOPT_BUFFERSIZE, (long)RECEIVE_BYTES) == CURLE_OK &&
      set(curl, CURLOPT_USERPWD, self->settings.login) == CURLE_OK)
    return ETUDE_OK;
  return etude_connection_perform(connection, false);
}

static etude_status take_connection(etude_web_store *self, etude_error *error,
                                    etude_connection **out) {
  (void)pthread_mutex_lock(&self->lock);
  *out = self->idle_count ? self->idle[--self->idle_count] : NULL;
  (void)pthread_mutex_unlock(&self->lock);
  if (*out) return ETUDE_OK;

  etude_connection *fresh = etude_allocate(self->base.allocator, 1, sizeof *fresh);
  if (!fresh) return etude_fail(error, ETUDE_ERR_MEMORY, "out of memory for a connection");
  etude_status status = etude_connection_open(error, self->settings.url, INFINITY,
                                              self->base.patience.timeout_seconds, fresh);
  if (!status) status = configure(self, fresh);
  if (status)
    drop_connection(self, fresh);
  else
    *out = fresh;
  return status;
}

static void keep_connection(etude_web_store *self, etude_connection *connection) {
  (void)pthread_mutex_lock(&self->lock);
  const bool has_room = self->idle_count < ETUDE_IDLE_CONNECTIONS;
  if (has_room) self->idle[self->idle_count++] = connection;
  (void)pthread_mutex_unlock(&self->lock);
  if (!has_room) drop_connection(self, connection);
}

static etude_status persist(etude_web_transfer *transfer, etude_connection *connection) {
  etude_error *error = transfer->call->error;
  for (int failures = 0, redirects = 0;;) {
    const int64_t taken_before = transfer->taken;
    etude_web_outlook outlook;
    const etude_status status = etude_web_attempt(transfer, connection, &outlook);
    if (outlook.is_redirected && redirects++ < ETUDE_WEB_MOST_REDIRECTS) continue;
    if (!status || !outlook.may_pass) return status;
    /* A large object may break off many times, as long as each attempt gets somewhere. */
    if (transfer->taken - taken_before >= ETUDE_WEB_STRIDE_BYTES) failures = 0;
    if (!etude_store_back_off(&transfer->store->base, transfer->call, failures++,
                              outlook.pause_seconds))
      return failures == 1
                 ? status
                 : etude_fail(error, status, "%s (tried %d times)", error->message, failures);
  }
}

etude_status etude_web_send(etude_store *store, etude_store_call *call,
                            etude_web_request *request) {
  etude_web_store *self = (etude_web_store *)store;
  etude_web_transfer transfer = {.store = self, .call = call, .request = request};
  if (!write_url(&self->settings, request, transfer.url))
    return etude_fail(call->error, ETUDE_ERR_ARGUMENT, "the address is too long");
  etude_connection *connection = NULL;
  ETUDE_TRY(take_connection(self, call->error, &connection));
  const etude_status status = persist(&transfer, connection);
  keep_connection(self, connection);
  return status;
}

etude_status etude_web_read(etude_store *store, etude_store_call *call, const char *name,
                            etude_store_reading *reading) {
  etude_web_request request = {.method = "GET", .name = name, .reading = reading};
  return etude_web_send(store, call, &request);
}

void etude_web_close(etude_store *store) {
  etude_web_store *self = (etude_web_store *)store;
  for (int i = 0; i < self->idle_count; i++) drop_connection(self, self->idle[i]);
  (void)pthread_mutex_destroy(&self->lock);
  etude_free(store->allocator, self);
}

etude_status etude_web_open(const etude_allocator *allocator, etude_error *error,
                            const etude_store_settings *settings,
                            const etude_store_functions *functions, etude_store **out) {
  etude_store_settings copy = *settings;
  const char **texts[] = {&copy.address,    &copy.url,        &copy.login,
                          &copy.query,      &copy.prefix,     &copy.region,
                          &copy.access_key, &copy.secret_key, &copy.session_token};
  size_t bytes = 0;
  for (size_t i = 0; i < ETUDE_COUNT_OF(texts); i++) bytes += *texts[i] ? strlen(*texts[i]) + 1 : 0;
  etude_web_store *self = etude_allocate(allocator, 1, sizeof *self + bytes);
  if (!self) return etude_fail(error, ETUDE_ERR_MEMORY, "out of memory for a store");

  char *room = self->texts;
  for (size_t i = 0; i < ETUDE_COUNT_OF(texts); i++) {
    if (!*texts[i]) continue;
    const size_t length = strlen(*texts[i]) + 1;
    *texts[i] = memcpy(room, *texts[i], length);
    room += length;
  }
  self->settings = copy;
  self->base = (etude_store){functions, allocator, 1, copy.address, copy.patience};
  (void)pthread_mutex_init(&self->lock, NULL);
  *out = &self->base;
  return ETUDE_OK;
}

etude_status etude_open_web_store(const etude_allocator *allocator, etude_error *error,
                                  const etude_store_settings *settings, etude_store **out) {
  static const etude_store_functions functions = {.read = etude_web_read, .close = etude_web_close};
  return etude_web_open(allocator, error, settings, &functions, out);
}
