/* Derived and mixed-width datatypes. Each is described twice, to MPI and as a plain list of
 * fields, and every byte that arrives is compared with the list: the holes too. */
#include "probe.h"

#include <string.h>

/* The largest message spans many fragments, whose edges then fall inside elements. */
enum { MAX_FIELDS = 32, LARGEST_MESSAGE = 150000 };

struct layout {
    const char *name;
    MPI_Datatype type;
    MPI_Datatype element; /* what all fields are, or MPI_DATATYPE_NULL if they are mixed */
    size_t extent, data_size;
    int fields;
    struct {
        size_t offset, size;
    } field[MAX_FIELDS]; /* in the order in which they travel */
};

static void add_field(struct layout *layout, size_t offset, size_t size)
{
    layout->field[layout->fields].offset = offset;
    layout->field[layout->fields++].size = size;
    layout->data_size += size;
}

/* The layouts -------------------------------------------------------------------------------- */

static void contiguous(struct layout *layout)
{
    MPI_Type_contiguous(3, layout->element = MPI_SHORT, &layout->type);
    add_field(layout, 0, layout->extent = 3 * sizeof(short));
}

static void vector(struct layout *layout)
{
    int block;

    MPI_Type_vector(4, 3, 5, layout->element = MPI_INT, &layout->type);
    for (block = 0; block < 4; block++)
        add_field(layout, block * 5 * sizeof(int), 3 * sizeof(int));
    layout->extent = (3 * 5 + 3) * sizeof(int);
}

static void odd_stride(struct layout *layout)
{
    int block;

    MPI_Type_create_hvector(5, 3, 7, layout->element = MPI_UNSIGNED_CHAR, &layout->type);
    for (block = 0; block < 5; block++)
        add_field(layout, block * 7, 3);
    layout->extent = 4 * 7 + 3;
}

static void negative_stride(struct layout *layout)
{
    MPI_Datatype backwards;
    MPI_Aint start = 4 * sizeof(double);
    int one = 1, block;

    MPI_Type_vector(3, 1, -2, layout->element = MPI_DOUBLE, &backwards);
    MPI_Type_create_hindexed(1, &one, &start, backwards, &layout->type);
    MPI_Type_free(&backwards);
    for (block = 0; block < 3; block++)
        add_field(layout, start - 2 * block * sizeof(double), sizeof(double));
    layout->extent = 5 * sizeof(double);
}

/* Out of order, and with an empty block. */
static void indexed(struct layout *layout)
{
    int lengths[] = {2, 0, 1, 3}, starts[] = {9, 2, 0, 4}, block;

    MPI_Type_indexed(4, lengths, starts, layout->element = MPI_LONG, &layout->type);
    for (block = 0; block < 4; block++)
        add_field(layout, starts[block] * sizeof(long), lengths[block] * sizeof(long));
    layout->extent = 11 * sizeof(long);
}

static void subarray(struct layout *layout)
{
    int whole[] = {3, 4, 5}, part[] = {2, 2, 3}, corner[] = {1, 1, 2}, plane, row;

    MPI_Type_create_subarray(3, whole, part, corner, MPI_ORDER_C, layout->element = MPI_FLOAT,
                             &layout->type);
    for (plane = 1; plane < 3; plane++)
        for (row = 1; row < 3; row++)
            add_field(layout, ((plane * 4 + row) * 5 + 2) * sizeof(float), 3 * sizeof(float));
    layout->extent = 3 * 4 * 5 * sizeof(float);
}

static void resize(struct layout *layout, MPI_Datatype type, size_t extent)
{
    MPI_Type_create_resized(type, 0, layout->extent = extent, &layout->type);
    MPI_Type_free(&type);
}

/* A 3 by 3 matrix, column by column: the columns' extents overlap and their data do not. */
static void transpose(struct layout *layout)
{
    MPI_Datatype column, narrow_column, matrix;
    int i;

    MPI_Type_vector(3, 1, 3, layout->element = MPI_LONG_LONG_INT, &column);
    MPI_Type_create_resized(column, 0, sizeof(long long), &narrow_column);
    MPI_Type_contiguous(3, narrow_column, &matrix);
    MPI_Type_free(&column);
    MPI_Type_free(&narrow_column);
    resize(layout, matrix, 9 * sizeof(long long));
    for (i = 0; i < 9; i++)
        add_field(layout, (i % 3 * 3 + i / 3) * sizeof(long long), sizeof(long long));
}

/* Its padding differs between i386 and every other architecture. */
struct record {
    char flag;
    double weight;
    short kind;
    long long serial;
    int count;
    char code[3];
};

static void mixed_struct(struct layout *layout)
{
    MPI_Aint offsets[] = {offsetof(struct record, flag),  offsetof(struct record, weight),
                          offsetof(struct record, kind),  offsetof(struct record, serial),
                          offsetof(struct record, count), offsetof(struct record, code)};
    size_t sizes[] = {1, sizeof(double), sizeof(short), sizeof(long long), sizeof(int), 3};
    MPI_Datatype types[] = {MPI_CHAR, MPI_DOUBLE, MPI_SHORT, MPI_LONG_LONG_INT, MPI_INT, MPI_CHAR};
    MPI_Datatype members;
    int lengths[] = {1, 1, 1, 1, 1, 3}, i;

    MPI_Type_create_struct(LENGTH_OF(offsets), lengths, offsets, types, &members);
    resize(layout, members, sizeof(struct record));
    for (i = 0; i < LENGTH_OF(offsets); i++)
        add_field(layout, offsets[i], sizes[i]);
}

static void vector_of_structs(struct layout *layout)
{
    struct layout record = *layout;
    int block, i;

    mixed_struct(&record);
    MPI_Type_vector(3, 1, 2, record.type, &layout->type);
    MPI_Type_free(&record.type);
    for (block = 0; block < 3; block++)
        for (i = 0; i < record.fields; i++)
            add_field(layout, 2 * block * record.extent + record.field[i].offset,
                      record.field[i].size);
    layout->extent = 5 * record.extent;
}

/* A predefined type with a hole in it. */
static void short_int(struct layout *layout)
{
    struct pair {
        short value;
        int index;
    };

    MPI_Type_dup(MPI_SHORT_INT, &layout->type);
    add_field(layout, offsetof(struct pair, value), sizeof(short));
    add_field(layout, offsetof(struct pair, index), sizeof(int));
    layout->extent = sizeof(struct pair);
}

static const struct {
    const char *name;
    void (*describe)(struct layout *);
} LAYOUTS[] = {
    {"contiguous", contiguous},
    {"vector", vector},
    {"odd-stride", odd_stride},
    {"negative-stride", negative_stride},
    {"indexed", indexed},
    {"subarray", subarray},
    {"transpose", transpose},
    {"struct", mixed_struct},
    {"vector-of-structs", vector_of_structs},
    {"short-int", short_int},
};

/* The transfers ------------------------------------------------------------------------------ */

/* How one end of a transfer holds the data. */
enum form { DERIVED, PLAIN_ARRAY, PACKED };
static const char *const FORM_NAMES[] = {"the derived type", "a plain array", "MPI_PACKED"};

struct message {
    struct buffer buffer;
    int count;
    MPI_Datatype type;
};

/* With bit 6 of every byte clear no float is a NaN, which a copy through the x87 may alter. */
static struct message message_new(const struct layout *layout, int count, enum form form,
                                  unsigned long pattern)
{
    struct message message;
    int element_size;
    size_t i;

    message.buffer = buffer_new(count * (form == PLAIN_ARRAY ? layout->data_size : layout->extent));
    buffer_fill(message.buffer, pattern);
    for (i = 0; i < message.buffer.size; i++)
        message.buffer.bytes[i] &= 0xbf;
    message.count = count;
    message.type = layout->type;
    if (form == PLAIN_ARRAY) {
        MPI_Type_size(message.type = layout->element, &element_size);
        message.count = (int)message.buffer.size / element_size;
    }
    return message;
}

static void pack(struct message *message)
{
    struct buffer packed;
    int capacity, size = 0;

    MPI_Pack_size(message->count, message->type, MPI_COMM_WORLD, &capacity);
    packed = buffer_new(capacity);
    MPI_Pack(message->buffer.bytes, message->count, message->type, packed.bytes, capacity, &size,
             MPI_COMM_WORLD);
    buffer_free(message->buffer);
    message->buffer = packed;
    message->count = size;
    message->type = MPI_PACKED;
}

/* What the MPI ought to do. */
static void copy_fields(const struct layout *layout, int count, const unsigned char *source,
                        enum form from, unsigned char *destination, enum form to)
{
    size_t dense = 0, sparse;
    int item, i;

    for (item = 0; item < count; item++) {
        for (i = 0; i < layout->fields; i++) {
            sparse = item * layout->extent + layout->field[i].offset;
            memcpy(destination + (to == PLAIN_ARRAY ? dense : sparse),
                   source + (from == PLAIN_ARRAY ? dense : sparse), layout->field[i].size);
            dense += layout->field[i].size;
        }
    }
}

static void pass_round_the_ring(const struct layout *layout, int count, enum form from,
                                enum form to)
{
    static unsigned long round;
    struct message sent = message_new(layout, count, from, pattern_of(probe.rank, ++round));
    struct message source = message_new(layout, count, from, pattern_of(probe.previous, round));
    struct message received = message_new(layout, count, to, pattern_of(probe.ranks, round));
    struct message expected = message_new(layout, count, to, pattern_of(probe.ranks, round));

    copy_fields(layout, count, source.buffer.bytes, from, expected.buffer.bytes, to);
    if (from == PACKED)
        pack(&sent);
    MPI_Sendrecv(sent.buffer.bytes, sent.count, sent.type, probe.next, 0, received.buffer.bytes,
                 received.count, received.type, probe.previous, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
    buffer_compare(received.buffer, expected.buffer.bytes, layout->name,
                   "%d of extent %d, sent by rank %d as %s and received as %s", count,
                   (int)layout->extent, probe.previous, FORM_NAMES[from], FORM_NAMES[to]);
    buffer_free(sent.buffer);
    buffer_free(source.buffer);
    buffer_free(received.buffer);
    buffer_free(expected.buffer);
}

static void check_transfers(const struct layout *layout, int count)
{
    pass_round_the_ring(layout, count, DERIVED, DERIVED);
    pass_round_the_ring(layout, count, PACKED, DERIVED);
    if (layout->element == MPI_DATATYPE_NULL)
        return;
    pass_round_the_ring(layout, count, DERIVED, PLAIN_ARRAY);
    pass_round_the_ring(layout, count, PLAIN_ARRAY, DERIVED);
}

static int has_right_shape(const struct layout *layout)
{
    MPI_Aint lower_bound, extent;
    int size;

    MPI_Type_size(layout->type, &size);
    MPI_Type_get_extent(layout->type, &lower_bound, &extent);
    return probe_check(
        size == (int)layout->data_size && lower_bound == 0 && extent == (MPI_Aint)layout->extent,
        "extent", "%s has size %d and extent %ld from %ld, expected %d and %d from 0", layout->name,
        size, (long)extent, (long)lower_bound, (int)layout->data_size, (int)layout->extent);
}

int main(int argc, char **argv)
{
    struct layout layout;
    int i;

    probe_start("datatypes", argc, argv);
    for (i = 0; i < LENGTH_OF(LAYOUTS); i++) {
        memset(&layout, 0, sizeof(layout));
        layout.name = LAYOUTS[i].name;
        layout.element = MPI_DATATYPE_NULL;
        LAYOUTS[i].describe(&layout);
        MPI_Type_commit(&layout.type);
        /* A type of the wrong shape would overrun the buffers. */
        if (!probe_any_rank(!has_right_shape(&layout))) {
            check_transfers(&layout, 3);
            check_transfers(&layout, (int)(LARGEST_MESSAGE / layout.data_size));
        }
        MPI_Type_free(&layout.type);
    }
    return probe_finish();
}
