/* The post-processor of a tokenizer.json: which ids go round one text, and round two. */
#include "tokenizer/fields.h"
#include "tokenizer/parts.h"

static etude_status add_part(etude_error *error, etude_template *template, int32_t id,
                             json_int_t type_id) {
  if (template->count == ETUDE_MAX_TEMPLATE_PARTS || type_id < 0 || type_id > UINT8_MAX)
    return etude_fail(error, ETUDE_ERR_DATA,
                      "a template is limited to %d parts, with type ids from 0 to %d",
                      ETUDE_MAX_TEMPLATE_PARTS, UINT8_MAX);
  template->parts[template->count++] = (etude_template_part){id, (uint8_t)type_id};
  return ETUDE_OK;
}

static etude_status read_id(const etude_tokenizer *self, etude_error *error, const json_t *value,
                            int32_t *id) {
  etude_span token;
  if (!json_is_integer(value) || !etude_tokenizer_token(self, json_integer_value(value), &token))
    return etude_fail(error, ETUDE_ERR_DATA, "the post-processor has an id that no token has");
  *id = (int32_t)json_integer_value(value);
  return ETUDE_OK;
}

static etude_status read_part(const etude_tokenizer *self, etude_error *error,
                              const json_t *specials, const json_t *part, etude_template *out) {
  const json_t *text = json_object_get(part, "Sequence");
  const json_t *special = json_object_get(part, "SpecialToken");
  const json_int_t type_id = json_integer_value(json_object_get(text ? text : special, "type_id"));
  if (etude_json_says(text, "id", "A")) return add_part(error, out, ETUDE_FIRST_TEXT, type_id);
  if (etude_json_says(text, "id", "B")) return add_part(error, out, ETUDE_SECOND_TEXT, type_id);

  const char *name = json_string_value(json_object_get(special, "id"));
  const json_t *ids = name ? json_object_get(json_object_get(specials, name), "ids") : NULL;
  if (!json_is_array(ids))
    return etude_fail(error, ETUDE_ERR_DATA,
                      "a part of a template is neither a text nor among its 'special_tokens'");
  for (size_t i = 0; i < json_array_size(ids); i++) {
    int32_t id = 0;
    ETUDE_TRY(read_id(self, error, json_array_get(ids, i), &id));
    ETUDE_TRY(add_part(error, out, id, type_id));
  }
  return ETUDE_OK;
}

static size_t count_parts(const etude_template *template, int32_t id) {
  size_t count = 0;
  for (size_t i = 0; i < template->count; i++) count += template->parts[i].id == id;
  return count;
}

static etude_status read_template(const etude_tokenizer *self, etude_error *error,
                                  const json_t *processor, size_t texts, etude_template *out) {
  const char *name = texts == 1 ? "single" : "pair";
  const json_t *parts = json_object_get(processor, name);
  const json_t *specials = json_object_get(processor, "special_tokens");
  for (size_t i = 0; i < json_array_size(parts); i++)
    ETUDE_TRY(read_part(self, error, specials, json_array_get(parts, i), out));
  if (count_parts(out, ETUDE_FIRST_TEXT) == 1 && count_parts(out, ETUDE_SECOND_TEXT) == texts - 1)
    return ETUDE_OK;
  return etude_fail(error, ETUDE_ERR_DATA, "the template '%s' must have each text once", name);
}

static etude_status read_fixed(etude_tokenizer *self, etude_error *error, const json_t *processor,
                               bool is_bert) {
  int32_t cls = 0;
  int32_t sep = 0;
  ETUDE_TRY(read_id(self, error, json_array_get(json_object_get(processor, "cls"), 1), &cls));
  ETUDE_TRY(read_id(self, error, json_array_get(json_object_get(processor, "sep"), 1), &sep));
  self->single = (etude_template){{{cls, 0}, {ETUDE_FIRST_TEXT, 0}, {sep, 0}}, 3};
  self->pair = self->single;
  const json_int_t second_type = is_bert ? 1 : 0;
  if (!is_bert) ETUDE_TRY(add_part(error, &self->pair, sep, 0));
  ETUDE_TRY(add_part(error, &self->pair, ETUDE_SECOND_TEXT, second_type));
  return add_part(error, &self->pair, sep, second_type);
}

static etude_status read_processor(etude_tokenizer *self, etude_error *error, const json_t *part) {
  /* ByteLevel changes only offsets into the text, which Etude does not give. */
  if (!part || etude_json_says(part, "type", "ByteLevel")) return ETUDE_OK;
  if (etude_json_says(part, "type", "Sequence")) {
    const json_t *members = json_object_get(part, "processors");
    for (size_t i = 0; i < json_array_size(members); i++)
      ETUDE_TRY(read_processor(self, error, json_array_get(members, i)));
    return ETUDE_OK;
  }
  if (self->single.count)
    return etude_fail(error, ETUDE_ERR_DATA, "a Sequence of two templates is not supported");
  if (etude_json_says(part, "type", "BertProcessing")) return read_fixed(self, error, part, true);
  if (etude_json_says(part, "type", "RobertaProcessing"))
    return read_fixed(self, error, part, false);
  if (!etude_json_says(part, "type", "TemplateProcessing"))
    return etude_json_unsupported(
        error, "post-processor", part,
        "ByteLevel, TemplateProcessing, BertProcessing and RobertaProcessing");
  ETUDE_TRY(read_template(self, error, part, 1, &self->single));
  return read_template(self, error, part, 2, &self->pair);
}

etude_status etude_read_template(etude_tokenizer *self, etude_error *error,
                                 const json_t *processor) {
  ETUDE_TRY(read_processor(self, error, processor));
  if (!self->single.count) {
    self->single = (etude_template){{{ETUDE_FIRST_TEXT, 0}}, 1};
    self->pair = (etude_template){{{ETUDE_FIRST_TEXT, 0}, {ETUDE_SECOND_TEXT, 1}}, 2};
  }
  self->facts.template_ids = (int32_t)self->single.count - 1;
  self->facts.pair_template_ids = (int32_t)self->pair.count - 2;
  return ETUDE_OK;
}
