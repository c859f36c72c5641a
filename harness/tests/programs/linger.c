/* Rank 1 receives 4 MiB, and keeps its MPI busy for a second while rank 0 finalises and hangs up. */
#include <mpi.h>

static char message[4 << 20];

int main(int argc, char **argv)
{
    int rank, arrived;
    double start;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Bcast(message, sizeof message, MPI_CHAR, 0, MPI_COMM_WORLD);
    for (start = MPI_Wtime(); rank == 1 && MPI_Wtime() < start + 1;)
        MPI_Iprobe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &arrived, MPI_STATUS_IGNORE);
    return MPI_Finalize();
}
