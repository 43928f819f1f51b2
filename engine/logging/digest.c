#include "logging/digest.h"

#include "formats/os_error.h"
#include "network/libraries.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>

enum { READ_BYTES = 64 << 10 };

/* Gives the digest's size in bytes, or 0. */
static unsigned hash(const etude_network_libraries *call, etude_digest_kind kind,
                     const char *prefix, FILE *file, unsigned char *out) {
  const EVP_MD *(*const methods[])(void) = {call->md5, call->sha1, call->sha256};
  EVP_MD_CTX *digest = call->digest_new();
  bool hashed = digest && call->digest_init(digest, methods[kind](), NULL) &&
                call->digest_update(digest, prefix, strlen(prefix) + (*prefix ? 1 : 0));
  char piece[READ_BYTES];
  while (hashed && !feof(file) && !ferror(file))
    hashed = call->digest_update(digest, piece, fread(piece, 1, sizeof piece, file));
  unsigned bytes = 0;
  hashed = hashed && !ferror(file) && call->digest_final(digest, out, &bytes);
  call->digest_free(digest);
  return hashed ? bytes : 0;
}

/* Closes the file. */
static etude_status digest_of(etude_error *error, etude_digest_kind kind, const char *prefix,
                              FILE *file, const char *name, char *digits) {
  if (!file) return etude_fail_os(error, "open it", name);
  etude_network_libraries call;
  unsigned char digest[ETUDE_MOST_DIGEST_DIGITS / 2];
  etude_status status = etude_network_libraries_load(error, &call);
  const size_t bytes = status ? 0 : hash(&call, kind, prefix, file, digest);
  if (!status && !bytes)
    status = etude_fail(error, ETUDE_ERR_IO, "%s: cannot compute its checksum", name);
  (void)fclose(file);
  for (size_t i = 0; i < bytes; i++) (void)snprintf(digits + 2 * i, 3, "%02x", digest[i]);
  return status;
}

etude_status etude_digest_of_file(etude_error *error, etude_digest_kind kind, const char *prefix,
                                  const char *path, char *digits) {
  return digest_of(error, kind, prefix, fopen(path, "rbe"), path, digits);
}

etude_status etude_md5(etude_error *error, const void *data, size_t bytes, char *digits) {
  return digest_of(error, ETUDE_MD5, "", fmemopen((void *)data, bytes, "rb"), "a text", digits);
}
