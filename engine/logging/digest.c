#include "logging/digest.h"

#include "formats/checksum.h"
#include "formats/regular_file.h"
#include "network/libraries.h"

#include <string.h>

enum { READ_BYTES = 64 << 10 };

static etude_status hash(const etude_network_libraries *call, etude_error *error,
                         const EVP_MD *method, const char *prefix, const etude_regular_file *file,
                         char *digits) {
  EVP_MD_CTX *digest = call->digest_new();
  bool hashed = digest && call->digest_init(digest, method, NULL) &&
                call->digest_update(digest, prefix, strlen(prefix) + (*prefix ? 1 : 0));
  etude_status status = ETUDE_OK;
  char piece[READ_BYTES];
  for (size_t start = 0, got = sizeof piece; hashed && got == sizeof piece; start += got) {
    status = etude_regular_file_read(file, error, start, piece, sizeof piece, &got);
    hashed = !status && call->digest_update(digest, piece, got);
  }
  unsigned char sum[ETUDE_MOST_DIGEST_DIGITS / 2];
  unsigned bytes = 0;
  hashed = hashed && call->digest_final(digest, sum, &bytes);
  call->digest_free(digest);
  if (hashed) etude_write_hexadecimal(digits, sum, bytes);
  if (hashed || status) return status;
  return etude_fail(error, ETUDE_ERR_IO, "%s: cannot compute its checksum", file->path);
}

etude_status etude_digest_of_file(etude_error *error, etude_digest_kind kind, const char *prefix,
                                  const char *path, char *digits) {
  etude_network_libraries call;
  etude_regular_file file;
  ETUDE_TRY(etude_crypto_library_load(error, &call));
  ETUDE_TRY(etude_regular_file_open(error, path, &file));
  const EVP_MD *(*const methods[])(void) = {call.md5, call.sha1, call.sha256};
  const etude_status status = hash(&call, error, methods[kind](), prefix, &file, digits);
  etude_regular_file_close(&file);
  return status;
}

etude_status etude_md5(etude_error *error, const void *data, size_t bytes, char *digits) {
  etude_checksum sum;
  ETUDE_TRY(etude_checksum_of(error, etude_checksum_kind("md5"), data, bytes, &sum));
  memcpy(digits, sum.text, ETUDE_MD5_DIGITS + 1);
  return ETUDE_OK;
}
