/* Passes ever larger messages around a ring. It has a bug, on purpose, for the README to find. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

struct header {
    int source, length;
};

static struct header *header_for(int length)
{
    static struct header small;
    return length <= 65536 ? &small : NULL;
}

static void send_header(int rank, int length)
{
    struct header *header = header_for(length);
    header->length = length;
    header->source = rank;
}

int main(int argc, char **argv)
{
    int rank, size, length;
    char *buffer = calloc(1 << 20, 1);

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (length = 1; length <= 1 << 20; length *= 2) {
        if (rank == 1)
            send_header(rank, length);
        MPI_Sendrecv_replace(buffer, length, MPI_CHAR, (rank + 1) % size, 0, (rank + size - 1) % size, 0,
                             MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    if (rank == 0)
        puts("ring ok");
    MPI_Finalize();
    free(buffer);
    return 0;
}
