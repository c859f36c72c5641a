/* Byte buffers at odd addresses and of odd lengths. An MPI that copies them by the word dies of
 * SIGBUS on SPARC, and one that rounds an address or a length moves the wrong bytes anywhere. */
#include "probe.h"

#include <string.h>

static const size_t OFFSETS[] = {1, 2, 3, 4, 7, 8, 15, 0};
enum { MAX_PAIRS = LENGTH_OF(OFFSETS) * LENGTH_OF(OFFSETS), MAX_BYTES_IN_FLIGHT = 2 << 20 };

typedef int send_function(struct buffer buffer, int tag, MPI_Request *request);

static int standard_send(struct buffer buffer, int tag, MPI_Request *request)
{
    return MPI_Isend(buffer.bytes, (int)buffer.size, MPI_BYTE, probe.next, tag, MPI_COMM_WORLD,
                     request);
}

static int buffered_send(struct buffer buffer, int tag, MPI_Request *request)
{
    return MPI_Ibsend(buffer.bytes, (int)buffer.size, MPI_BYTE, probe.next, tag, MPI_COMM_WORLD,
                      request);
}

/* Walks the table of pairs diagonally, so that even a few pairs vary both offsets. */
static size_t send_offset(int pair)
{
    return OFFSETS[pair % LENGTH_OF(OFFSETS)];
}

static size_t receive_offset(int pair)
{
    return OFFSETS[(pair + 1 + pair / LENGTH_OF(OFFSETS)) % LENGTH_OF(OFFSETS)];
}

static void pass_round_the_ring(size_t size, int pairs, send_function *send, const char *check)
{
    static unsigned long first_round;
    struct buffer sent[MAX_PAIRS], received[MAX_PAIRS];
    MPI_Request requests[2 * MAX_PAIRS];
    MPI_Status statuses[2 * MAX_PAIRS];
    int i;

    for (i = 0; i < pairs; i++) {
        sent[i] = buffer_new_misaligned(size, send_offset(i));
        received[i] = buffer_new_misaligned(size, receive_offset(i));
        buffer_fill(sent[i], pattern_of(probe.rank, first_round + i));
        buffer_poison(received[i], pattern_of(probe.previous, first_round + i));
        MPI_Irecv(received[i].bytes, (int)size, MPI_BYTE, probe.previous, i, MPI_COMM_WORLD,
                  &requests[2 * i]);
        send(sent[i], i, &requests[2 * i + 1]);
    }
    MPI_Waitall(2 * pairs, requests, statuses);
    for (i = 0; i < pairs; i++) {
        buffer_verify(received[i], pattern_of(probe.previous, first_round + i), check,
                      "from address 64n+%d on rank %d to address 64n+%d", (int)send_offset(i),
                      probe.previous, (int)receive_offset(i));
        buffer_free(sent[i]);
        buffer_free(received[i]);
    }
    first_round += pairs;
}

static void check_standard_sends(size_t size)
{
    size_t pairs = size <= MAX_BYTES_IN_FLIGHT / MAX_PAIRS ? MAX_PAIRS : MAX_BYTES_IN_FLIGHT / size;

    pass_round_the_ring(size, pairs < 2 ? 2 : (int)pairs, standard_send, "payload");
}

/* The MPI keeps its own headers in the attached buffer, and has to align them itself. */
static void check_buffered_sends(size_t size)
{
    enum { PAIRS = 3, LARGEST_SIZE = 65536 };
    struct buffer attached;
    void *detached;
    int detached_size;

    if (size > LARGEST_SIZE)
        return;
    /* Twice the overhead: MPICH runs out of an exact fit, which is not this probe's subject. */
    attached = buffer_new_misaligned(PAIRS * (size + 2 * MPI_BSEND_OVERHEAD), 1);
    MPI_Buffer_attach(attached.bytes, (int)attached.size);
    pass_round_the_ring(size, PAIRS, buffered_send, "buffered");
    MPI_Buffer_detach(&detached, &detached_size);
    /* What it holds is the MPI's business, but its guards are not. */
    buffer_compare(attached, attached.bytes, "attached-buffer", "around the attached buffer");
    buffer_free(attached);
}

static void check_broadcast(size_t size)
{
    struct buffer buffer = buffer_new_misaligned(size, send_offset(probe.rank));

    if (probe.rank == 0)
        buffer_fill(buffer, pattern_of(0, size));
    else
        buffer_poison(buffer, pattern_of(0, size));
    MPI_Bcast(buffer.bytes, (int)size, MPI_BYTE, 0, MPI_COMM_WORLD);
    buffer_verify(buffer, pattern_of(0, size), "broadcast", "to address 64n+%d",
                  (int)send_offset(probe.rank));
    buffer_free(buffer);
}

/* Packing is the one legal way to put a double at an odd address. */
static void check_packing(size_t offset)
{
    enum { CAPACITY = 256 };
    static double values[] = {1.0 / 3, -2e100, 7e-100};
    struct buffer packed = buffer_new_misaligned(CAPACITY, offset);
    struct buffer unpacked = buffer_new(sizeof(values));
    int size = 0, position = 0;

    memset(unpacked.bytes, 0, unpacked.size);
    MPI_Pack(values, LENGTH_OF(values), MPI_DOUBLE, packed.bytes, CAPACITY, &size, MPI_COMM_WORLD);
    MPI_Unpack(packed.bytes, size, &position, unpacked.bytes, LENGTH_OF(values), MPI_DOUBLE,
               MPI_COMM_WORLD);
    buffer_compare(unpacked, values, "pack", "doubles packed at address 64n+%d", (int)offset);
    buffer_free(packed);
    buffer_free(unpacked);
}

int main(int argc, char **argv)
{
    size_t size;
    int i;

    probe_start("alignment", argc, argv);
    for (i = 0; i < LENGTH_OF(OFFSETS); i++)
        check_packing(OFFSETS[i]);
    for (size = probe.min_size; size <= probe.max_size; size = 2 * size + 1) {
        probe_size_begins(size);
        check_standard_sends(size);
        check_buffered_sends(size);
        check_broadcast(size);
        if (!probe_size_finished(size))
            break;
    }
    return probe_finish();
}
