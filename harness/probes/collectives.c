/* Every predefined reduction on every integer and floating type, and the common collectives on
 * each basic one. Odd rank counts reach the code that folds in the ranks beyond a power of two.
 *
 * All operands are whole numbers, and small enough that nothing overflows or rounds, so there is
 * one right answer in whatever order the MPI combines them. */
#include "probe.h"

#include <float.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

/* The short count fills the widest vector register twice and leaves a tail. The long one makes
 * MPIs change to their algorithms for large messages. */
enum { SHORT_COUNT = 131, LONG_COUNT = 20011 };

/* Any value of any type below; negative ones in two's complement. */
typedef unsigned long long number;

/* Types -------------------------------------------------------------------------------------- */

enum kind { SIGNED = 1, UNSIGNED = 2, FLOATING = 4, PAIR = 8, INTEGER = SIGNED | UNSIGNED };

struct type {
    const char *name;
    MPI_Datatype handle;
    enum kind kind;
    size_t size;
    int digits; /* binary digits that it holds exactly, without the sign */
    void (*store)(void *element, number value);
};

#define BASIC_TYPES(X)                                                       \
    X(int, "int", MPI_INT, SIGNED)                                           \
    X(unsigned, "unsigned", MPI_UNSIGNED, UNSIGNED)                          \
    X(long, "long", MPI_LONG, SIGNED)                                        \
    X(unsigned_long, "unsigned-long", MPI_UNSIGNED_LONG, UNSIGNED)           \
    X(long_long, "long-long", MPI_LONG_LONG_INT, SIGNED)                     \
    X(number, "unsigned-long-long", MPI_UNSIGNED_LONG_LONG, UNSIGNED)        \
    X(short, "short", MPI_SHORT, SIGNED)                                     \
    X(unsigned_short, "unsigned-short", MPI_UNSIGNED_SHORT, UNSIGNED)        \
    X(signed_char, "signed-char", MPI_SIGNED_CHAR, SIGNED)                   \
    X(unsigned_char, "unsigned-char", MPI_UNSIGNED_CHAR, UNSIGNED)           \
    X(float, "float", MPI_FLOAT, FLOATING)                                   \
    X(double, "double", MPI_DOUBLE, FLOATING)                                \
    X(long_double, "long-double", MPI_LONG_DOUBLE, FLOATING)

#if MPI_AT_LEAST(2, 2)
#define FIXED_WIDTH_TYPES(X)                                                          \
    X(int8_t, "int8", MPI_INT8_T, SIGNED) X(uint8_t, "uint8", MPI_UINT8_T, UNSIGNED)  \
    X(int16_t, "int16", MPI_INT16_T, SIGNED) X(uint16_t, "uint16", MPI_UINT16_T, UNSIGNED) \
    X(int32_t, "int32", MPI_INT32_T, SIGNED) X(uint32_t, "uint32", MPI_UINT32_T, UNSIGNED) \
    X(int64_t, "int64", MPI_INT64_T, SIGNED) X(uint64_t, "uint64", MPI_UINT64_T, UNSIGNED)
#else
#define FIXED_WIDTH_TYPES(X)
#endif

#define PAIR_TYPES(X)                          \
    X(int, "2int", MPI_2INT, PAIR)             \
    X(short, "short-int", MPI_SHORT_INT, PAIR) \
    X(long, "long-int", MPI_LONG_INT, PAIR)    \
    X(float, "float-int", MPI_FLOAT_INT, PAIR) \
    X(double, "double-int", MPI_DOUBLE_INT, PAIR) \
    X(long_double, "long-double-int", MPI_LONG_DOUBLE_INT, PAIR)

/* One-word names, to be pasted into the names of functions. */
typedef unsigned long unsigned_long;
typedef long long long_long;
typedef unsigned short unsigned_short;
typedef signed char signed_char;
typedef unsigned char unsigned_char;
typedef long double long_double;

#define DEFINE_STORE(c_type, name, handle, kind)               \
    static void store_##c_type(void *element, number value)    \
    {                                                          \
        *(c_type *)element = (c_type)(long long)value;         \
    }

/* A pair's number holds its value in the high half and its index in the low half. */
#define DEFINE_PAIR_STORE(c_type, name, handle, kind)                            \
    struct pair_##c_type {                                                       \
        c_type value;                                                            \
        int index;                                                               \
    };                                                                           \
    static void store_pair_##c_type(void *element, number pair)                  \
    {                                                                            \
        ((struct pair_##c_type *)element)->value = (c_type)(int)(pair >> 32);    \
        ((struct pair_##c_type *)element)->index = (int)(pair & 0xffffffff);     \
    }

BASIC_TYPES(DEFINE_STORE)
FIXED_WIDTH_TYPES(DEFINE_STORE)
PAIR_TYPES(DEFINE_PAIR_STORE)

#define DIGITS_OF(c_type, kind)                                                       \
    (kind != FLOATING ? 8 * (int)sizeof(c_type) - (kind == SIGNED)                    \
                      : sizeof(c_type) == sizeof(float) ? FLT_MANT_DIG : DBL_MANT_DIG)
#define DESCRIBE(c_type, name, handle, kind) \
    {name, handle, kind, sizeof(c_type), DIGITS_OF(c_type, kind), store_##c_type},
#define DESCRIBE_PAIR(c_type, name, handle, kind) \
    {name, handle, kind, sizeof(struct pair_##c_type), 2, store_pair_##c_type},

/* Operations --------------------------------------------------------------------------------- */

enum code { SUM, PROD, MIN, MAX, LAND, LOR, LXOR, BAND, BOR, BXOR, MINLOC, MAXLOC };

struct operation {
    const char *name;
    MPI_Op handle;
    enum code code;
    int kinds; /* on which the standard defines it */
};

/* The call under test. Data movement borrows the operands of a sum. */
static const struct type *type;
static const struct operation *operation;

static number scramble(number seed)
{
    seed = (seed + 1) * 0x9e3779b97f4a7c15ULL;
    return (seed ^ seed >> 29) * 0xbf58476d1ce4e5b9ULL;
}

static number operand(int rank, int index)
{
    number noise = scramble((number)rank << 32 | index);
    number magnitude = noise >> (64 - type->digits);
    number sign = type->kind != UNSIGNED && noise >> 20 & 1 ? (number)-1 : 1;
    int distance = (rank + index) % probe.ranks;

    switch (operation->code) {
    case SUM: return sign * (magnitude / probe.ranks);
    case PROD: return distance < 2 ? sign * (magnitude >> (type->digits + 1) / 2 | 1) : sign;
    /* Mostly true for LAND and mostly false for LOR, or many ranks would give only one answer. */
    case LAND: return (noise >> 8) % (probe.ranks + 1) ? magnitude : 0;
    case LOR:
    case LXOR: return (noise >> 8) % (probe.ranks + 1) ? 0 : magnitude;
    case MINLOC:
    case MAXLOC: return magnitude << 32 | distance; /* two bits of value, so there are ties */
    default: return sign * magnitude;
    }
}

static int is_less(number a, number b)
{
    return type->kind == UNSIGNED ? a < b : (long long)a < (long long)b;
}

static number combine(number a, number b)
{
    switch (operation->code) {
    case SUM: return a + b;
    case PROD: return a * b;
    case MINLOC:
    case MIN: return is_less(a, b) ? a : b;
    case MAX: return is_less(a, b) ? b : a;
    case LAND: return a && b;
    case LOR: return a || b;
    case LXOR: return !a != !b;
    case BAND: return a & b;
    case BOR: return a | b;
    case BXOR: return a ^ b;
    default: return (a >> 32 == b >> 32) == (a < b) ? a : b; /* MAXLOC: ties take the low index */
    }
}

/* Buffers ------------------------------------------------------------------------------------ */

static struct buffer operands_of_this_rank(int count)
{
    struct buffer buffer = buffer_new(count * type->size);
    int i;

    memset(buffer.bytes, 0, buffer.size);
    for (i = 0; i < count; i++)
        type->store(buffer.bytes + i * type->size, operand(probe.rank, i));
    return buffer;
}

/* The elements from `first_index` of the ranks from 0 to `last_rank`, combined. */
static void store_reduced(unsigned char *elements, int count, int first_index, int last_rank)
{
    number result;
    int i, rank;

    for (i = 0; i < count; i++) {
        result = operand(0, first_index + i);
        for (rank = 1; rank <= last_rank; rank++)
            result = combine(result, operand(rank, first_index + i));
        type->store(elements + i * type->size, result);
    }
}

/* The elements from `first_index` of the ranks from `first_rank` to `last_rank`, in a row. */
static void store_gathered(unsigned char *elements, int count, int first_index, int first_rank,
                           int last_rank)
{
    int i, rank;

    for (rank = first_rank; rank <= last_rank; rank++)
        for (i = 0; i < count; i++, elements += type->size)
            type->store(elements, operand(rank, first_index + i));
}

/* Collectives -------------------------------------------------------------------------------- */

enum call {
    ALLREDUCE, ALLREDUCE_IN_PLACE, REDUCE, SCAN, REDUCE_SCATTER,
    BCAST, SCATTER, GATHER, ALLGATHER, ALLTOALL, CALLS
};
static const char *const CALL_NAMES[] = {
    "allreduce", "allreduce-in-place", "reduce", "scan", "reduce-scatter",
    "bcast", "scatter", "gather", "allgather", "alltoall"};

static void reduce_scatter(void *sent, void *received, int count)
{
    struct buffer counts = buffer_new(probe.ranks * sizeof(int));
    int *count_of = (void *)counts.bytes, rank;

    for (rank = 0; rank < probe.ranks; rank++)
        count_of[rank] = count;
    MPI_Reduce_scatter(sent, received, count_of, type->handle, operation->handle, MPI_COMM_WORLD);
    buffer_free(counts);
}

static void make_call(enum call call, void *sent, void *received, int count, int root)
{
    MPI_Datatype as = type->handle;
    MPI_Op op = operation->handle;
    MPI_Comm world = MPI_COMM_WORLD;

    if (call == ALLREDUCE_IN_PLACE || (call == BCAST && probe.rank == root))
        memcpy(received, sent, count * type->size);
    switch (call) {
    case ALLREDUCE: MPI_Allreduce(sent, received, count, as, op, world); break;
    case ALLREDUCE_IN_PLACE: MPI_Allreduce(MPI_IN_PLACE, received, count, as, op, world); break;
    case REDUCE: MPI_Reduce(sent, received, count, as, op, root, world); break;
    case SCAN: MPI_Scan(sent, received, count, as, op, world); break;
    case REDUCE_SCATTER: reduce_scatter(sent, received, count); break;
    case BCAST: MPI_Bcast(received, count, as, root, world); break;
    case SCATTER: MPI_Scatter(sent, count, as, received, count, as, root, world); break;
    case GATHER: MPI_Gather(sent, count, as, received, count, as, root, world); break;
    case ALLGATHER: MPI_Allgather(sent, count, as, received, count, as, world); break;
    default: MPI_Alltoall(sent, count, as, received, count, as, world); break;
    }
}

static void store_expected(enum call call, unsigned char *expected, int count, int root)
{
    int last = probe.ranks - 1, own_share = probe.rank * count;

    switch (call) {
    case SCAN: store_reduced(expected, count, 0, probe.rank); break;
    case REDUCE_SCATTER: store_reduced(expected, count, own_share, last); break;
    case BCAST: store_gathered(expected, count, 0, root, root); break;
    case SCATTER: store_gathered(expected, count, own_share, root, root); break;
    case GATHER:
    case ALLGATHER: store_gathered(expected, count, 0, 0, last); break;
    case ALLTOALL: store_gathered(expected, count, own_share, 0, last); break;
    default: store_reduced(expected, count, 0, last); break;
    }
}

static void check_result(enum call call, struct buffer received, int count, int root)
{
    struct buffer expected = buffer_new(received.size);
    char check[64];

    /* Padding, as in a pair or an x87 long double, may hold anything: take it as it came. */
    memcpy(expected.bytes, received.bytes, received.size);
    store_expected(call, expected.bytes, count, root);
    if (call < BCAST)
        sprintf(check, "%s-%s-%s", CALL_NAMES[call], operation->name, type->name);
    else
        sprintf(check, "%s-%s", CALL_NAMES[call], type->name);
    buffer_compare(received, expected.bytes, check, "%d elements of size %d on %d ranks", count,
                   (int)type->size, probe.ranks);
    buffer_free(expected);
}

static void check_call(enum call call, int count)
{
    static unsigned long round;
    int shares_sent = call == REDUCE_SCATTER || call == SCATTER || call == ALLTOALL;
    struct buffer sent = operands_of_this_rank(shares_sent ? count * probe.ranks : count);
    struct buffer received = buffer_new(count * type->size * (call >= GATHER ? probe.ranks : 1));
    int root = (int)((round / CALLS + call) % probe.ranks);

    buffer_fill(received, pattern_of(probe.rank, round++));
    make_call(call, sent.bytes, received.bytes, count, root);
    if (probe.rank == root || (call != REDUCE && call != GATHER))
        check_result(call, received, count, root);
    buffer_free(sent);
    buffer_free(received);
}

static void check_every_call(int count)
{
    int call;

    for (call = 0; call < CALLS; call++)
        check_call((enum call)call, count);
}

int main(int argc, char **argv)
{
    /* Not static, because the standard does not make handles compile-time constants. */
    const struct type basic_types[] = {BASIC_TYPES(DESCRIBE)};
    const struct type all_types[] = {BASIC_TYPES(DESCRIBE) FIXED_WIDTH_TYPES(DESCRIBE)
                                         PAIR_TYPES(DESCRIBE_PAIR)};
    const struct operation operations[] = {
        {"sum", MPI_SUM, SUM, INTEGER | FLOATING}, {"prod", MPI_PROD, PROD, INTEGER | FLOATING},
        {"min", MPI_MIN, MIN, INTEGER | FLOATING}, {"max", MPI_MAX, MAX, INTEGER | FLOATING},
        {"land", MPI_LAND, LAND, INTEGER},         {"band", MPI_BAND, BAND, INTEGER},
        {"lor", MPI_LOR, LOR, INTEGER},            {"bor", MPI_BOR, BOR, INTEGER},
        {"lxor", MPI_LXOR, LXOR, INTEGER},         {"bxor", MPI_BXOR, BXOR, INTEGER},
        {"minloc", MPI_MINLOC, MINLOC, PAIR},      {"maxloc", MPI_MAXLOC, MAXLOC, PAIR}};

    probe_start("collectives", argc, argv);
    for (type = all_types; type < all_types + LENGTH_OF(all_types); type++)
        for (operation = operations; operation < operations + LENGTH_OF(operations); operation++)
            if (operation->kinds & type->kind)
                check_call(ALLREDUCE, SHORT_COUNT);

    operation = &operations[0];
    for (type = basic_types; type < basic_types + LENGTH_OF(basic_types); type++) {
        check_every_call(SHORT_COUNT);
        if (type->handle == MPI_INT || type->handle == MPI_DOUBLE)
            check_every_call(LONG_COUNT);
    }
    return probe_finish();
}
