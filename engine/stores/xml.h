/* The little of XML that S3's answers need: elements without attributes that hold text. */
#ifndef ETUDE_STORES_XML_H
#define ETUDE_STORES_XML_H

#include <stdbool.h>
#include <stddef.h>

/** Copies out the text of the first such element, with its entities replaced. Returns what follows
 *  it, or NULL if there is none that fits. */
const char *etude_xml_text(const char *xml, const char *element, char *out, size_t room);

#endif
