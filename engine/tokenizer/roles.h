/* The jobs that special tokens do, such as ending a text. */
#ifndef ETUDE_TOKENIZER_ROLES_H
#define ETUDE_TOKENIZER_ROLES_H

#include "formats/bounded_json.h"
#include "tokenizer/tokenizer.h"

enum {
  ETUDE_ROLE_BOS,
  ETUDE_ROLE_EOS,
  ETUDE_ROLE_UNK,
  ETUDE_ROLE_PAD,
  ETUDE_ROLE_MASK,
  ETUDE_ROLE_CLS,
  ETUDE_ROLE_SEP,
  ETUDE_ROLES,
};

typedef struct etude_token_role {
  const char *key;      /* in tokenizer_config.json */
  const char *field;    /* of etude_tokenizer_facts */
  size_t offset;        /* of that field */
  const char *usual[6]; /* the tokens that have this job unless the config says otherwise */
} etude_token_role;

extern const etude_token_role etude_roles[ETUDE_ROLES];

int32_t etude_role_id(const etude_token_role *role, const etude_tokenizer_facts *facts);

/** The token that a config names for the role, or NULL. */
const char *etude_role_token(const etude_token_role *role, const json_t *config);

#endif
