/* A library with two bugs, each in a function whose name is lost when it is stripped. */

static void store_length(int *volatile header)
{
    header[1] = 1; /* the first bug */
}

static void store_checksum(int *volatile header)
{
    header[2] = 2;
}

void encode(void) { store_length(0); }

void seal(void) { store_checksum(0); }
