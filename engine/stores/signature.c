#include "stores/signature.h"

#include "formats/checksum.h"
#include "network/libraries.h"

#include <stdio.h>
#include <string.h>

enum { SHA256_BYTES = 32, TEXT_BYTES = 32 << 10, SHORT_TEXT_BYTES = 512, DAY_DIGITS = 8 };

typedef struct signer {
  etude_network_libraries call;
  bool has_failed;
} signer;

ETUDE_PRINTF(4, 5)
static void print(signer *self, char *out, size_t room, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  if ((size_t)vsnprintf(out, room, format, arguments) >= room) self->has_failed = true;
  va_end(arguments);
}

static etude_checksum sha256(signer *self, const void *data, size_t bytes) {
  unsigned char sum[SHA256_BYTES] = {0};
  etude_checksum digits;
  if (!self->call.digest_by_name(NULL, "SHA256", NULL, data, bytes, sum, NULL))
    self->has_failed = true;
  etude_write_hexadecimal(digits.text, sum, sizeof sum);
  return digits;
}

/* Each text is signed with the result of the one before it. */
static etude_checksum sign_in_turn(signer *self, const char *secret, const char *const *texts) {
  unsigned char key[SHORT_TEXT_BYTES] = {0};
  print(self, (char *)key, sizeof key, "AWS4%s", secret);
  for (size_t key_bytes = strlen((char *)key); *texts; texts++, key_bytes = SHA256_BYTES) {
    unsigned char next[SHA256_BYTES] = {0};
    if (!self->call.mac_by_name(NULL, "HMAC", NULL, "SHA256", NULL, key, key_bytes,
                                (const unsigned char *)*texts, strlen(*texts), next, sizeof next,
                                NULL))
      self->has_failed = true;
    memcpy(key, next, sizeof next);
  }
  etude_checksum digits;
  etude_write_hexadecimal(digits.text, key, SHA256_BYTES);
  return digits;
}

static char *next_line(etude_signature *out) {
  return out->lines[out->count++];
}

etude_status etude_sign(etude_error *error, const etude_store_settings *settings,
                        const char *method, const char *url, const void *body, size_t body_bytes,
                        time_t now, etude_signature *out) {
  enum { LINE = ETUDE_SIGNATURE_LINE_BYTES };
  signer self = {0};
  ETUDE_TRY(etude_crypto_library_load(error, &self.call));
  const char *host = strstr(url, "://") + 3, *path = host + strcspn(host, "/");
  const size_t path_bytes = strcspn(path, "?");
  const char *query = path + path_bytes + (path[path_bytes] == '?');
  const etude_checksum body_hash = sha256(&self, body ? body : "", body_bytes);

  struct tm date = {0};
  char moment[32], day[DAY_DIGITS + 1] = "", scope[SHORT_TEXT_BYTES];
  (void)gmtime_r(&now, &date);
  print(&self, moment, sizeof moment, "%04d%02d%02dT%02d%02d%02dZ", date.tm_year + 1900,
        date.tm_mon + 1, date.tm_mday, date.tm_hour, date.tm_min, date.tm_sec);
  memcpy(day, moment, DAY_DIGITS);
  print(&self, scope, sizeof scope, "%s/%s/s3/aws4_request", day, settings->region);

  const char *token = settings->session_token;
  const char *names = token ? "host;x-amz-content-sha256;x-amz-date;x-amz-security-token"
                            : "host;x-amz-content-sha256;x-amz-date";
  out->count = 0;
  print(&self, next_line(out), LINE, "host:%.*s", (int)(path - host), host);
  print(&self, next_line(out), LINE, "x-amz-content-sha256:%s", body_hash.text);
  print(&self, next_line(out), LINE, "x-amz-date:%s", moment);
  if (token) print(&self, next_line(out), LINE, "x-amz-security-token:%s", token);

  char text[TEXT_BYTES];
  print(&self, text, sizeof text, "%s\n%.*s\n%s\n%s\n%s\n%s\n%s%s\n%s\n%s", method, (int)path_bytes,
        path, query, out->lines[0], out->lines[1], out->lines[2], token ? out->lines[3] : "",
        token ? "\n" : "", names, body_hash.text);
  const etude_checksum request_hash = sha256(&self, text, strlen(text));
  print(&self, text, sizeof text, "AWS4-HMAC-SHA256\n%s\n%s\n%s", moment, scope, request_hash.text);

  const char *const texts[] = {day, settings->region, "s3", "aws4_request", text, NULL};
  print(&self, next_line(out), LINE,
        "Authorization: AWS4-HMAC-SHA256 Credential=%s/%s, SignedHeaders=%s, Signature=%s",
        settings->access_key, scope, names, sign_in_turn(&self, settings->secret_key, texts).text);
  if (!self.has_failed) return ETUDE_OK;
  return etude_fail(error, ETUDE_ERR_DEVICE,
                    "the request cannot be signed: OpenSSL failed, or a credential is too long");
}
