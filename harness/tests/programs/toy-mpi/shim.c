/* The toy's whole library. Tests inject a fault by defining FAULT in front of this text. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#ifndef FAULT
#define FAULT
#endif

/* Counts the calls of all processes in a file, and is true for every third. */
int is_a_third_call(const char *path)
{
    FILE *calls = fopen(path, "a");
    fputc('.', calls);
    long count = ftell(calls);
    fclose(calls);
    return count % 3 == 0;
}

int MPI_Barrier(MPI_Comm comm)
{
    FAULT;
    return PMPI_Barrier(comm);
}
