/*
 * An injected slowdown. Preloaded into a ping-pong, it makes every round trip SLOW_PERCENT longer.
 *
 * Each MPI_Recv of rank 0 spins for that share of the time since the last one returned. The other
 * rank is waiting for the next message meanwhile, so all of it counts. The clock is read even at 0%,
 * so that a base which preloads this too differs in nothing else.
 */
#include <mpi.h>
#include <stdlib.h>
#include <time.h>

static double now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

int MPI_Recv(void *buffer, int count, MPI_Datatype type, int from, int tag, MPI_Comm comm,
             MPI_Status *status)
{
    static int rank = -1;
    /* A spin lasts whole readings of the clock. What it overshoots by comes off the next. */
    static double share, returned, owed;
    int error = PMPI_Recv(buffer, count, type, from, tag, comm, status);
    double received;

    if (rank < 0) {
        const char *percent = getenv("SLOW_PERCENT");

        share = percent ? atof(percent) / 100 : 0;
        returned = now();
        PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    }
    if (rank != 0)
        return error;

    received = now();
    owed += share * (received - returned);
    for (returned = received; returned < received + owed;)
        returned = now();
    owed -= returned - received;
    /* That was no overshoot: the rank lost its processor. */
    if (owed < -1e-6)
        owed = 0;
    return error;
}
