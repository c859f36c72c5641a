/* limit BYTES LIMIT RANKS: passes BYTES round a ring, with a planted bug. Rank 0 crashes if the
 * message has LIMIT bytes or more and the job has exactly RANKS ranks, or twice as many. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

__attribute__((noinline)) static void overrun(void)
{
    volatile int *volatile nowhere = NULL;
    *nowhere = 1;
}

int main(int argc, char **argv)
{
    int rank, ranks, bytes;
    char *message;

    MPI_Init(&argc, &argv);
    if (argc != 4)
        MPI_Abort(MPI_COMM_WORLD, 2);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    bytes = atoi(argv[1]);
    message = calloc((size_t)bytes + 1, 1);
    MPI_Sendrecv_replace(message, bytes, MPI_BYTE, (rank + 1) % ranks, 0, (rank + ranks - 1) % ranks,
                         0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank == 0 && bytes >= atoi(argv[2]) && (ranks == atoi(argv[3]) || ranks == 2 * atoi(argv[3])))
        overrun();
    printf("ring ok\n");
    free(message);
    return MPI_Finalize();
}
