#include "logging/digest.h"

#include "data/network_libraries.h"
#include "formats/os_error.h"

#include <stdbool.h>
#include <stdio.h>

enum { READ_BYTES = 64 << 10 };

static bool hash(const etude_network_libraries *call, FILE *file, unsigned char *md5) {
  EVP_MD_CTX *digest = call->digest_new();
  bool hashed = digest && call->digest_init(digest, call->md5(), NULL);
  char piece[READ_BYTES];
  while (hashed && !feof(file) && !ferror(file))
    hashed = call->digest_update(digest, piece, fread(piece, 1, sizeof piece, file));
  hashed = hashed && !ferror(file) && call->digest_final(digest, md5, NULL);
  call->digest_free(digest);
  return hashed;
}

/* Closes the file. */
static etude_status digest_of(etude_error *error, FILE *file, const char *name, char *digits) {
  if (!file) return etude_fail_os(error, "open it", name);
  etude_network_libraries call;
  unsigned char md5[ETUDE_MD5_DIGITS / 2];
  etude_status status = etude_network_libraries_load(error, &call);
  if (!status && !hash(&call, file, md5))
    status = etude_fail(error, ETUDE_ERR_IO, "%s: cannot compute its MD5", name);
  (void)fclose(file);
  for (size_t i = 0; !status && i < sizeof md5; i++)
    (void)snprintf(digits + 2 * i, 3, "%02x", md5[i]);
  return status;
}

etude_status etude_md5_of_file(etude_error *error, const char *path, char *digits) {
  return digest_of(error, fopen(path, "rbe"), path, digits);
}

etude_status etude_md5(etude_error *error, const void *data, size_t bytes, char *digits) {
  return digest_of(error, fmemopen((void *)data, bytes, "rb"), "a text", digits);
}
