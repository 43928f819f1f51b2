#include "text/number.h"

#include "text/rows.h"

#include <math.h>
#include <string.h>

enum { LARGEST_EXACT_POWER = 22, LARGEST_EXPONENT = 100000 };

static const char *const minus_signs[] = {"-", "\u2212", "\u2013", NULL};
static const char *const spaces[] = {" ", "\u00A0", "\u202F", "\u2009", NULL};
static const char *const apostrophes[] = {"'", "\u2019", NULL};
static const char *const currencies[] = {"$", "\u20AC", "\u00A3", "\u00A5", NULL};
static const char *const missing_numbers[] = {
    "",     "na", "n/a", "n.a.", "#n/a", "<na>", "nan",    "null",
    "none", "?",  ".",   "-",    "--",   "\\n",  "\u2013", "\u2014",
};

typedef struct reading {
  const char *at;
  uint64_t digits;
  int exponent;
} reading;

static bool is_digit(char character) {
  return character >= '0' && character <= '9';
}

static bool take(reading *number, char character) {
  const bool found = *number->at == character;
  number->at += found;
  return found;
}

static bool take_any(reading *number, const char *const *choices) {
  if (!*number->at || *number->at == '.' || is_digit(*number->at)) return false;
  for (; *choices; choices++) {
    if (**choices != *number->at || strncmp(number->at, *choices, strlen(*choices)) != 0) continue;
    number->at += strlen(*choices);
    return true;
  }
  return false;
}

static bool take_minus(reading *number) {
  return !take(number, '+') && take_any(number, minus_signs);
}

/* Returns how many there were. Those that a double could not tell apart are dropped. */
static int take_digits(reading *number) {
  int count = 0;
  for (; is_digit(*number->at); number->at++, count++) {
    if (number->digits < UINT64_MAX / 10 - 1)
      number->digits = number->digits * 10 + (uint64_t)(*number->at - '0');
    else
      number->exponent++;
  }
  return count;
}

static bool take_thousands_mark(reading *number, char decimal) {
  reading after = *number;
  const bool marked = take(&after, decimal == '.' ? ',' : '.') || take_any(&after, spaces) ||
                      take_any(&after, apostrophes);
  if (!marked || !is_digit(*after.at)) return false;
  *number = after;
  return true;
}

/* Groups have three digits, or in India two before the last. */
static bool take_mantissa(reading *number, char decimal) {
  const bool leading_zero = *number->at == '0';
  const int first = take_digits(number);
  int group = 3;
  while (take_thousands_mark(number, decimal)) {
    group = take_digits(number);
    if (leading_zero || first < 1 || first > 3 || group < 2 || group > 3) return false;
  }
  const int decimals = take(number, decimal) ? take_digits(number) : 0;
  number->exponent -= decimals;
  return group == 3 && first + decimals > 0;
}

static bool take_exponent(reading *number) {
  if (!take(number, 'e') && !take(number, 'E')) return true;
  const bool negative = take_minus(number);
  reading power = {.at = number->at};
  if (!take_digits(&power) || power.digits > LARGEST_EXPONENT) return false;
  number->at = power.at;
  number->exponent += negative ? -(int)power.digits : (int)power.digits;
  return true;
}

static double magnitude(const reading *number) {
  static const double powers[LARGEST_EXACT_POWER + 1] = {
      1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,  1e10, 1e11,
      1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22,
  };
  const double digits = (double)number->digits;
  const int exponent = number->exponent;
  if (exponent < -LARGEST_EXACT_POWER || exponent > LARGEST_EXACT_POWER)
    return digits * pow(10, exponent);
  return exponent < 0 ? digits / powers[-exponent] : digits * powers[exponent];
}

bool etude_read_number(const char *text, char decimal, double *value) {
  reading number = {.at = text};
  const bool bracketed = take(&number, '(');
  bool negative = bracketed || take_minus(&number);
  if (take_any(&number, currencies)) {
    take_any(&number, spaces);
    negative = negative || take_minus(&number);
  }
  if (!take_mantissa(&number, decimal) || !take_exponent(&number)) return false;

  negative = negative || take(&number, '-');
  take_any(&number, spaces);
  if (take(&number, '%'))
    number.exponent -= 2;
  else
    take_any(&number, currencies);
  if (bracketed && !take(&number, ')')) return false;
  *value = negative ? -magnitude(&number) : magnitude(&number);
  return !*number.at && isfinite(*value);
}

bool etude_reads_as_number(const char *text) {
  double value = 0;
  return etude_read_number(text, '.', &value) || etude_read_number(text, ',', &value);
}

bool etude_is_missing_number(const char *text) {
  for (size_t i = 0; i < ETUDE_COUNT_OF(missing_numbers); i++)
    if (etude_same_name(text, missing_numbers[i])) return true;
  return false;
}
