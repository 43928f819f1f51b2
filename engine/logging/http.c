#include "logging/http.h"

#include "network/connection.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum { LARGEST_REPLY_BYTES = 16 << 20, HEADER_BYTES = 16 << 10 };

typedef struct client {
  etude_recipient recipient;
  etude_connection connection;
  etude_reply body;
} client;

static size_t take_body(char *data, size_t size, size_t count, void *user) {
  etude_reply *body = user;
  const size_t bytes = size * count;
  const bool fits = body->count + bytes <= LARGEST_REPLY_BYTES;
  return fits && etude_reply_append(body, data, bytes) ? bytes : 0;
}

static bool configure(client *self, const char *url, long milliseconds) {
  __typeof__(self->connection.call.easy_setopt) set = self->connection.call.easy_setopt;
  CURL *curl = self->connection.curl;
  return set(curl, CURLOPT_TIMEOUT_MS, milliseconds) == CURLE_OK &&
         set(curl, CURLOPT_PROTOCOLS_STR, "http,https") == CURLE_OK &&
         set(curl, CURLOPT_WRITEFUNCTION, take_body) == CURLE_OK &&
         set(curl, CURLOPT_WRITEDATA, &self->body) == CURLE_OK &&
         set(curl, CURLOPT_URL, url) == CURLE_OK;
}

static CURLcode perform(client *self, const char *method, const char *authorization,
                        const char *body) {
  __typeof__(self->connection.call.easy_setopt) set = self->connection.call.easy_setopt;
  CURL *curl = self->connection.curl;
  char line[HEADER_BYTES];
  const int length = snprintf(line, sizeof line, "Authorization: %s", authorization);
  if (length < 0 || length >= HEADER_BYTES || strpbrk(line, "\r\n"))
    return CURLE_BAD_FUNCTION_ARGUMENT;

  /* libcurl only reads the list, so it can live here. */
  struct curl_slist credentials = {line, NULL};
  struct curl_slist no_expect = {"Expect:", *authorization ? &credentials : NULL};
  struct curl_slist headers = {"Content-Type: application/json", &no_expect};
  CURLcode result = set(curl, CURLOPT_HTTPHEADER, &headers);
  if (!result)
    result = strcmp(method, "GET") == 0 ? set(curl, CURLOPT_HTTPGET, 1L)
                                        : set(curl, CURLOPT_POSTFIELDS, body);
  if (!result) result = self->connection.call.easy_perform(curl);
  (void)set(curl, CURLOPT_HTTPHEADER, NULL);
  return result;
}

static etude_status receive(etude_recipient *recipient, const etude_message *message,
                            etude_reply *reply, etude_error *error) {
  client *self = (client *)recipient;
  etude_connection *connection = &self->connection;
  const char *method = message->data;
  const char *url = etude_message_next_field(message, method);
  const char *authorization = etude_message_next_field(message, url);
  const char *body = etude_message_next_field(message, authorization);
  self->body.count = 0;
  connection->message[0] = '\0';

  long status = 0;
  CURLcode result = configure(self, url, message->number) ? CURLE_OK : CURLE_UNKNOWN_OPTION;
  if (!result) result = perform(self, method, authorization, body);
  if (!result)
    result = connection->call.easy_getinfo(connection->curl, CURLINFO_RESPONSE_CODE, &status);

  const char *problem =
      connection->message[0] ? connection->message : connection->call.easy_strerror(result);
  char start[CURL_ERROR_SIZE + 32];
  (void)snprintf(start, sizeof start, "%ld %s", status, result ? problem : "");
  const bool has_body = !result && self->body.count > 0;
  reply->count = 0;
  if (etude_reply_append(reply, start, strlen(start)) &&
      (!has_body || etude_reply_append(reply, self->body.items, self->body.count)))
    return ETUDE_OK;
  return etude_fail(error, ETUDE_ERR_MEMORY, "out of memory for a server's reply");
}

static void close_client(etude_recipient *recipient) {
  client *self = (client *)recipient;
  etude_connection_close(&self->connection);
  etude_free(&etude_system_allocator, self->body.items);
  etude_free(&etude_system_allocator, self);
}

etude_status etude_http_open(etude_error *error, etude_recipient **out) {
  client *self = etude_allocate(&etude_system_allocator, 1, sizeof *self);
  if (!self) return etude_fail(error, ETUDE_ERR_MEMORY, "out of memory for a logger");
  self->recipient = (etude_recipient){receive, close_client, 0};
  /* Each message brings its own address and deadline. */
  const etude_status status =
      etude_connection_open(error, NULL, INFINITY, INFINITY, &self->connection);
  if (status)
    close_client(&self->recipient);
  else
    *out = &self->recipient;
  return status;
}
