/* When two cells name the same category. */
#ifndef ETUDE_TEXT_SPELLING_H
#define ETUDE_TEXT_SPELLING_H

#include <stddef.h>

/** Writes what is left when the case of ASCII letters, full-width forms, repeated spaces and a last
 *  full stop are set aside. `key` has as much room as `text` takes. */
void etude_spelling_key(const char *text, char *key);

/** The length of `text` without the ".0" or ",00" that a spreadsheet adds to a whole number. */
size_t etude_whole_number_bytes(const char *text);

#endif
