#include "formats/output_file.h"
#include "tokenizer/parts.h"
#include "tokenizer/roles.h"

#include <stdio.h>

static etude_status write_file(etude_error *error, const char *folder, const char *name,
                               etude_span text) {
  char path[PATH_MAX];
  if (!*folder || snprintf(path, sizeof path, "%s/%s", folder, name) >= (int)sizeof path)
    return etude_fail(error, ETUDE_ERR_ARGUMENT, "the folder's name is empty or too long");
  return etude_output_file_write_whole(error, path, text.text, text.bytes);
}

/* This class makes Transformers follow tokenizer.json, whatever the model is. */
static json_t *compose_config(const etude_tokenizer *self) {
  json_t *inputs = self->is_wordpiece
                       ? json_pack("[sss]", "input_ids", "token_type_ids", "attention_mask")
                       : json_pack("[ss]", "input_ids", "attention_mask");
  json_t *config = json_pack("{ss sb sb so}", "tokenizer_class", "PreTrainedTokenizerFast",
                             "add_prefix_space", self->adds_prefix_space,
                             "clean_up_tokenization_spaces", false, "model_input_names", inputs);
  for (int i = 0; i < ETUDE_ROLES; i++) {
    etude_span token;
    const bool exists =
        etude_tokenizer_token(self, etude_role_id(&etude_roles[i], &self->facts), &token);
    json_t *value = exists ? json_stringn(token.text, token.bytes) : json_null();
    if (json_object_set_new(config, etude_roles[i].key, value)) {
      json_decref(config);
      return NULL;
    }
  }
  return config;
}

etude_status etude_tokenizer_save(const etude_tokenizer *tokenizer, etude_error *error,
                                  const char *folder) {
  ETUDE_TRY(write_file(error, folder, "tokenizer.json", etude_bytes_span(&tokenizer->json)));
  json_t *config = compose_config(tokenizer);
  char *text = NULL;
  etude_status status = ETUDE_OK;
  if (!config || etude_json_write(error, config, JSON_INDENT(2), ETUDE_MAX_TOKENIZER_VALUES, &text))
    status = etude_tokenizer_no_memory(error);
  else
    status = write_file(error, folder, "tokenizer_config.json", (etude_span){text, strlen(text)});
  etude_json_free_text(text);
  json_decref(config);
  return status;
}
