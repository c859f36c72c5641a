/* Hangs in four ways at once. ../hangs has five ranks of it, built with -g -O2; unused modules are cut. */
#include <mpi.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

static __attribute__((noinline)) void spin(void)
{
    struct timespec now;
    for (;;)
        clock_gettime(CLOCK_MONOTONIC, &now);
}

int main(int argc, char **argv)
{
    int rank, token;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    printf("%d %d\n", rank, (int)getpid());
    fflush(stdout);
    if (rank == 0)
        MPI_Recv(&token, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank == 3)
        spin();
    if (rank != 4)
        MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    return 0;
}
