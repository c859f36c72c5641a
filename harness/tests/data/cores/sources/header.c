/* The library in which sender.c fails. Tests name the lines of both. */
#include <stdlib.h>

static inline __attribute__((always_inline)) void store(volatile int *where)
{
    *where = 1;
}

int send_header(int *header, int give_up)
{
    if (give_up)
        abort();
    store(header + 4);
    return 0;
}
