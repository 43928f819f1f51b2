/* A store that is a prefix in a bucket of S3, or of a server that speaks its protocol. */
#include "stores/web.h"
#include "stores/xml.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { PART_BYTES = 8 << 20, MOST_PARTS = 10000, TOKEN_BYTES = 2048, MOST_EMPTY_PAGES = 1000 };

static const char *text_of(const etude_bytes *reply) {
  return reply->count ? (const char *)reply->items : "";
}

typedef struct upload {
  etude_store *store;
  etude_store_call *call;
  const char *name;
  const etude_payload *payload;
  size_t part_bytes;
  void *buffer;             /* for a part of a file */
  char id[ETUDE_URL_BYTES]; /* as a query */
  etude_bytes reply, manifest;
} upload;

static etude_status out_of_memory(const upload *self) {
  return etude_fail(self->call->error, ETUDE_ERR_MEMORY, "out of memory to send it");
}

static etude_status add_to_manifest(upload *self, const char *text) {
  const size_t bytes = strlen(text);
  if (!ETUDE_RESERVE(self->store->allocator, &self->manifest, bytes)) return out_of_memory(self);
  memcpy(self->manifest.items + self->manifest.count, text, bytes);
  self->manifest.count += bytes;
  return ETUDE_OK;
}

static etude_status put(upload *self, int64_t first, etude_web_request *request) {
  const etude_payload *payload = self->payload;
  const size_t left = (size_t)(payload->bytes - first);
  request->method = "PUT";
  request->name = self->name;
  request->body_bytes = left < self->part_bytes ? left : self->part_bytes;
  request->body = payload->data ? (const char *)payload->data + first : self->buffer;
  if (!payload->data)
    ETUDE_TRY(
        etude_payload_read(payload, self->call->error, first, self->buffer, request->body_bytes));
  return etude_web_send(self->store, self->call, request);
}

static etude_status post(upload *self, const char *query, const void *body, size_t bytes) {
  etude_web_request request = {"POST", self->name, query, body, bytes, .reply = &self->reply};
  return etude_web_send(self->store, self->call, &request);
}

static etude_status begin_parts(upload *self) {
  char id[TOKEN_BYTES];
  ETUDE_TRY(post(self, "uploads=", "", 0));
  (void)snprintf(self->id, sizeof self->id, "uploadId=");
  if (etude_xml_text(text_of(&self->reply), "UploadId", id, sizeof id) &&
      etude_url_append(self->id, id, ""))
    return ETUDE_OK;
  return etude_fail(self->call->error, ETUDE_ERR_DATA, "the server did not begin an upload");
}

static etude_status send_parts(upload *self) {
  ETUDE_TRY(add_to_manifest(self, "<CompleteMultipartUpload>"));
  int number = 1;
  for (int64_t first = 0; first < self->payload->bytes; first += (int64_t)self->part_bytes) {
    char text[ETUDE_URL_BYTES + 64];
    (void)snprintf(text, sizeof text, "partNumber=%d&%s", number, self->id);
    etude_web_request request = {.query = text};
    ETUDE_TRY(put(self, first, &request));
    (void)snprintf(text, sizeof text, "<Part><PartNumber>%d</PartNumber><ETag>%s</ETag></Part>",
                   number++, request.etag);
    ETUDE_TRY(add_to_manifest(self, text));
  }
  ETUDE_TRY(add_to_manifest(self, "</CompleteMultipartUpload>"));
  ETUDE_TRY(post(self, self->id, self->manifest.items, self->manifest.count));
  if (strstr(text_of(&self->reply), "<CompleteMultipartUploadResult")) return ETUDE_OK;
  return etude_fail(self->call->error, ETUDE_ERR_DATA, "the server did not complete the upload");
}

static etude_status send_in_parts(upload *self) {
  ETUDE_TRY(begin_parts(self));
  const etude_status status = send_parts(self);
  if (status) { /* parts that are left behind are invisible, but paid for */
    etude_error ignored;
    etude_web_request abort = {.method = "DELETE", .name = self->name, .query = self->id};
    (void)etude_web_send(self->store, &(etude_store_call){.error = &ignored, .is_optional = true},
                         &abort);
  }
  return status;
}

static etude_status write_object(etude_store *store, etude_store_call *call, const char *name,
                                 const etude_payload *payload) {
  const size_t bytes = (size_t)payload->bytes;
  upload self = {.store = store, .call = call, .name = name, .payload = payload};
  self.part_bytes =
      bytes <= PART_BYTES ? bytes : etude_round_up(bytes / MOST_PARTS + 1, PART_BYTES);
  if (!payload->data) {
    self.buffer = etude_allocate_aligned(store->allocator, self.part_bytes, sizeof(void *));
    if (!self.buffer) return out_of_memory(&self);
  }
  const etude_status status =
      bytes <= PART_BYTES ? put(&self, 0, &(etude_web_request){0}) : send_in_parts(&self);
  etude_free(store->allocator, self.buffer);
  etude_free(store->allocator, self.reply.items);
  etude_free(store->allocator, self.manifest.items);
  return status;
}

static etude_status remove_object(etude_store *store, etude_store_call *call, const char *name) {
  const etude_status status =
      etude_web_send(store, call, &(etude_web_request){.method = "DELETE", .name = name});
  return call->is_missing ? ETUDE_OK : status;
}

typedef struct listing {
  etude_store *store;
  etude_store_call *call;
  const char *prefix;
  int depth;
  etude_store_visitor *visit;
  void *user;
  char token[TOKEN_BYTES]; /* of the next page; empty before the first, and after the last */
  char last_key[2 * ETUDE_MOST_NAME_BYTES];
  int empty_pages;
  etude_bytes page;
} listing;

static etude_status ask_for_page(listing *self) {
  char query[ETUDE_URL_BYTES] = "";
  const bool fits = (!*self->token || (etude_url_append(query, "continuation-token=", "=") &&
                                       etude_url_append(query, self->token, "") &&
                                       etude_url_append(query, "&", "&"))) &&
                    (self->depth > 0 || etude_url_append(query, "delimiter=/&", "=&")) &&
                    etude_url_append(query, "list-type=2&prefix=", "=&") &&
                    etude_url_append(query, self->prefix, "");
  if (!fits) return etude_fail(self->call->error, ETUDE_ERR_ARGUMENT, "the address is too long");
  etude_web_request request = {.method = "GET", .query = query, .reply = &self->page};
  return etude_web_send(self->store, self->call, &request);
}

static bool is_wanted(const listing *self, const char *name) {
  etude_error ignored;
  int slashes = 0;
  for (const char *at = name; *at; at++) slashes += *at == '/';
  return slashes <= self->depth && !etude_check_object_name(&ignored, name);
}

static etude_status read_page(listing *self) {
  const char *page = text_of(&self->page);
  const size_t prefix_bytes = strlen(self->prefix);
  char key[sizeof self->last_key] = "", size[24], more[8];
  for (const char *at = page; (at = strstr(at, "<Contents>"));) {
    const char *after_key = etude_xml_text(at, "Key", key, sizeof key);
    const char *after_size = etude_xml_text(at, "Size", size, sizeof size);
    if (!after_key || !after_size)
      return etude_fail(self->call->error, ETUDE_ERR_DATA, "the server's listing is malformed");
    at = after_key > after_size ? after_key : after_size; /* so that no text is searched again */
    if (strncmp(key, self->prefix, prefix_bytes) == 0 && is_wanted(self, key + prefix_bytes))
      ETUDE_TRY(self->visit(self->user, key + prefix_bytes, strtoll(size, NULL, 10)));
  }
  self->empty_pages = *key && strcmp(key, self->last_key) != 0 ? 0 : self->empty_pages + 1;
  memcpy(self->last_key, key, sizeof key);

  self->token[0] = '\0';
  if (!etude_xml_text(page, "IsTruncated", more, sizeof more))
    return etude_fail(self->call->error, ETUDE_ERR_DATA, "the server's answer is no listing");
  if (strcmp(more, "true") != 0) return ETUDE_OK;
  if (etude_xml_text(page, "NextContinuationToken", self->token, sizeof self->token) &&
      *self->token && self->empty_pages < MOST_EMPTY_PAGES)
    return ETUDE_OK;
  return etude_fail(self->call->error, ETUDE_ERR_DATA, "the server's listing does not go on");
}

static etude_status list_objects(etude_store *store, etude_store_call *call, int depth,
                                 etude_store_visitor *visit, void *user) {
  const char *prefix = ((const etude_web_store *)store)->settings.prefix;
  listing self = {store, call, prefix ? prefix : "", depth, visit, .user = user};
  etude_status status = ETUDE_OK;
  do {
    status = ask_for_page(&self);
    if (!status) status = read_page(&self);
  } while (!status && *self.token);
  etude_free(store->allocator, self.page.items);
  return status;
}

etude_status etude_open_bucket_store(const etude_allocator *allocator, etude_error *error,
                                     const etude_store_settings *settings, etude_store **out) {
  static const etude_store_functions functions = {etude_web_read, write_object, remove_object,
                                                  list_objects, etude_web_close};
  if (!settings->region || (settings->access_key && !settings->secret_key))
    return etude_fail(error, ETUDE_ERR_ARGUMENT, "a bucket needs a region, and a key its secret");
  return etude_web_open(allocator, error, settings, &functions, out);
}
