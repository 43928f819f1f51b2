/* cmocka, with the headers that it needs before it. */
#ifndef ETUDE_TESTS_CMOCKA_H
#define ETUDE_TESTS_CMOCKA_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#include <cmocka.h>

#ifdef __cplusplus
}
#endif

#endif
