/* A bounded queue of messages, which a thread of its own delivers in order. Whoever posts to it
 * never waits for a disk or a server, except by asking to, with a deadline.
 *
 * A thread that is stuck outlives etude_outbox_close, and perhaps the host's allocator too, so all
 * memory here is the system's. */
#ifndef ETUDE_LOGGING_OUTBOX_H
#define ETUDE_LOGGING_OUTBOX_H

#include "base/allocator.h"
#include "base/status.h"

#include <stdint.h>

enum { ETUDE_OUTBOX_BYTES = 64 << 20 };

/** Messages of this kind are one stream, which may be delivered in larger pieces. */
enum { ETUDE_MESSAGE_APPEND = 0 };

typedef struct etude_message {
  int kind;
  int64_t number;
  const char *data; /* on delivery, a zero byte follows it */
  size_t bytes;
} etude_message;

/** What follows the zero byte that ends `field`, or an empty string at the message's end. */
const char *etude_message_next_field(const etude_message *message, const char *field);

typedef ETUDE_LIST(char) etude_reply;

bool etude_reply_append(etude_reply *reply, const void *data, size_t bytes);

typedef struct etude_recipient etude_recipient;
struct etude_recipient {
  /** After a failure the same message comes again, a little later. A reply is optional. */
  etude_status (*receive)(etude_recipient *self, const etude_message *message, etude_reply *reply,
                          etude_error *error);
  void (*close)(etude_recipient *self);
  double linger_seconds; /* how long messages gather before they are delivered unasked */
};

typedef struct etude_outbox etude_outbox;

/** Takes over the recipient, even on failure. */
etude_status etude_outbox_open(etude_error *error, etude_recipient *recipient, etude_outbox **out);

/** Copies the message. False means that there was no room, and none of it was taken. */
bool etude_outbox_post(etude_outbox *self, const etude_message *message);

/** Starts delivery now. True if it ended within `seconds`; a failure ends the wait at once. */
bool etude_outbox_flush(etude_outbox *self, double seconds);

/** The explanation of the first failure, or NULL. Valid until the outbox is closed. */
const char *etude_outbox_failure(etude_outbox *self);

/** The replies since they were last dropped, or NULL while any message is undelivered. Valid until
 *  the next post. */
const etude_reply *etude_outbox_replies(etude_outbox *self);
void etude_outbox_drop_replies(etude_outbox *self);

/** Gives up on what is not delivered within `seconds`. Accepts NULL. */
void etude_outbox_close(etude_outbox *self, double seconds);

#endif
