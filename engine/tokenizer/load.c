/* Reads a tokenizer's files. The older kinds are first put in the form of a tokenizer.json. */
#include "tokenizer/compose.h"
#include "tokenizer/fields.h"
#include "tokenizer/roles.h"

#include <stdio.h>

typedef struct loading {
  const etude_allocator *allocator;
  etude_error *error;
  const etude_tokenizer_files *files;
  etude_byte_list text; /* of the file that was read last */
  json_t *config, *vocab, *merges, *root;
} loading;

static etude_status read_text(loading *self, const char *path) {
  etude_text_file *file = NULL;
  ETUDE_TRY(etude_text_file_open(self->allocator, self->error, path, ETUDE_ENCODING_AUTO, &file));
  self->text.count = 0;
  etude_span chunk = {0};
  etude_status status = ETUDE_OK;
  while (!status && !(status = etude_text_file_chunk(file, &chunk)) && chunk.text) {
    if (self->text.count + chunk.bytes > ETUDE_MAX_TOKENIZER_BYTES)
      status = etude_fail(self->error, ETUDE_ERR_DATA, "%s is over the limit of %d MiB", path,
                          ETUDE_MAX_TOKENIZER_BYTES >> 20);
    else if (!etude_append_bytes(self->allocator, &self->text, chunk))
      status = etude_tokenizer_no_memory(self->error);
  }
  etude_text_file_close(file);
  return status;
}

static etude_status read_object(loading *self, const char *path, json_t **out) {
  ETUDE_TRY(read_text(self, path));
  const etude_span text = etude_bytes_span(&self->text);
  const etude_status status =
      etude_json_parse(self->error, text.text, text.bytes, ETUDE_MAX_TOKENIZER_VALUES, out);
  if (status) return etude_fail(self->error, status, "%s %s", path, self->error->message);
  if (json_is_object(*out)) return ETUDE_OK;
  return etude_fail(self->error, ETUDE_ERR_DATA, "%s must hold a JSON object", path);
}

static bool take_token(loading *self, const char *line, size_t number) {
  return json_object_set_new(self->vocab, line, json_integer((json_int_t)number)) == 0;
}

static bool take_merge(loading *self, const char *line, size_t number) {
  static const char header[] = "#version";
  if (!*line || (number == 0 && strncmp(line, header, sizeof header - 1) == 0)) return true;
  return json_array_append_new(self->merges, json_string(line)) == 0;
}

static etude_status read_lines(loading *self, const char *path,
                               bool (*take)(loading *, const char *line, size_t number)) {
  ETUDE_TRY(read_text(self, path));
  if (!etude_append_bytes(self->allocator, &self->text, (etude_span){"", 1}))
    return etude_tokenizer_no_memory(self->error);
  size_t number = 0;
  for (char *rest = self->text.items; rest && *rest; number++) {
    if (number == ETUDE_MAX_VOCAB_SIZE)
      return etude_fail(self->error, ETUDE_ERR_DATA, "%s is over the limit of %d lines", path,
                        ETUDE_MAX_VOCAB_SIZE);
    if (!take(self, strsep(&rest, "\n"), number)) return etude_tokenizer_no_memory(self->error);
  }
  return ETUDE_OK;
}

/* These files do not say how text is split or framed: the class in the config does. */
static etude_status check_class(loading *self, const char *const *known) {
  const char *name = json_string_value(json_object_get(self->config, "tokenizer_class"));
  if (!name) return ETUDE_OK;
  for (; *known; known++)
    if (strncmp(name, *known, strlen(*known)) == 0) return ETUDE_OK;
  return etude_fail(self->error, ETUDE_ERR_DATA,
                    "%s: the class '%.100s' is supported only through a tokenizer.json",
                    self->files->config, name);
}

static etude_status compose_gpt2(loading *self) {
  ETUDE_TRY(check_class(self, (const char *const[]){"GPT2Tokenizer", NULL}));
  ETUDE_TRY(read_object(self, self->files->vocab, &self->vocab));
  if (!json_object_get(self->config, "tokenizer_class") && json_object_get(self->vocab, "<s>"))
    return etude_fail(self->error, ETUDE_ERR_DATA,
                      "%s has '<s>', but only a tokenizer.json can say whether texts start with it",
                      self->files->vocab);
  self->merges = json_array();
  ETUDE_TRY(read_lines(self, self->files->merges, take_merge));
  const bool adds_space = json_is_true(json_object_get(self->config, "add_prefix_space"));
  self->root = etude_compose_bpe(self->vocab, self->merges, true, adds_space);
  return self->root ? ETUDE_OK : etude_tokenizer_no_memory(self->error);
}

/* The token of the vocabulary that has a role, or NULL. */
static const char *token_for(const loading *self, const etude_token_role *role) {
  const char *named = etude_role_token(role, self->config);
  if (named) return json_object_get(self->vocab, named) ? named : NULL;
  const char *usual = self->files->merges ? "<|endoftext|>" : role->usual[0];
  const bool applies = !self->files->merges || role == &etude_roles[ETUDE_ROLE_EOS];
  return applies && json_object_get(self->vocab, usual) ? usual : NULL;
}

static etude_status compose_bert(loading *self) {
  ETUDE_TRY(check_class(self, (const char *const[]){"BertTokenizer", "DistilBertTokenizer",
                                                    "ElectraTokenizer", NULL}));
  if (json_is_false(json_object_get(self->config, "do_basic_tokenize")) ||
      json_array_size(json_object_get(self->config, "never_split")))
    return etude_fail(self->error, ETUDE_ERR_DATA,
                      "%s: 'never_split', and 'do_basic_tokenize' switched off, are not supported",
                      self->files->config);
  self->vocab = json_object();
  ETUDE_TRY(read_lines(self, self->files->vocab, take_token));
  const char *unknown = token_for(self, &etude_roles[ETUDE_ROLE_UNK]);
  const char *cls = token_for(self, &etude_roles[ETUDE_ROLE_CLS]);
  const char *sep = token_for(self, &etude_roles[ETUDE_ROLE_SEP]);
  if (!unknown || !cls || !sep)
    return etude_fail(self->error, ETUDE_ERR_DATA,
                      "%s must have [UNK], [CLS] and [SEP], each on a line of its own",
                      self->files->vocab);
  self->root = etude_compose_bert(self->vocab, self->config, unknown, cls, sep);
  return self->root ? ETUDE_OK : etude_tokenizer_no_memory(self->error);
}

/* The config lists added tokens under their ids, which decide their order. */
static etude_status add_listed_tokens(loading *self) {
  const json_t *listed = json_object_get(self->config, "added_tokens_decoder");
  if (json_object_size(listed) > ETUDE_MAX_SPECIAL_TOKENS)
    return etude_fail(self->error, ETUDE_ERR_DATA, "%s is over the limit of %d added tokens",
                      self->files->config, ETUDE_MAX_SPECIAL_TOKENS);
  size_t left = json_object_size(listed);
  for (int id = 0; left && id < ETUDE_MAX_VOCAB_SIZE; id++) {
    char key[16];
    (void)snprintf(key, sizeof key, "%d", id);
    const json_t *entry = json_object_get(listed, key);
    const char *content = json_string_value(json_object_get(entry, "content"));
    if (!content) continue;
    if (!etude_compose_added(self->root, content, id, entry))
      return etude_tokenizer_no_memory(self->error);
    left--;
  }
  if (!left) return ETUDE_OK;
  return etude_fail(self->error, ETUDE_ERR_DATA,
                    "%s: 'added_tokens_decoder' must map ids to tokens", self->files->config);
}

static etude_status compose(loading *self) {
  ETUDE_TRY(self->files->merges ? compose_gpt2(self) : compose_bert(self));
  ETUDE_TRY(add_listed_tokens(self));
  for (int i = 0; i < ETUDE_ROLES; i++) {
    const char *token = token_for(self, &etude_roles[i]);
    if (token &&
        !etude_compose_added(self->root, token,
                             json_integer_value(json_object_get(self->vocab, token)), NULL))
      return etude_tokenizer_no_memory(self->error);
  }
  return ETUDE_OK;
}

static etude_status load(loading *self, etude_tokenizer **out) {
  const etude_tokenizer_files *files = self->files;
  const char *path = files->tokenizer ? files->tokenizer : files->vocab;
  if (!path)
    return etude_fail(self->error, ETUDE_ERR_ARGUMENT,
                      "a tokenizer needs a tokenizer.json or a vocabulary");
  if (files->config) ETUDE_TRY(read_object(self, files->config, &self->config));
  ETUDE_TRY(files->tokenizer ? read_object(self, path, &self->root) : compose(self));
  const etude_span text = files->tokenizer ? etude_bytes_span(&self->text) : (etude_span){0};
  const etude_status status =
      etude_tokenizer_from_json(self->allocator, self->error, self->root, text, self->config, out);
  return status ? etude_fail(self->error, status, "%s: %s", path, self->error->message) : ETUDE_OK;
}

etude_status etude_tokenizer_load(const etude_allocator *allocator, etude_error *error,
                                  const etude_tokenizer_files *files, etude_tokenizer **out) {
  loading self = {.allocator = allocator, .error = error, .files = files};
  const etude_status status = load(&self, out);
  json_decref(self.root);
  json_decref(self.merges);
  json_decref(self.vocab);
  json_decref(self.config);
  etude_free(allocator, self.text.items);
  return status;
}
