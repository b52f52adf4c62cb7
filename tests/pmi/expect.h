/* Checks that need no MPI. A failed one names its line and ends the program. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) \
    ((condition) ? (void)0 : (fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition), exit(99)))
#define CHECK_TEXT(found, expected) CHECK(strcmp(found, expected) == 0)
