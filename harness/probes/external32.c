/* MPI_Pack_external, MPI_Pack_external_size and MPI_Unpack_external against the bytes that the
 * standard prescribes for "external32": big-endian, two's complement, IEEE 754, fixed sizes.
 * A round trip would not do, since an MPI that is wrong both ways passes it.
 *
 * Arguments choose what to check, so that one fault cannot hide another: a type (`long`), or one
 * call on it (`pack-long`). By default everything is checked. */
#include "probe.h"

#include <float.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

/* With room to spare, an MPI that packs too many bytes shows them instead of failing. */
enum { CAPACITY = 128, FILLER = 0xee, MAX_SAMPLES = 32 };

enum { PACK, SIZE, UNPACK, CALLS };
static const char *const CALL_NAMES[CALLS] = {"pack", "size", "unpack"};

static char EXTERNAL32[] = "external32";

/* Two values of one type, as this machine holds them and as the standard writes them. */
static struct sample {
    const char *name, *values, *external;
    MPI_Datatype type;
    void *native;
    size_t native_size, external_size;
    int chosen[CALLS];
} samples[MAX_SAMPLES];
static int sample_count, any_chosen;

#define SAMPLE(label, handle, c_type, first, second, bytes)    \
    do {                                                       \
        static c_type native[] = {first, second};              \
        struct sample *sample = &samples[sample_count++];      \
        sample->name = label;                                  \
        sample->type = handle;                                 \
        sample->values = #first " and " #second;               \
        sample->native = native;                               \
        sample->native_size = sizeof(native);                  \
        sample->external = bytes;                              \
        sample->external_size = sizeof(bytes) - 1;             \
    } while (0)

#define SIGNED_16(label, handle, c_type) SAMPLE(label, handle, c_type, 258, -3, "\1\2" "\xff\xfd")
#define UNSIGNED_16(label, handle, c_type) \
    SAMPLE(label, handle, c_type, 258, 0xfedc, "\1\2" "\xfe\xdc")
#define SIGNED_32(label, handle, c_type) \
    SAMPLE(label, handle, c_type, 258, -0x01020304, "\0\0\1\2" "\xfe\xfd\xfc\xfc")
#define UNSIGNED_32(label, handle, c_type) \
    SAMPLE(label, handle, c_type, 258, 0xfedcba98, "\0\0\1\2" "\xfe\xdc\xba\x98")
#define SIGNED_64(label, handle, c_type)                                 \
    SAMPLE(label, handle, c_type, 258, -0x0102030405060708LL,            \
           "\0\0\0\0\0\0\1\2" "\xfe\xfd\xfc\xfb\xfa\xf9\xf8\xf8")
#define UNSIGNED_64(label, handle, c_type)                               \
    SAMPLE(label, handle, c_type, 258, 0xfedcba9876543210ULL,            \
           "\0\0\0\0\0\0\1\2" "\xfe\xdc\xba\x98\x76\x54\x32\x10")

static void list_samples(void)
{
    SIGNED_32("int", MPI_INT, int);
    SIGNED_32("long", MPI_LONG, long); /* four bytes, whatever the machine's long */
    SIGNED_16("short", MPI_SHORT, short);
    SIGNED_64("long-long", MPI_LONG_LONG_INT, long long);
    UNSIGNED_32("unsigned", MPI_UNSIGNED, unsigned);
    UNSIGNED_32("unsigned-long", MPI_UNSIGNED_LONG, unsigned long);
    UNSIGNED_16("unsigned-short", MPI_UNSIGNED_SHORT, unsigned short);
    UNSIGNED_64("unsigned-long-long", MPI_UNSIGNED_LONG_LONG, unsigned long long);
    SAMPLE("char", MPI_CHAR, char, 'A', 'z', "\x41" "\x7a");
    SAMPLE("byte", MPI_BYTE, unsigned char, 1, 254, "\1" "\xfe");
    SAMPLE("float", MPI_FLOAT, float, 1.0, -8388609.0, "\x3f\x80\0\0" "\xcb\0\0\1");
    SAMPLE("double", MPI_DOUBLE, double, 1.0, -4503599627370497.0,
           "\x3f\xf0\0\0\0\0\0\0" "\xc3\x30\0\0\0\0\0\1");
#if MPI_AT_LEAST(2, 2)
    SIGNED_16("int16", MPI_INT16_T, int16_t);
    SIGNED_32("int32", MPI_INT32_T, int32_t);
    SIGNED_64("int64", MPI_INT64_T, int64_t);
    UNSIGNED_16("uint16", MPI_UINT16_T, uint16_t);
    UNSIGNED_32("uint32", MPI_UINT32_T, uint32_t);
    UNSIGNED_64("uint64", MPI_UINT64_T, uint64_t);
#endif
    /* Last, because it makes some MPIs abort. Both values fit every format of long double. */
    SAMPLE("long-double", MPI_LONG_DOUBLE, long double, 1.0, -4503599627370497.0,
           "\x3f\xff\0\0\0\0\0\0\0\0\0\0\0\0\0\0" "\xc0\x33\0\0\0\0\0\0\x10\0\0\0\0\0\0\0");
}

static const char *check_name(int call, const struct sample *sample)
{
    static char name[64];

    sprintf(name, "%s-%s", CALL_NAMES[call], sample->name);
    return name;
}

static int choose(const char *name)
{
    struct sample *sample;
    int call, known = 0;

    for (sample = samples; sample < samples + sample_count; sample++)
        for (call = 0; call < CALLS; call++)
            if (strcmp(name, sample->name) == 0 || strcmp(name, check_name(call, sample)) == 0)
                known = any_chosen = sample->chosen[call] = 1;
    return known;
}

/* The checks --------------------------------------------------------------------------------- */

static int succeeded(int result, const char *check)
{
    char text[MPI_MAX_ERROR_STRING] = "";
    int error_class, length;

    /* The class's text is one line and the same in every run, which the code's is not. */
    if (result != MPI_SUCCESS) {
        MPI_Error_class(result, &error_class);
        MPI_Error_string(error_class, text, &length);
    }
    return probe_check(result == MPI_SUCCESS, check, "the call failed: %s", text);
}

static void check_length(MPI_Aint length, const struct sample *sample, const char *check)
{
    probe_check(length == (MPI_Aint)sample->external_size, check,
                "two values take %ld bytes, expected %d", (long)length, (int)sample->external_size);
}

static void write_hex(char *text, const unsigned char *bytes, MPI_Aint length)
{
    MPI_Aint i;

    *text = '\0';
    for (i = 0; i < length && i < CAPACITY; i++)
        text += sprintf(text, " %02x", bytes[i]);
}

static void write_standard_bytes(unsigned char *bytes, const struct sample *sample)
{
    memset(bytes, FILLER, CAPACITY);
    memcpy(bytes, sample->external, sample->external_size);
}

static void check_pack(const struct sample *sample, const char *check)
{
    struct buffer packed = buffer_new(CAPACITY);
    unsigned char expected[CAPACITY];
    char hex[3 * CAPACITY + 1];
    MPI_Aint position = 0;

    memset(packed.bytes, FILLER, CAPACITY);
    write_standard_bytes(expected, sample);
    if (succeeded(MPI_Pack_external(EXTERNAL32, sample->native, 2, sample->type, packed.bytes,
                                    CAPACITY, &position), check)) {
        write_hex(hex, packed.bytes, position);
        check_length(position, sample, check);
        buffer_compare(packed, expected, check, "%s became%s", sample->values, hex);
    }
    buffer_free(packed);
}

static void check_size(const struct sample *sample, const char *check)
{
    MPI_Aint size = 0;

    if (succeeded(MPI_Pack_external_size(EXTERNAL32, 2, sample->type, &size), check))
        check_length(size, sample, check);
}

/* The x87's long double has ten bytes of value, and then padding that may hold anything. */
static void forgive_padding(struct buffer unpacked, const struct sample *sample)
{
    size_t i;

    if (sample->type != MPI_LONG_DOUBLE || LDBL_MANT_DIG != 64)
        return;
    for (i = 0; i < unpacked.size; i++)
        if (i % sizeof(long double) >= 10)
            unpacked.bytes[i] = ((unsigned char *)sample->native)[i];
}

static void check_unpack(const struct sample *sample, const char *check)
{
    struct buffer packed = buffer_new(CAPACITY), unpacked = buffer_new(sample->native_size);
    MPI_Aint position = 0;

    write_standard_bytes(packed.bytes, sample);
    memset(unpacked.bytes, FILLER, unpacked.size);
    if (succeeded(MPI_Unpack_external(EXTERNAL32, packed.bytes, CAPACITY, &position, unpacked.bytes,
                                      2, sample->type), check)) {
        check_length(position, sample, check);
        forgive_padding(unpacked, sample);
        buffer_compare(unpacked, sample->native, check, "unpacking %s", sample->values);
    }
    buffer_free(packed);
    buffer_free(unpacked);
}

static void (*const CHECKS[CALLS])(const struct sample *, const char *) = {check_pack, check_size,
                                                                           check_unpack};

int main(int argc, char **argv)
{
    const struct sample *sample;
    int call;

    list_samples();
    probe_read_options("external32", argc, argv, choose);
    MPI_Init(&argc, &argv);
    probe_announce();
    /* Errors outside any communicator go to MPI_COMM_WORLD, and from MPI 4 to MPI_COMM_SELF. */
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);

    for (sample = samples; sample < samples + sample_count; sample++)
        for (call = 0; call < CALLS; call++)
            if (!any_chosen || sample->chosen[call])
                CHECKS[call](sample, check_name(call, sample));
    return probe_finish();
}
