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

etude_status etude_md5_of_file(etude_error *error, const char *path, char *digits) {
  etude_network_libraries call;
  ETUDE_TRY(etude_network_libraries_load(error, &call));
  FILE *file = fopen(path, "rbe");
  if (!file) return etude_fail_os(error, "open it", path);
  unsigned char md5[ETUDE_MD5_DIGITS / 2];
  const bool hashed = hash(&call, file, md5);
  (void)fclose(file);
  if (!hashed) return etude_fail(error, ETUDE_ERR_IO, "%s: cannot compute its MD5", path);
  for (size_t i = 0; i < sizeof md5; i++) (void)snprintf(digits + 2 * i, 3, "%02x", md5[i]);
  return ETUDE_OK;
}
