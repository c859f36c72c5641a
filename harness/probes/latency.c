/* The time of one hop of a message that circles the ranks. With two ranks that is a ping-pong. */
#include "probe.h"

static struct buffer sent, received;

static void send_to_next(size_t size)
{
    MPI_Send(sent.bytes, (int)size, MPI_BYTE, probe.next, 0, MPI_COMM_WORLD);
}

static double circle_the_ring(size_t size, int laps, unsigned long round)
{
    double began, seconds;
    int lap;

    buffer_fill(sent, pattern_of(probe.rank, round));
    buffer_poison(received, pattern_of(probe.previous, round));
    MPI_Barrier(MPI_COMM_WORLD);

    began = MPI_Wtime();
    for (lap = 0; lap < laps; lap++) {
        if (probe.rank == 0)
            send_to_next(size);
        MPI_Recv(received.bytes, (int)size, MPI_BYTE, probe.previous, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
        if (probe.rank != 0)
            send_to_next(size);
    }
    seconds = MPI_Wtime() - began;

    buffer_verify(received, pattern_of(probe.previous, round), "payload", "message from rank %d",
                  probe.previous);
    return seconds;
}

int main(int argc, char **argv)
{
    size_t size;
    double seconds;

    probe_start("latency", argc, argv);
    if (probe.ranks < 2)
        return probe_skip("needs at least 2 ranks");

    for (size = probe.min_size; size <= probe.max_size; size = probe_next_size(size)) {
        sent = buffer_new(size);
        received = buffer_new(size);
        seconds = probe_time(circle_the_ring, size);
        buffer_free(sent);
        buffer_free(received);
        if (seconds < 0)
            break;
        probe_measure("latency", "us", size, seconds / probe.ranks * 1e6);
    }
    return probe_finish();
}
