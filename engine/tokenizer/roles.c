#include "tokenizer/roles.h"

#include "tokenizer/parts.h"

#define ROLE(name) #name "_token", #name "_id", offsetof(etude_tokenizer_facts, name##_id)

const etude_token_role etude_roles[ETUDE_ROLES] = {
    [ETUDE_ROLE_BOS] = {ROLE(bos), {"<|begin_of_text|>", "<s>", "<bos>", "[BOS]", "<|endoftext|>"}},
    [ETUDE_ROLE_EOS] = {ROLE(eos), {"<|endoftext|>", "<|end_of_text|>", "</s>", "<eos>", "[EOS]"}},
    [ETUDE_ROLE_UNK] = {ROLE(unk), {"[UNK]", "<unk>"}},
    [ETUDE_ROLE_PAD] = {ROLE(pad), {"[PAD]", "<pad>", "<|pad|>", "<|padding|>"}},
    [ETUDE_ROLE_MASK] = {ROLE(mask), {"[MASK]", "<mask>"}},
    [ETUDE_ROLE_CLS] = {ROLE(cls), {"[CLS]", "<cls>"}},
    [ETUDE_ROLE_SEP] = {ROLE(sep), {"[SEP]", "<sep>"}},
};

int32_t etude_role_id(const etude_token_role *role, const etude_tokenizer_facts *facts) {
  int32_t id = 0;
  memcpy(&id, (const char *)facts + role->offset, sizeof id);
  return id;
}

const char *etude_role_token(const etude_token_role *role, const json_t *config) {
  const json_t *given = json_object_get(config, role->key);
  return json_string_value(json_is_object(given) ? json_object_get(given, "content") : given);
}

static int32_t id_of(const etude_tokenizer *self, const char *token) {
  return etude_tokenizer_id(self, (etude_span){token, strlen(token)});
}

static int32_t usual_id(const etude_tokenizer *self, const etude_token_role *role) {
  for (const char *const *token = role->usual; *token; token++)
    if (etude_tokenizer_is_special(self, id_of(self, *token))) return id_of(self, *token);
  return ETUDE_NO_TOKEN;
}

etude_status etude_read_roles(etude_tokenizer *self, etude_error *error, const json_t *config) {
  const int32_t model_unknown = self->facts.unk_id;
  for (const etude_token_role *role = etude_roles; role < etude_roles + ETUDE_ROLES; role++) {
    const char *token = etude_role_token(role, config);
    int32_t id = json_object_get(config, role->key) ? ETUDE_NO_TOKEN : usual_id(self, role);
    if (token && *token) {
      id = id_of(self, token);
      if (id == ETUDE_NO_TOKEN)
        return etude_fail(error, ETUDE_ERR_DATA, "the vocabulary lacks '%.100s', the config's %s",
                          token, role->key);
    }
    memcpy((char *)&self->facts + role->offset, &id, sizeof id);
  }
  if (model_unknown != ETUDE_NO_TOKEN) self->facts.unk_id = model_unknown;
  return ETUDE_OK;
}
