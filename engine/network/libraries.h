/* libcurl and OpenSSL's libcrypto, loaded when first needed: linking to them would slow the start
 * of every process, and most never download anything. */
#ifndef ETUDE_NETWORK_LIBRARIES_H
#define ETUDE_NETWORK_LIBRARIES_H

#include "base/status.h"

#include <curl/curl.h>
#include <openssl/evp.h>

/* Each row gives our name for a function, and the library's. */
#define ETUDE_CURL_FUNCTIONS(X)                                                                    \
  X(easy_init, curl_easy_init)                                                                     \
  X(easy_setopt, curl_easy_setopt)                                                                 \
  X(easy_perform, curl_easy_perform)                                                               \
  X(easy_getinfo, curl_easy_getinfo)                                                               \
  X(easy_header, curl_easy_header)                                                                 \
  X(easy_strerror, curl_easy_strerror)                                                             \
  X(easy_cleanup, curl_easy_cleanup)

#define ETUDE_CRYPTO_FUNCTIONS(X)                                                                  \
  X(md5, EVP_md5)                                                                                  \
  X(sha1, EVP_sha1)                                                                                \
  X(sha256, EVP_sha256)                                                                            \
  X(digest_by_name, EVP_Q_digest)                                                                  \
  X(mac_by_name, EVP_Q_mac)                                                                        \
  X(digest_new, EVP_MD_CTX_new)                                                                    \
  X(digest_init, EVP_DigestInit_ex)                                                                \
  X(digest_update, EVP_DigestUpdate)                                                               \
  X(digest_final, EVP_DigestFinal_ex)                                                              \
  X(digest_free, EVP_MD_CTX_free)

/* NOLINTNEXTLINE(bugprone-macro-parentheses): it declares a member */
#define ETUDE_FUNCTION_POINTER(ours, theirs) __typeof__(theirs) *ours;

typedef struct etude_network_libraries {
  ETUDE_CURL_FUNCTIONS(ETUDE_FUNCTION_POINTER)
  ETUDE_CRYPTO_FUNCTIONS(ETUDE_FUNCTION_POINTER)
} etude_network_libraries;

/** The libraries then stay for the life of the process, so there is nothing to close. */
etude_status etude_network_libraries_load(etude_error *error, etude_network_libraries *out);

/** Sets only libcrypto's functions, which is quicker. */
etude_status etude_crypto_library_load(etude_error *error, etude_network_libraries *out);

#endif
