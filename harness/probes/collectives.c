/* Every predefined reduction on every integer and floating type, and the common collectives on
 * each basic one. Odd rank counts reach the code that folds in the ranks beyond a power of two.
 *
 * The first checks use whole numbers, small enough that nothing overflows or rounds. The last use
 * extreme operands. Both have one right answer in whatever order the MPI combines them. */
#include "probe.h"

#include <float.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

/* The short count fills the widest vector register twice and leaves a tail. The long one makes
 * MPIs change to their algorithms for large messages. */
enum { SHORT_COUNT = 131, LONG_COUNT = 20011 };

/* Any value of any type below; negative ones in two's complement. */
typedef unsigned long long number;

/* Types -------------------------------------------------------------------------------------- */

enum kind {
    SIGNED = 1, UNSIGNED = 2, FLOATING = 4, PAIR = 8, COMPLEX = 16, LOGICAL = 32, BYTE = 64,
    MULTI_LANGUAGE = 128, /* MPI_AINT, MPI_OFFSET and MPI_COUNT, which are signed */
    INTEGER = SIGNED | UNSIGNED,
    ORDERED = INTEGER | MULTI_LANGUAGE | FLOATING,
    BITS = INTEGER | MULTI_LANGUAGE | BYTE
};

struct type {
    const char *name;
    MPI_Datatype handle;
    enum kind kind;
    size_t size;
    int digits; /* binary digits that it holds exactly, without the sign */
    void (*store)(void *element, number value);
    size_t scalar_size; /* of a pair's value, of half a complex number, or else of the element */
    int is_floating;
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

/* These meet only the extreme operands. */
#if MPI_AT_LEAST(3, 0)
#define OTHER_TYPES(X)                                                        \
    X(unsigned_char, "byte", MPI_BYTE, BYTE)                                  \
    X(unsigned_char, "bool", MPI_C_BOOL, LOGICAL)                             \
    X(MPI_Aint, "aint", MPI_AINT, MULTI_LANGUAGE)                             \
    X(MPI_Offset, "offset", MPI_OFFSET, MULTI_LANGUAGE)                       \
    X(MPI_Count, "count", MPI_COUNT, MULTI_LANGUAGE)                          \
    X(float, "float-complex", MPI_C_FLOAT_COMPLEX, COMPLEX)                   \
    X(double, "double-complex", MPI_C_DOUBLE_COMPLEX, COMPLEX)                \
    X(long_double, "long-double-complex", MPI_C_LONG_DOUBLE_COMPLEX, COMPLEX)
#else
#define OTHER_TYPES(X) X(unsigned_char, "byte", MPI_BYTE, BYTE)
#endif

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
#define SCALAR(c_type) sizeof(c_type), (c_type)0.5 > 0
#define DESCRIBE(c_type, name, handle, kind) \
    {name, handle, kind, sizeof(c_type), DIGITS_OF(c_type, kind), store_##c_type, SCALAR(c_type)},
#define DESCRIBE_PAIR(c_type, name, handle, kind) \
    {name, handle, kind, sizeof(struct pair_##c_type), 2, store_pair_##c_type, SCALAR(c_type)},
#define DESCRIBE_OTHER(c_type, name, handle, kind) \
    {name, handle, kind, (kind == COMPLEX ? 2 : 1) * sizeof(c_type), 0, NULL, SCALAR(c_type)},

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

/* The first check that each reduction failed. The extreme operands report under that name, so
 * that one fault has one name. */
enum { MAX_TYPES = 40, MAX_NAME = 64 };
static char first_failure[MAX_TYPES][MAXLOC + 1][MAX_NAME];
static const struct type *first_type;
#define FIRST_FAILURE first_failure[type - first_type][operation->code]

static void check_result(enum call call, struct buffer received, int count, int root)
{
    struct buffer expected = buffer_new(received.size);
    char check[MAX_NAME];

    /* Padding, as in a pair or an x87 long double, may hold anything: take it as it came. */
    memcpy(expected.bytes, received.bytes, received.size);
    store_expected(call, expected.bytes, count, root);
    if (call < BCAST)
        sprintf(check, "%s-%s-%s", CALL_NAMES[call], operation->name, type->name);
    else
        sprintf(check, "%s-%s", CALL_NAMES[call], type->name);
    if (!buffer_compare(received, expected.bytes, check, "%d elements of size %d on %d ranks",
                        count, (int)type->size, probe.ranks) &&
        call == ALLREDUCE)
        strcpy(FIRST_FAILURE, check);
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

/* Extreme operands --------------------------------------------------------------------------- */

enum { LEVELS = 11 };

/* How many operands each result combines: the ranks, or the two buffers of MPI_Reduce_local. */
static int contributors;

static int choose(int choices, int contributor, int index)
{
    return (int)((scramble((number)contributor << 32 | index) >> 33) % choices);
}

/* Where operands must suit each other, the contributor whose role is 0 brings the extreme one. */
static int role_of(int contributor, int index)
{
    return (contributor + index) % contributors;
}

/* The levels ascend if the type is signed. Some have bits in only the high half. */
static number integer_at(int level)
{
    int bits = 8 * (int)type->scalar_size;
    number sign = 1ULL << (bits - 1), half = 1ULL << bits / 2, value;
    const number levels[LEVELS] = {
        -sign, 1 - sign, -(sign / 16 * 7), -half, -1ULL, 0, 1, half, sign / 16 * 11 + 1,
        sign - 2, sign - 1};

    value = levels[level];
    return type->kind == UNSIGNED ? value & (2 * sign - 1) : value;
}

#define FLOATING_LIMIT(name)                                     \
    (type->scalar_size == sizeof(float)    ? FLT_##name          \
     : type->scalar_size == sizeof(double) ? DBL_##name : LDBL_##name)

/* The levels ascend, and each can be halved exactly. None is zero, whose sign MPI leaves open. */
static long double real_at(int level)
{
    long double largest = FLOATING_LIMIT(MAX), tiny = 2 * FLOATING_LIMIT(MIN);
    long double above_one = 1 + (type->scalar_size == sizeof(float) ? FLT_EPSILON : DBL_EPSILON);
    const long double levels[LEVELS] = {
        -HUGE_VAL, -largest, -above_one, -1, -tiny, tiny, 1, above_one, largest / 2, largest,
        HUGE_VAL};

    return levels[level];
}

/* Unsigned sums and products wrap. Signed ones, whose overflow C leaves undefined, stay in range. */
static number extreme_integer(int contributor, int index)
{
    int role = role_of(contributor, index), level = choose(LEVELS, contributor, index);
    int shared_level = choose(LEVELS, 0, index), is_signed = type->kind != UNSIGNED;
    number shared = integer_at(shared_level);

    if (type->kind == LOGICAL)
        return level % 2;
    if (is_signed && operation->code == SUM)
        return role == 0 ? shared : role == 1 ? (number)((long long)shared / -2) : 0;
    if (is_signed && operation->code == PROD)
        return role == 0 ? shared : role == 1 && shared_level > 0 ? -1ULL : 1;
    return integer_at(level);
}

/* No sum or product rounds, and none is a NaN. */
static long double extreme_real(int contributor, int index)
{
    int role = role_of(contributor, index), level = choose(LEVELS, 0, index);
    int is_infinite = level == 0 || level == LEVELS - 1;

    if (operation->code != SUM && operation->code != PROD)
        return real_at(choose(LEVELS, contributor, index));
    if (role == 0)
        return real_at(level);
    if (operation->code == PROD)
        return role == 1 ? -0.5 : -1;
    return is_infinite ? role : role == 1 ? real_at(level) / -2 : 0;
}

/* A level in the high half, and in the low half an index that is raised by 2^31. */
static number extreme_pair(int contributor, int index)
{
    static const number INDICES[] = {0, 0x7fffffff, 0x80000000, 0x80010000, 0xffffffff};

    return (number)choose(LEVELS, contributor, index) << 32 |
           INDICES[choose(LENGTH_OF(INDICES), contributor + 1, index + 1)];
}

static void store_integer(void *scalar, number value)
{
    switch (type->scalar_size) {
    case 1: *(uint8_t *)scalar = (uint8_t)value; break;
    case 2: *(uint16_t *)scalar = (uint16_t)value; break;
    case 4: *(uint32_t *)scalar = (uint32_t)value; break;
    default: *(uint64_t *)scalar = value; break;
    }
}

static void store_real(void *scalar, long double value)
{
    if (type->scalar_size == sizeof(float))
        *(float *)scalar = (float)value;
    else if (type->scalar_size == sizeof(double))
        *(double *)scalar = (double)value;
    else
        *(long double *)scalar = value;
}

/* These four combine the operands at `index` of the contributors from `first` to `last`. */

static number reduced_number(number (*operand_of)(int, int), int index, int first, int last)
{
    number result = operand_of(first, index);

    while (first++ < last)
        result = combine(result, operand_of(first, index));
    return result;
}

static long double reduced_real(int index, int first, int last)
{
    long double result = extreme_real(first, index), next;

    while (first++ < last) {
        next = extreme_real(first, index);
        if (operation->code == SUM)
            result += next;
        else if (operation->code == PROD)
            result *= next;
        else if ((next < result) == (operation->code == MIN))
            result = next;
    }
    return result;
}

/* Up to eight factors are 2 + i times a power of i, so no part of a product is zero or rounds. */
static void store_complex_product(unsigned char *element, int index, int first, int last)
{
    static const int FACTORS[][2] = {{2, 1}, {-1, 2}, {-2, -1}, {1, -2}};
    int real = 1, imaginary = 0, next_real;

    for (; first <= last && first < 8; first++) {
        const int *factor = FACTORS[choose(LENGTH_OF(FACTORS), first, index)];

        next_real = real * factor[0] - imaginary * factor[1];
        imaginary = real * factor[1] + imaginary * factor[0];
        real = next_real;
    }
    store_real(element, real);
    store_real(element + type->scalar_size, imaginary);
}

static void store_extreme(unsigned char *element, int index, int first, int last)
{
    if (type->kind == PAIR) {
        number pair = reduced_number(extreme_pair, index, first, last);

        type->store(element, pair ^ 0x80000000);
        if (type->is_floating)
            store_real(element, real_at((int)(pair >> 32)));
        else
            store_integer(element, integer_at((int)(pair >> 32)));
    } else if (type->kind == COMPLEX && operation->code == PROD) {
        store_complex_product(element, index, first, last);
    } else if (type->kind == COMPLEX) {
        store_real(element, reduced_real(2 * index, first, last));
        store_real(element + type->scalar_size, reduced_real(2 * index + 1, first, last));
    } else if (type->kind == FLOATING) {
        store_real(element, reduced_real(index, first, last));
    } else {
        store_integer(element, reduced_number(extreme_integer, index, first, last));
    }
}

static void store_extremes(struct buffer buffer, int first, int last)
{
    int i;

    for (i = 0; i * type->size < buffer.size; i++)
        store_extreme(buffer.bytes + i * type->size, i, first, last);
}

/* Odd counts start one scalar past the alignment of vector registers. A pair's index must stay aligned too. */
static struct buffer extreme_operands(int count, int contributor)
{
    size_t step = type->kind == PAIR && type->scalar_size < sizeof(int) ? sizeof(int) : type->scalar_size;
    struct buffer buffer = buffer_new_misaligned(count * type->size, count % 2 * step);

    memset(buffer.bytes, 0, buffer.size);
    store_extremes(buffer, contributor, contributor);
    return buffer;
}

/* Frees both buffers. */
static void check_extremes(struct buffer sent, struct buffer received, const char *call)
{
    struct buffer expected = buffer_new(received.size);
    char check[MAX_NAME];

    memcpy(expected.bytes, received.bytes, received.size); /* for the padding */
    store_extremes(expected, 0, contributors - 1);
    sprintf(check, "extreme-%s-%s", operation->name, type->name);
    buffer_compare(received, expected.bytes, *FIRST_FAILURE ? FIRST_FAILURE : check,
                   "%s of %d extreme elements of size %d", call, (int)(received.size / type->size),
                   (int)type->size);
    buffer_free(expected);
    buffer_free(sent);
    buffer_free(received);
}

static void reduce_extremes_locally(void)
{
#if MPI_AT_LEAST(2, 2)
    static const int COUNTS[] = {SHORT_COUNT, 0, 1, 2, 7, 16, 31, 64, 1031};
    int i;

    contributors = 2;
    for (i = 0; i < LENGTH_OF(COUNTS); i++) {
        struct buffer in = extreme_operands(COUNTS[i], 0), in_out = extreme_operands(COUNTS[i], 1);

        MPI_Reduce_local(in.bytes, in_out.bytes, COUNTS[i], type->handle, operation->handle);
        check_extremes(in, in_out, "MPI_Reduce_local");
    }
#endif
}

/* Only the sum blocks, so that the ranks wait for each other less often. */
static const char *start_allreduce(void *sent, void *received, MPI_Request *request)
{
#if MPI_AT_LEAST(3, 0)
    if (operation->code != SUM) {
        MPI_Iallreduce(sent, received, SHORT_COUNT, type->handle, operation->handle, MPI_COMM_WORLD,
                       request);
        return "MPI_Iallreduce";
    }
#endif
    MPI_Allreduce(sent, received, SHORT_COUNT, type->handle, operation->handle, MPI_COMM_WORLD);
    *request = MPI_REQUEST_NULL;
    return "MPI_Allreduce";
}

static void check_extremes_of_type(const struct operation *operations, int count)
{
    struct {
        struct buffer sent, received;
        const char *call;
        MPI_Request request;
    } reductions[MAXLOC + 1], *reduction = reductions;

    for (operation = operations; operation < operations + count; operation++, reduction++) {
        if (!(operation->kinds & type->kind))
            continue;
        reduce_extremes_locally();
        contributors = probe.ranks;
        reduction->sent = extreme_operands(SHORT_COUNT, probe.rank);
        reduction->received = buffer_new(reduction->sent.size);
        buffer_fill(reduction->received, pattern_of(probe.rank, operation->code));
        reduction->call =
            start_allreduce(reduction->sent.bytes, reduction->received.bytes, &reduction->request);
    }
    reduction = reductions;
    for (operation = operations; operation < operations + count; operation++, reduction++) {
        if (!(operation->kinds & type->kind))
            continue;
        MPI_Wait(&reduction->request, MPI_STATUS_IGNORE);
        check_extremes(reduction->sent, reduction->received, reduction->call);
    }
}

int main(int argc, char **argv)
{
    /* Not static, because the standard does not make handles compile-time constants. */
    const struct type basic_types[] = {BASIC_TYPES(DESCRIBE)};
    const struct type all_types[] = {BASIC_TYPES(DESCRIBE) FIXED_WIDTH_TYPES(DESCRIBE)
                                         PAIR_TYPES(DESCRIBE_PAIR) OTHER_TYPES(DESCRIBE_OTHER)};
    const struct operation operations[] = {
        {"sum", MPI_SUM, SUM, ORDERED | COMPLEX},    {"prod", MPI_PROD, PROD, ORDERED | COMPLEX},
        {"min", MPI_MIN, MIN, ORDERED},              {"max", MPI_MAX, MAX, ORDERED},
        {"land", MPI_LAND, LAND, INTEGER | LOGICAL}, {"band", MPI_BAND, BAND, BITS},
        {"lor", MPI_LOR, LOR, INTEGER | LOGICAL},    {"bor", MPI_BOR, BOR, BITS},
        {"lxor", MPI_LXOR, LXOR, INTEGER | LOGICAL}, {"bxor", MPI_BXOR, BXOR, BITS},
        {"minloc", MPI_MINLOC, MINLOC, PAIR},        {"maxloc", MPI_MAXLOC, MAXLOC, PAIR}};

    probe_start("collectives", argc, argv);
    first_type = all_types;
    for (type = all_types; type < all_types + LENGTH_OF(all_types); type++)
        for (operation = operations; operation < operations + LENGTH_OF(operations); operation++)
            if (type->store && operation->kinds & type->kind)
                check_call(ALLREDUCE, SHORT_COUNT);

    operation = &operations[0];
    for (type = all_types; type < all_types + LENGTH_OF(basic_types); type++) {
        check_every_call(SHORT_COUNT);
        if (type->handle == MPI_INT || type->handle == MPI_DOUBLE)
            check_every_call(LONG_COUNT);
    }

    for (type = all_types; type < all_types + LENGTH_OF(all_types); type++)
        check_extremes_of_type(operations, LENGTH_OF(operations));
    return probe_finish();
}
