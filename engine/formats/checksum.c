#include "formats/checksum.h"

#include <string.h>

#ifdef ETUDE_WITH_CURL
#include "network/libraries.h"
#endif
#ifdef ETUDE_WITH_XXHASH
#include <xxhash.h>
#endif

enum { KIND_XXH3_64, KIND_XXH3_128, KIND_XXH128, KIND_XXH64, KIND_XXH32 };

static const struct {
  const char *name, *in_openssl;
} kinds[ETUDE_CHECKSUM_KINDS] = {
    {"xxh3_64", NULL},        {"xxh3_128", NULL},        {"xxh128", NULL},
    {"xxh64", NULL},          {"xxh32", NULL},           {"sha1", "SHA1"},
    {"sha256", "SHA256"},     {"sha224", "SHA224"},      {"blake2b", "BLAKE2b512"},
    {"md5", "MD5"},           {"sha512", "SHA512"},      {"sha384", "SHA384"},
    {"sha3_224", "SHA3-224"}, {"blake2s", "BLAKE2s256"}, {"sha3_256", "SHA3-256"},
    {"sha3_384", "SHA3-384"}, {"sha3_512", "SHA3-512"},
};

int etude_checksum_kind(const char *name) {
  for (int kind = 0; kind < ETUDE_CHECKSUM_KINDS; kind++)
    if (strcmp(name, kinds[kind].name) == 0) return kind;
  return ETUDE_NO_CHECKSUM;
}

const char *etude_checksum_name(int kind) {
  return kinds[kind].name;
}

void etude_write_hexadecimal(char *out, const unsigned char *data, size_t bytes) {
  static const char digits[] = "0123456789abcdef";
  for (size_t i = 0; i < bytes; i++) {
    *out++ = digits[data[i] >> 4];
    *out++ = digits[data[i] & 15];
  }
  *out = '\0';
}

typedef etude_status summer(etude_error *error, int kind, const void *data, size_t bytes,
                            etude_checksum *out);

#ifdef ETUDE_WITH_XXHASH
static etude_status sum_with_xxhash(etude_error *error, int kind, const void *data, size_t bytes,
                                    etude_checksum *out) {
  (void)error;
  if (kind == KIND_XXH32) {
    XXH32_canonical_t sum;
    XXH32_canonicalFromHash(&sum, XXH32(data, bytes, 0));
    etude_write_hexadecimal(out->text, sum.digest, sizeof sum.digest);
  } else if (kind == KIND_XXH64 || kind == KIND_XXH3_64) {
    XXH64_canonical_t sum;
    XXH64_canonicalFromHash(&sum,
                            kind == KIND_XXH64 ? XXH64(data, bytes, 0) : XXH3_64bits(data, bytes));
    etude_write_hexadecimal(out->text, sum.digest, sizeof sum.digest);
  } else {
    XXH128_canonical_t sum;
    XXH128_canonicalFromHash(&sum, XXH3_128bits(data, bytes));
    etude_write_hexadecimal(out->text, sum.digest, sizeof sum.digest);
  }
  return ETUDE_OK;
}
#else
#define sum_with_xxhash NULL
#endif

#ifdef ETUDE_WITH_CURL
static etude_status sum_with_openssl(etude_error *error, int kind, const void *data, size_t bytes,
                                     etude_checksum *out) {
  etude_network_libraries call;
  ETUDE_TRY(etude_crypto_library_load(error, &call));
  unsigned char sum[EVP_MAX_MD_SIZE];
  size_t sum_bytes = 0;
  if (!call.digest_by_name(NULL, kinds[kind].in_openssl, NULL, data, bytes, sum, &sum_bytes))
    return etude_fail(error, ETUDE_ERR_DEVICE, "OpenSSL could not compute %s", kinds[kind].name);
  etude_write_hexadecimal(out->text, sum, sum_bytes);
  return ETUDE_OK;
}
#else
#define sum_with_openssl NULL
#endif

static summer *summer_of(int kind) {
  summer *const by_library[] = {sum_with_xxhash, sum_with_openssl};
  return by_library[kinds[kind].in_openssl != NULL];
}

bool etude_has_checksum(int kind) {
  return summer_of(kind) != NULL;
}

etude_status etude_checksum_of(etude_error *error, int kind, const void *data, size_t bytes,
                               etude_checksum *out) {
  summer *sum = summer_of(kind);
  if (sum) return sum(error, kind, data, bytes, out);
  return etude_fail(error, ETUDE_ERR_ARGUMENT, "the hash %s needs a build with %s=ON",
                    kinds[kind].name,
                    kinds[kind].in_openssl ? "ETUDE_WITH_CURL" : "ETUDE_WITH_XXHASH");
}
