/* Every rank stores a word at an odd address. x86 lets that pass, and SPARC does not. */
#include <mpi.h>
#include <stdio.h>

static void write_length(char *volatile header)
{
    *(int *)header = 258; /* the misaligned store */
}

int main(int argc, char **argv)
{
    static double packet[2];

    MPI_Init(&argc, &argv);
    MPI_Barrier(MPI_COMM_WORLD);
    write_length((char *)packet + 1);
    MPI_Barrier(MPI_COMM_WORLD);
    puts("stored");
    MPI_Finalize();
    return 0;
}
