#include "corpus/token_writer.h"

#include "corpus/token_file.h"
#include "formats/content_hash.h"
#include "formats/output_file.h"
#include "formats/regular_file.h"

#include <stdio.h>
#include <string.h>
#include <sys/file.h>

enum { BUFFER_BYTES = 1 << 16, ENCODED_AT_ONCE = 1 << 18 };

typedef struct stream {
  etude_output_file file;
  bool is_open;
  uint64_t hash; /* of what has left the buffer */
  size_t filled;
  char buffer[BUFFER_BYTES];
} stream;

struct etude_token_writer {
  const etude_allocator *allocator;
  etude_error *error;
  etude_writing_options options;
  char path[PATH_MAX];
  etude_encoder *encoder;
  etude_byte_list pending;
  size_t uncuttable_bytes; /* what was pending after the last look for a cut */
  int64_t document_start;
  int32_t boundary;
  etude_token_footer footer;
  stream output;
  stream documents; /* which wait in a file of their own until all ids are written */
};

static etude_status drain(stream *self) {
  self->hash = etude_hash_content(self->hash, self->buffer, self->filled);
  const size_t bytes = self->filled;
  self->filled = 0;
  return etude_output_file_write(&self->file, self->buffer, bytes);
}

static etude_status put(stream *self, const void *data, size_t bytes) {
  for (size_t done = 0; done < bytes;) {
    if (self->filled == BUFFER_BYTES) ETUDE_TRY(drain(self));
    const size_t room = BUFFER_BYTES - self->filled;
    const size_t count = bytes - done < room ? bytes - done : room;
    memcpy(self->buffer + self->filled, (const char *)data + done, count);
    self->filled += count;
    done += count;
  }
  return ETUDE_OK;
}

static etude_status align(stream *self) {
  const char zeros[ETUDE_TOKEN_FILE_ALIGNMENT] = {0};
  return put(self, zeros, etude_round_up(self->filled, sizeof zeros) - self->filled);
}

static etude_status open_stream(etude_token_writer *writer, stream *self) {
  ETUDE_TRY(etude_output_file_open(writer->error, writer->path, &self->file));
  self->is_open = true;
  (void)flock(self->file.descriptor, LOCK_EX | LOCK_NB);
  return ETUDE_OK;
}

static etude_status start(etude_token_writer *writer) {
  const char *path = writer->options.path;
  if ((size_t)snprintf(writer->path, sizeof writer->path, "%s", path) >= sizeof writer->path)
    return etude_fail(writer->error, ETUDE_ERR_ARGUMENT, "the path is too long: %s", path);
  const bool is_narrow =
      etude_tokenizer_describe(writer->options.tokenizer)->vocab_size <= UINT16_MAX + 1;
  writer->footer = (etude_token_footer){
      .id_bytes = is_narrow ? sizeof(uint16_t) : sizeof(uint32_t),
      .version = ETUDE_TOKEN_FILE_VERSION,
      .magic = ETUDE_TOKEN_FILE_MAGIC,
  };
  ETUDE_TRY(etude_encoder_open(writer->options.tokenizer, writer->error, &writer->encoder));
  ETUDE_TRY(open_stream(writer, &writer->output));
  return open_stream(writer, &writer->documents);
}

etude_status etude_token_writer_open(const etude_allocator *allocator, etude_error *error,
                                     const etude_writing_options *options,
                                     etude_token_writer **out) {
  etude_token_writer *writer = etude_allocate(allocator, 1, sizeof *writer);
  if (!writer) return etude_fail(error, ETUDE_ERR_MEMORY, "out of memory to tokenize");
  writer->allocator = allocator;
  writer->error = error;
  writer->options = *options;
  const etude_status status = start(writer);
  if (status)
    etude_token_writer_close(writer);
  else
    *out = writer;
  return status;
}

static etude_status put_ids(etude_token_writer *writer, const int32_t *ids, size_t count) {
  writer->footer.tokens += (int64_t)count;
  if (writer->footer.id_bytes == sizeof *ids) return put(&writer->output, ids, count * sizeof *ids);
  for (size_t i = 0; i < count; i++) {
    const uint16_t narrow = (uint16_t)ids[i];
    ETUDE_TRY(put(&writer->output, &narrow, sizeof narrow));
  }
  return ETUDE_OK;
}

static etude_status encode_pending(etude_token_writer *writer, size_t bytes) {
  writer->uncuttable_bytes = writer->pending.count - bytes;
  if (!bytes) return ETUDE_OK;
  const etude_encode_request request = {
      .text = {writer->pending.items, bytes},
      .bare = true,
      .literal = writer->options.literal,
  };
  etude_tokens tokens;
  ETUDE_TRY(etude_encode(writer->encoder, writer->error, &request, &tokens));
  etude_drop_bytes(&writer->pending, bytes);
  return put_ids(writer, tokens.ids, tokens.count);
}

etude_status etude_token_writer_append(etude_token_writer *writer, etude_span text) {
  if (!text.bytes) return ETUDE_OK;
  if (writer->pending.count + text.bytes > ETUDE_MAX_ENCODED_BYTES)
    return etude_fail(writer->error, ETUDE_ERR_DATA,
                      "a document goes on for %d MiB with no place where this tokenizer can cut "
                      "it; divide it into smaller ones",
                      ETUDE_MAX_ENCODED_BYTES >> 20);
  if (!etude_append_bytes(writer->allocator, &writer->pending, text))
    return etude_fail(writer->error, ETUDE_ERR_MEMORY, "out of memory to tokenize");

  /* Doubling keeps the search linear in a text that has no cuts. */
  if (writer->pending.count < ENCODED_AT_ONCE + 2 * writer->uncuttable_bytes) return ETUDE_OK;
  const etude_span pending = etude_bytes_span(&writer->pending);
  return encode_pending(writer, etude_tokenizer_last_cut(writer->options.tokenizer, pending));
}

etude_status etude_token_writer_end_prompt(etude_token_writer *writer) {
  ETUDE_TRY(encode_pending(writer, writer->pending.count));
  const int64_t length = writer->footer.tokens - writer->document_start;
  if (length > INT32_MAX)
    return etude_fail(writer->error, ETUDE_ERR_DATA, "a prompt has over %d tokens", INT32_MAX);
  writer->boundary = (int32_t)length;
  return ETUDE_OK;
}

static etude_status put_document(etude_token_writer *writer, float label) {
  const etude_document document = {writer->footer.tokens, writer->boundary, label};
  writer->footer.documents++;
  writer->document_start = document.end;
  writer->boundary = 0;
  return put(&writer->documents, &document, sizeof document);
}

etude_status etude_token_writer_end_document(etude_token_writer *writer) {
  ETUDE_TRY(encode_pending(writer, writer->pending.count));
  if (writer->footer.tokens == writer->document_start) return ETUDE_OK;
  if (writer->options.end_id != ETUDE_NO_TOKEN)
    ETUDE_TRY(put_ids(writer, &writer->options.end_id, 1));
  return put_document(writer, 0);
}

etude_status etude_token_writer_add_labelled(etude_token_writer *writer,
                                             const etude_encode_request *request, float label) {
  etude_tokens tokens;
  ETUDE_TRY(etude_encode(writer->encoder, writer->error, request, &tokens));
  ETUDE_TRY(put_ids(writer, tokens.ids, tokens.count));
  size_t first = request->pair.text ? 0 : tokens.count;
  while (first < tokens.count && !tokens.type_ids[first]) first++;
  writer->boundary = (int32_t)first;
  return put_document(writer, label);
}

static etude_status copy_documents(etude_token_writer *writer) {
  stream *documents = &writer->documents;
  ETUDE_TRY(drain(documents));
  etude_regular_file stored;
  etude_status status = etude_regular_file_open(writer->error, documents->file.temporary, &stored);
  for (size_t start = 0, got = BUFFER_BYTES; !status && got == BUFFER_BYTES; start += got) {
    status = etude_regular_file_read(&stored, writer->error, start, documents->buffer, BUFFER_BYTES,
                                     &got);
    if (!status) status = put(&writer->output, documents->buffer, got);
  }
  etude_regular_file_close(&stored);
  return status;
}

etude_status etude_token_writer_commit(etude_token_writer *writer, etude_span notes) {
  stream *output = &writer->output;
  ETUDE_TRY(align(output));
  ETUDE_TRY(copy_documents(writer));
  ETUDE_TRY(put(output, notes.text, notes.bytes));
  ETUDE_TRY(align(output));
  writer->footer.notes_bytes = (int64_t)notes.bytes;
  ETUDE_TRY(put(output, &writer->footer, offsetof(etude_token_footer, checksum)));
  ETUDE_TRY(drain(output));
  ETUDE_TRY(etude_output_file_write(&output->file, &output->hash, sizeof output->hash));
  output->is_open = false;
  return etude_output_file_commit(&output->file);
}

void etude_token_writer_close(etude_token_writer *writer) {
  if (!writer) return;
  if (writer->output.is_open) etude_output_file_discard(&writer->output.file);
  if (writer->documents.is_open) etude_output_file_discard(&writer->documents.file);
  etude_encoder_close(writer->encoder);
  etude_free(writer->allocator, writer->pending.items);
  etude_free(writer->allocator, writer);
}
