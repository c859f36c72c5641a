/* Messages on both sides of the sizes at which MPIs change protocol, received both ways: into a
 * receive that was waiting (expected), and into one posted after they arrived (unexpected). */
#include "probe.h"

/* Every power of two, since most defaults and most settings are one, and the usual exceptions. */
static const size_t THRESHOLDS[] = {
    1, 64, 128, 256, 512, 1024, 2048, 4096, 8192,
    8256, /* UCX's shared-memory segment */
    12288, /* the eager limit of Open MPI's openib */
    16000, /* PSM2's rendezvous in shared memory */
    16384,
    17408, /* MVAPICH's eager limit on InfiniBand */
    32768,
    64000, /* PSM2's rendezvous on the wire */
    65536, 131072, 262144, 524288, 1048576,
    2097152, /* where MPICH hands knem's copies to the DMA engine */
    4194304, 8388608, 16777216};

/* A limit often includes a header, whose size differs between versions. So below each threshold
 * every size is tried for as far as a header can reach, until that takes too long. */
enum { LONGEST_HEADER = 128, LARGEST_DENSE_THRESHOLD = 65536, READY_TAG = LONGEST_HEADER };

enum arrival { EXPECTED, UNEXPECTED };
static const char *const ARRIVAL_NAMES[] = {"expected", "unexpected"};

/* A step's sizes are in flight together: one by one they would take minutes on shared cores. */
static struct buffer sent[LONGEST_HEADER], received[LONGEST_HEADER];
static int messages;

static unsigned long pattern_for(int rank, int message, enum arrival arrival)
{
    return pattern_of(rank, 2 * (unsigned long)sent[message].size + arrival);
}

static void post_sends(MPI_Request *requests)
{
    int i;

    for (i = 0; i < messages; i++)
        MPI_Isend(sent[i].bytes, (int)sent[i].size, MPI_BYTE, probe.next, i, MPI_COMM_WORLD,
                  &requests[i]);
}

static void post_receives(MPI_Request *requests)
{
    int i;

    for (i = 0; i < messages; i++)
        MPI_Irecv(received[i].bytes, (int)received[i].size, MPI_BYTE, probe.previous, i,
                  MPI_COMM_WORLD, &requests[i]);
}

static void pass_round_the_ring(enum arrival arrival)
{
    MPI_Request requests[2 * LONGEST_HEADER];
    MPI_Status statuses[2 * LONGEST_HEADER];
    int i, length;

    for (i = 0; i < messages; i++) {
        buffer_fill(sent[i], pattern_for(probe.rank, i, arrival));
        buffer_poison(received[i], pattern_for(probe.previous, i, arrival));
    }
    if (arrival == EXPECTED) {
        post_receives(requests);
        MPI_Sendrecv(&i, 0, MPI_INT, probe.previous, READY_TAG, &length, 0, MPI_INT, probe.next,
                     READY_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        post_sends(requests + messages);
    } else {
        post_sends(requests + messages);
        MPI_Probe(probe.previous, messages - 1, MPI_COMM_WORLD, &statuses[0]);
        post_receives(requests);
    }
    MPI_Waitall(2 * messages, requests, statuses);

    for (i = 0; i < messages; i++) {
        MPI_Get_count(&statuses[i], MPI_BYTE, &length);
        probe_check(length == (int)received[i].size, "length",
                    "%s message from rank %d has %d bytes, expected %d", ARRIVAL_NAMES[arrival],
                    probe.previous, length, (int)received[i].size);
        buffer_verify(received[i], pattern_for(probe.previous, i, arrival), "payload",
                      "%s message from rank %d", ARRIVAL_NAMES[arrival], probe.previous);
    }
}

/* Tries those sizes from `first` to `last` that are wanted and new. Returns whether to go on. */
static int step(size_t first, size_t last)
{
    static size_t first_untried;
    int i;

    if (first < first_untried)
        first = first_untried;
    if (first < probe.min_size)
        first = probe.min_size;
    if (last > probe.max_size)
        last = probe.max_size;
    if (first > last)
        return 1;
    first_untried = last + 1;

    probe_size_begins(last);
    messages = (int)(last - first + 1);
    for (i = 0; i < messages; i++) {
        sent[i] = buffer_new(first + i);
        received[i] = buffer_new(first + i);
    }
    pass_round_the_ring(EXPECTED);
    pass_round_the_ring(UNEXPECTED);
    for (i = 0; i < messages; i++) {
        buffer_free(sent[i]);
        buffer_free(received[i]);
    }
    return probe_size_finished(last);
}

static int cross(size_t threshold)
{
    size_t reach = threshold <= LARGEST_DENSE_THRESHOLD ? LONGEST_HEADER : 1;

    return step(threshold > reach ? threshold - reach : 0, threshold - 1) &&
           step(threshold, threshold) && step(threshold + 1, threshold + 1);
}

int main(int argc, char **argv)
{
    int going, i;

    probe_start("thresholds", argc, argv);
    if (probe.ranks < 2)
        return probe_skip("needs at least 2 ranks");

    /* The two bounds are always tried, so that a failing size can be rerun by itself. */
    going = step(probe.min_size, probe.min_size);
    for (i = 0; going && i < LENGTH_OF(THRESHOLDS); i++)
        going = cross(THRESHOLDS[i]);
    if (going)
        step(probe.max_size, probe.max_size);
    return probe_finish();
}
