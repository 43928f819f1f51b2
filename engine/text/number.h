/* Numbers as people and spreadsheets write them, read without the locale. */
#ifndef ETUDE_TEXT_NUMBER_H
#define ETUDE_TEXT_NUMBER_H

#include <stdbool.h>

/** Reads all of `text`, given that its decimal mark is '.' or ','. The other one, a space or an
 *  apostrophe may group the thousands. Takes an exponent, a Unicode minus, a currency sign, a
 *  percent sign, which divides by 100, and brackets or a last minus for a negative amount.
 *  *value is finite. */
bool etude_read_number(const char *text, char decimal, double *value);

/** Whether it reads with either decimal mark. */
bool etude_reads_as_number(const char *text);

/** Whether `text` is what people write in place of a number: nothing, NA, a dash and so on. */
bool etude_is_missing_number(const char *text);

#endif
