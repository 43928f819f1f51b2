/* Only computes: no request is sent. */
#include "engine/formats/scratch.h"
#include "stores/signature.h"

enum { MAY_24_2013 = 1369353600 };

static const etude_store_settings example = {
    .region = "us-east-1",
    .access_key = "AKIAIOSFODNN7EXAMPLE",
    .secret_key = "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY",
};

static void check(const etude_store_settings *settings, const char *method, const char *url,
                  const char *body, const char *expected) {
  static etude_signature signature;
  etude_error error;
  assert_int_equal(
      etude_sign(&error, settings, method, url, body, strlen(body), MAY_24_2013, &signature),
      ETUDE_OK);
  assert_mentions(signature.lines[signature.count - 1], expected);
}

static void signs_the_examples_of_the_s3_reference(void **state) {
  (void)state;
  check(&example, "GET", "https://examplebucket.s3.amazonaws.com/?lifecycle=", "",
        "Signature=fea454ca298b7da1c68078a5d1bdbfbbe0d65c699e0f91ac7a200a0136783543");
  check(&example, "GET", "https://examplebucket.s3.amazonaws.com/?max-keys=2&prefix=J", "",
        "Signature=34b48302e7b5fa45bde8084f4b7868a86f0a534bc59db6670ed5711ef69dc6f7");
}

static void signs_a_part_with_a_session_token_as_botocore_does(void **state) {
  (void)state;
  etude_store_settings settings = example;
  settings.region = "eu-west-3";
  settings.session_token = "token/of+a=session";
  check(&settings, "PUT", "http://127.0.0.1:9000/bucket/a%20b/c?partNumber=2&uploadId=x%2Fy",
        "hello", "Signature=9e0aa83f2b9902043f8a6aa7f50cb8c8d2f4a8d00f494930318e76aee766ea7a");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(signs_the_examples_of_the_s3_reference),
      cmocka_unit_test(signs_a_part_with_a_session_token_as_botocore_does),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
