/* Stands for a new build of an MPI: a library with the MPI's own name and a checksum of its own, which
 * passes every call on to the real one. Each of the macros below injects a regression. */
#define _GNU_SOURCE
#include <errno.h>
#include <mpi.h>
#include <string.h>

static void before_sending(int count)
{
#ifdef INJECT_CRASH
    if (count >= 65536)
        *(volatile int *)0 = count;
#endif
    (void)count;
}

int MPI_Send(const void *data, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm)
{
    before_sending(count);
    return PMPI_Send(data, count, type, peer, tag, comm);
}

#ifdef INJECT_CRASH
int MPI_Isend(const void *data, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm,
              MPI_Request *request)
{
    before_sending(count);
    return PMPI_Isend(data, count, type, peer, tag, comm, request);
}
#endif

#ifdef INJECT_SLOW_CLOCK
/* Whatever the two benchmarks time seems to take longer by more than any load could add, and no test has to wait. */
static const double SECONDS_ADDED = 5;
#else
static const double SECONDS_ADDED = 0;
#endif

double MPI_Wtime(void)
{
    static double added;
    const char *name = program_invocation_short_name;

    if (strcmp(name, "latency") == 0 || strcmp(name, "bandwidth") == 0)
        added += SECONDS_ADDED;
    return PMPI_Wtime() + added;
}

#ifdef INJECT_NO_THREADS
int MPI_Init_thread(int *argc, char ***argv, int required, int *provided)
{
    (void)required;
    return PMPI_Init_thread(argc, argv, MPI_THREAD_SERIALIZED, provided);
}
#endif
