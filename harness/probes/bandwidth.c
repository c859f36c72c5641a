/* The rate at which rank 0 streams windows of messages to rank 1, while every further rank is
 * streamed to by the one before it. */
#include "probe.h"

enum { MAX_WINDOW = 64, MAX_BYTES_IN_FLIGHT = 8 << 20, DATA_TAG = 0, ACKNOWLEDGEMENT_TAG = 1 };

/* Each message in flight has buffers of its own: overlapping receives would be illegal, and
 * would hide all but one of the messages from the check. */
static struct buffer sent[MAX_WINDOW], received[MAX_WINDOW];
static int window, upstream, downstream;

static int window_for(size_t size)
{
    if (size <= MAX_BYTES_IN_FLIGHT / MAX_WINDOW)
        return MAX_WINDOW;
    return size < MAX_BYTES_IN_FLIGHT ? (int)(MAX_BYTES_IN_FLIGHT / size) : 1;
}

static void stream_one_window(size_t size)
{
    MPI_Request requests[2 * MAX_WINDOW];
    MPI_Status statuses[2 * MAX_WINDOW];
    int pending = 0, i;

    for (i = 0; i < window && upstream != MPI_PROC_NULL; i++)
        MPI_Irecv(received[i].bytes, (int)size, MPI_BYTE, upstream, DATA_TAG, MPI_COMM_WORLD,
                  &requests[pending++]);
    for (i = 0; i < window && downstream != MPI_PROC_NULL; i++)
        MPI_Isend(sent[i].bytes, (int)size, MPI_BYTE, downstream, DATA_TAG, MPI_COMM_WORLD,
                  &requests[pending++]);
    MPI_Waitall(pending, requests, statuses);
    /* A completed send may only have been buffered. */
    MPI_Sendrecv(sent[0].bytes, 0, MPI_BYTE, upstream, ACKNOWLEDGEMENT_TAG, received[0].bytes, 0,
                 MPI_BYTE, downstream, ACKNOWLEDGEMENT_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static double stream(size_t size, int windows, unsigned long round)
{
    unsigned long first_message = round * MAX_WINDOW;
    double began, seconds;
    int i;

    for (i = 0; i < window && downstream != MPI_PROC_NULL; i++)
        buffer_fill(sent[i], pattern_of(probe.rank, first_message + i));
    for (i = 0; i < window && upstream != MPI_PROC_NULL; i++)
        buffer_poison(received[i], pattern_of(upstream, first_message + i));
    MPI_Barrier(MPI_COMM_WORLD);

    began = MPI_Wtime();
    for (i = 0; i < windows; i++)
        stream_one_window(size);
    seconds = MPI_Wtime() - began;

    for (i = 0; i < window && downstream != MPI_PROC_NULL; i++)
        buffer_verify(sent[i], pattern_of(probe.rank, first_message + i), "send-buffer",
                      "after sending message %d of %d", i + 1, window);
    for (i = 0; i < window && upstream != MPI_PROC_NULL; i++)
        buffer_verify(received[i], pattern_of(upstream, first_message + i), "payload",
                      "message %d of %d from rank %d", i + 1, window, upstream);
    return seconds;
}

static int measure(size_t size)
{
    double seconds;
    int i;

    window = window_for(size);
    for (i = 0; i < window; i++) {
        sent[i] = buffer_new(size);
        received[i] = buffer_new(size);
    }
    seconds = probe_time(stream, size);
    for (i = 0; i < window; i++) {
        buffer_free(sent[i]);
        buffer_free(received[i]);
    }
    if (seconds < 0)
        return 0;
    probe_measure("bandwidth", "MB/s", size, (double)size * window / seconds / 1e6);
    return 1;
}

int main(int argc, char **argv)
{
    size_t size;

    probe_start("bandwidth", argc, argv);
    if (probe.ranks < 2)
        return probe_skip("needs at least 2 ranks");
    upstream = probe.rank == 0 ? MPI_PROC_NULL : probe.previous;
    downstream = probe.next == 0 ? MPI_PROC_NULL : probe.next;

    size = probe.min_size;
    while (size <= probe.max_size && measure(size))
        size = probe_next_size(size);
    return probe_finish();
}
