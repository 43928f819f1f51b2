#include "stores/web_attempt.h"

#include "base/clock.h"
#include "formats/content_hash.h"
#include "stores/signature.h"
#include "stores/xml.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { PARTIAL = 206, UNAUTHORIZED = 401, FORBIDDEN = 403, NOT_FOUND = 404 };
enum { TIMED_OUT = 408, PAST_THE_END = 416, TOO_MANY = 429, FAULT = 500, UNIMPLEMENTED = 501 };
enum { LARGEST_REPLY_BYTES = 16 << 20, PAGE_BYTES = 1024, RANGE_BYTES = 48 };

typedef struct attempt {
  etude_web_transfer *transfer;
  etude_connection *connection;
  long status;
  int64_t offset; /* in the object, of the next byte to arrive */
  bool has_begun, has_all, is_late;
  double deadline;
  int64_t next_stride;
  char page[PAGE_BYTES]; /* the start of what comes with a refusal */
  size_t page_bytes;
} attempt;

static bool is_success(const attempt *self) {
  return self->status >= 200 && self->status < 300;
}

static const char *header(const attempt *self, const char *name) {
  struct curl_header *found = NULL;
  const etude_connection *connection = self->connection;
  const CURLHcode code =
      connection->call.easy_header(connection->curl, name, 0, CURLH_HEADER, -1, &found);
  return code == CURLHE_OK ? found->value : "";
}

static int64_t number_after(const char *text, char mark) {
  const char *at = mark ? strchr(text, mark) : NULL;
  const char *digits = at ? at + 1 : mark ? "" : text;
  return *digits >= '0' && *digits <= '9' ? strtoll(digits, NULL, 10) : -1;
}

static etude_status begin_reading(attempt *self) {
  etude_web_transfer *transfer = self->transfer;
  etude_store_reading *reading = transfer->request->reading;
  etude_error *error = transfer->call->error;
  const char *range = header(self, "Content-Range"), *etag = header(self, "ETag");
  const bool is_part = self->status == PARTIAL;
  const int64_t whole =
      is_part ? number_after(range, '/') : number_after(header(self, "Content-Length"), '\0');
  self->offset = is_part ? number_after(range, ' ') : 0;
  if (self->offset < 0 || self->offset > reading->first + transfer->taken)
    return etude_fail(error, ETUDE_ERR_DATA, "the server sent another part than was asked for");
  if (!is_part && transfer->call->is_optional)
    return etude_fail(error, ETUDE_ERR_IO, "the server does not send ranges");

  char *earlier = transfer->request->etag;
  const bool is_resized =
      whole >= 0 && reading->object_bytes >= 0 && whole != reading->object_bytes;
  if (transfer->taken && (is_resized || strncmp(etag, earlier, ETUDE_WEB_FIELD_BYTES - 1) != 0))
    return etude_fail(error, ETUDE_ERR_DATA, "it changed while it was being read");
  (void)snprintf(earlier, ETUDE_WEB_FIELD_BYTES, "%s", etag);
  reading->object_bytes = whole;
  const char *date = header(self, "Last-Modified");
  reading->edition = *date ? etude_hash_content(0, date, strlen(date)) : 0;
  return ETUDE_OK;
}

/* A server may ignore the range, and send bytes on either side of it. */
static etude_status take_for_reading(attempt *self, const char *data, int64_t bytes) {
  etude_web_transfer *transfer = self->transfer;
  const etude_store_reading *reading = transfer->request->reading;
  if (!self->has_begun) ETUDE_TRY(begin_reading(self));
  self->has_begun = true;

  const int64_t skipped = reading->first + transfer->taken - self->offset;
  self->offset += bytes;
  int64_t wanted = bytes - skipped;
  if (reading->bytes != ETUDE_TO_THE_END && wanted > reading->bytes - transfer->taken) {
    wanted = reading->bytes - transfer->taken;
    self->has_all = true;
  }
  if (wanted <= 0) return ETUDE_OK;
  transfer->taken += wanted;
  if (transfer->call->moved) *transfer->call->moved += wanted;
  return reading->take(reading->user, data + skipped, (size_t)wanted);
}

static etude_status take_for_reply(attempt *self, const char *data, size_t bytes) {
  etude_bytes *reply = self->transfer->request->reply;
  etude_error *error = self->transfer->call->error;
  if (reply->count + bytes > LARGEST_REPLY_BYTES)
    return etude_fail(error, ETUDE_ERR_DATA, "the server's answer is past the limit of %d MiB",
                      LARGEST_REPLY_BYTES >> 20);
  if (!ETUDE_RESERVE(self->transfer->store->base.allocator, reply, bytes + 1))
    return etude_fail(error, ETUDE_ERR_MEMORY, "out of memory for the server's answer");
  memcpy(reply->items + reply->count, data, bytes);
  reply->count += bytes;
  reply->items[reply->count] = '\0';
  return ETUDE_OK;
}

static void note_status(attempt *self) {
  const etude_connection *connection = self->connection;
  (void)connection->call.easy_getinfo(connection->curl, CURLINFO_RESPONSE_CODE, &self->status);
}

static size_t take_body(char *data, size_t size, size_t count, void *user) {
  attempt *self = user;
  const etude_web_request *request = self->transfer->request;
  const size_t bytes = size * count;
  note_status(self);
  if (is_success(self) && request->reading) {
    self->connection->refusal = take_for_reading(self, data, (int64_t)bytes);
    return self->connection->refusal || self->has_all ? 0 : bytes;
  }
  if (self->page_bytes < PAGE_BYTES - 1) {
    const size_t room = PAGE_BYTES - 1 - self->page_bytes;
    memcpy(self->page + self->page_bytes, data, bytes < room ? bytes : room);
  }
  self->page_bytes += bytes;
  if (is_success(self) && request->reply)
    self->connection->refusal = take_for_reply(self, data, bytes);
  return self->connection->refusal || self->page_bytes > LARGEST_REPLY_BYTES ? 0 : bytes;
}

/* A limit on silence alone would let a server that trickles hold us for ever. */
static int watch(void *user, curl_off_t down_total, curl_off_t down, curl_off_t up_total,
                 curl_off_t up) {
  (void)down_total;
  (void)up_total;
  attempt *self = user;
  const double now = etude_seconds_now();
  if (down + up >= self->next_stride) {
    self->next_stride = down + up + ETUDE_WEB_STRIDE_BYTES;
    self->deadline = now + self->transfer->store->base.patience.timeout_seconds;
  }
  self->is_late = now > self->deadline;
  return self->is_late || !etude_store_pause(self->transfer->call, 0);
}

/* The handle has served other requests, so every option that varies is set. */
static bool configure(attempt *self, const struct curl_slist *headers) {
  __typeof__(self->connection->call.easy_setopt) set = self->connection->call.easy_setopt;
  CURL *curl = self->connection->curl;
  const etude_web_transfer *transfer = self->transfer;
  const etude_web_request *request = transfer->request;
  const etude_store_reading *reading = request->reading;

  char range[RANGE_BYTES] = "";
  if (reading && reading->bytes != ETUDE_TO_THE_END)
    (void)snprintf(range, sizeof range, "%" PRId64 "-%" PRId64, reading->first + transfer->taken,
                   reading->first + reading->bytes - 1);
  else if (reading && reading->first + transfer->taken > 0)
    (void)snprintf(range, sizeof range, "%" PRId64 "-", reading->first + transfer->taken);

  return set(curl, CURLOPT_URL, transfer->url) == CURLE_OK &&
         set(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body_bytes) == CURLE_OK &&
         (request->body ? set(curl, CURLOPT_POSTFIELDS, request->body)
                        : set(curl, CURLOPT_HTTPGET, 1L)) == CURLE_OK &&
         set(curl, CURLOPT_CUSTOMREQUEST, request->method) == CURLE_OK &&
         set(curl, CURLOPT_RANGE, *range ? range : NULL) == CURLE_OK &&
         set(curl, CURLOPT_HTTPHEADER, headers) == CURLE_OK &&
         set(curl, CURLOPT_WRITEFUNCTION, take_body) == CURLE_OK &&
         set(curl, CURLOPT_WRITEDATA, self) == CURLE_OK &&
         set(curl, CURLOPT_XFERINFOFUNCTION, watch) == CURLE_OK &&
         set(curl, CURLOPT_XFERINFODATA, self) == CURLE_OK &&
         set(curl, CURLOPT_NOPROGRESS, 0L) == CURLE_OK;
}

static etude_status perform(attempt *self) {
  const etude_web_transfer *transfer = self->transfer;
  const etude_web_request *request = transfer->request;
  const etude_store_settings *settings = &transfer->store->settings;

  /* libcurl only reads the list, so it can live here. */
  etude_signature signature = {0};
  struct curl_slist headers[2 + ETUDE_SIGNATURE_LINES] = {
      {"Expect:", &headers[1]},
      {request->body ? "Content-Type: application/octet-stream" : "Content-Type:", NULL},
  };
  if (settings->access_key)
    ETUDE_TRY(etude_sign(transfer->call->error, settings, request->method, transfer->url,
                         request->body, request->body_bytes, time(NULL), &signature));
  for (int line = 0; line < signature.count; line++) {
    headers[1 + line].next = &headers[2 + line];
    headers[2 + line].data = signature.lines[line];
  }

  etude_connection *connection = self->connection;
  connection->error = transfer->call->error;
  connection->refusal = ETUDE_OK;
  const etude_status status = etude_connection_perform(connection, configure(self, headers));
  note_status(self);
  (void)connection->call.easy_setopt(connection->curl, CURLOPT_HTTPHEADER, NULL);
  (void)connection->call.easy_setopt(connection->curl, CURLOPT_NOPROGRESS, 1L);
  return self->has_all && !connection->refusal ? ETUDE_OK : status;
}

/* Where a URL's host starts, after any login, and how long that is with its port. */
static int host_of(const char *url, const char **out) {
  const char *start = strstr(url, "://");
  start = start ? start + 3 : url;
  const char *end = start + strcspn(start, "/?#");
  const char *login_end = memrchr(start, '@', (size_t)(end - start));
  *out = login_end ? login_end + 1 : start;
  return (int)(end - *out);
}

static etude_status judge_redirect(attempt *self, const char *target, etude_web_outlook *outlook) {
  char *url = self->transfer->url;
  const char *own = NULL, *other = NULL;
  const int length = host_of(url, &own), other_length = host_of(target, &other);
  outlook->is_redirected = length == other_length && strncmp(own, other, (size_t)length) == 0 &&
                           strncmp(url, target, strlen("https")) == 0 &&
                           strlen(target) < ETUDE_URL_BYTES;
  etude_error *error = self->transfer->call->error;
  if (!outlook->is_redirected)
    return etude_fail(error, ETUDE_ERR_IO,
                      "the server redirects to %.*s://%.*s, which is contacted only if you name it",
                      (int)strcspn(target, ":"), target, other_length, other);
  memcpy(url, target, strlen(target) + 1);
  return etude_fail(error, ETUDE_ERR_IO, "the server redirects more than %d times",
                    ETUDE_WEB_MOST_REDIRECTS);
}

/* Of a server's own words only such a code is repeated, since the rest may quote the request. */
static bool is_code(const char *text) {
  static const char letters[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-";
  return *text && !text[strspn(text, letters)];
}

static const char *advice_for(const attempt *self) {
  const etude_store_settings *settings = &self->transfer->store->settings;
  if (self->status == NOT_FOUND) return "; it is not there";
  if (self->status != UNAUTHORIZED && self->status != FORBIDDEN) return "";
  if (settings->region && !settings->access_key)
    return "; no credentials were found: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY";
  return "; check the credentials, and what they may do";
}

static etude_status judge_refusal(attempt *self, etude_web_outlook *outlook) {
  etude_store_call *call = self->transfer->call;
  const char *own_region = self->transfer->store->settings.region;
  const char *region = header(self, "x-amz-bucket-region"), *target = NULL;
  if (own_region && is_code(region) && strcmp(region, own_region) != 0)
    return etude_fail(call->error, ETUDE_ERR_IO, "the bucket is in the region %s; set AWS_REGION",
                      region);
  (void)self->connection->call.easy_getinfo(self->connection->curl, CURLINFO_REDIRECT_URL, &target);
  if (target) return judge_redirect(self, target, outlook);

  char code[64];
  if (!etude_xml_text(self->page, "Code", code, sizeof code) || !is_code(code)) code[0] = '\0';
  const long status = self->status;
  call->is_missing = status == NOT_FOUND && strcmp(code, "NoSuchBucket") != 0;
  outlook->may_pass = is_success(self) || status == TIMED_OUT || status == TOO_MANY ||
                      (status >= FAULT && status != UNIMPLEMENTED) ||
                      strcmp(code, "RequestTimeout") == 0 ||
                      strcmp(code, "XAmzContentSHA256Mismatch") == 0;
  outlook->pause_seconds = (double)number_after(header(self, "Retry-After"), '\0');
  return etude_fail(call->error, ETUDE_ERR_IO, "the server answers with status %ld%s%s%s", status,
                    *code ? ", " : "", code, advice_for(self));
}

static etude_status check_whole(attempt *self, etude_web_outlook *outlook) {
  const etude_web_transfer *transfer = self->transfer;
  const etude_store_reading *reading = transfer->request->reading;
  if (!self->has_begun) ETUDE_TRY(begin_reading(self));
  if (transfer->taken == reading->bytes ||
      reading->first + transfer->taken >= reading->object_bytes)
    return ETUDE_OK;
  outlook->may_pass = true;
  return etude_fail(transfer->call->error, ETUDE_ERR_IO, "the server sent only a part of it");
}

etude_status etude_web_attempt(etude_web_transfer *transfer, etude_connection *connection,
                               etude_web_outlook *outlook) {
  etude_web_request *request = transfer->request;
  attempt self = {.transfer = transfer, .connection = connection};
  *outlook = (etude_web_outlook){0};
  if (request->reply) request->reply->count = 0;
  const etude_status status = perform(&self);
  if (connection->refusal || (status && status != ETUDE_ERR_IO)) return status;

  if (self.status == PAST_THE_END && request->reading) return ETUDE_OK;
  if (self.status >= 300) return judge_refusal(&self, outlook);
  if (status) {
    outlook->may_pass = true;
    if (!self.is_late) return status;
    return etude_fail(transfer->call->error, status,
                      "the server stalls, past the timeout of %.0f s",
                      ceil(transfer->store->base.patience.timeout_seconds));
  }
  if (request->reading) return check_whole(&self, outlook);
  if (strstr(self.page, "<Error>")) return judge_refusal(&self, outlook); /* S3 may, after a 200 */
  (void)snprintf(request->etag, sizeof request->etag, "%s", header(&self, "ETag"));
  return ETUDE_OK;
}
