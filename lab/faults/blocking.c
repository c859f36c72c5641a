/* Calls whose data is complete when they return: point-to-point, collectives and packing. */
#include "faults.h"

#include <stddef.h>

/* The byte to corrupt once the call returns, or NULL. A rank that only sends passes NULL. */
static char *reach_receive(void *buffer, int count, MPI_Datatype type)
{
    if (!reach_transfer(count, type) || !buffer || buffer == MPI_IN_PLACE)
        return NULL;
    return (char *)buffer + victim_offset(count, type);
}

static int deliver(char *victim, int result)
{
    if (victim)
        injected_corruption(victim);
    return result;
}

static int is_root(int root, MPI_Comm comm)
{
    int rank;
    PMPI_Comm_rank(comm, &rank);
    return rank == root;
}

/* Point-to-point ----------------------------------------------------------------------------- */

int MPI_Send(CONST void *buffer, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm)
{
    reach_transfer(count, type);
    return PMPI_Send(buffer, count, type, to, tag, comm);
}

int MPI_Ssend(CONST void *buffer, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm)
{
    reach_transfer(count, type);
    return PMPI_Ssend(buffer, count, type, to, tag, comm);
}

int MPI_Recv(void *buffer, int count, MPI_Datatype type, int from, int tag, MPI_Comm comm,
             MPI_Status *status)
{
    char *victim = reach_receive(from == MPI_PROC_NULL ? NULL : buffer, count, type);
    return deliver(victim, PMPI_Recv(buffer, count, type, from, tag, comm, status));
}

int MPI_Sendrecv(CONST void *sent, int send_count, MPI_Datatype send_type, int to, int send_tag,
                 void *received, int count, MPI_Datatype type, int from, int tag, MPI_Comm comm,
                 MPI_Status *status)
{
    char *victim = reach_receive(from == MPI_PROC_NULL ? NULL : received, count, type);

    reach_transfer(send_count, send_type);
    return deliver(victim, PMPI_Sendrecv(sent, send_count, send_type, to, send_tag, received, count,
                                         type, from, tag, comm, status));
}

/* Collectives. Their size is that of one rank's share, as in the benchmarks' tables. --------- */

int MPI_Bcast(void *buffer, int count, MPI_Datatype type, int root, MPI_Comm comm)
{
    char *victim = reach_receive(is_root(root, comm) ? NULL : buffer, count, type);
    return deliver(victim, PMPI_Bcast(buffer, count, type, root, comm));
}

int MPI_Reduce(CONST void *sent, void *received, int count, MPI_Datatype type, MPI_Op op, int root,
               MPI_Comm comm)
{
    char *victim = reach_receive(is_root(root, comm) ? received : NULL, count, type);
    return deliver(victim, PMPI_Reduce(sent, received, count, type, op, root, comm));
}

#define WRAP_REDUCTION(name)                                                                  \
    int name(CONST void *sent, void *received, int count, MPI_Datatype type, MPI_Op op,       \
             MPI_Comm comm)                                                                   \
    {                                                                                         \
        char *victim = reach_receive(received, count, type);                                  \
        return deliver(victim, P##name(sent, received, count, type, op, comm));               \
    }

WRAP_REDUCTION(MPI_Allreduce)
WRAP_REDUCTION(MPI_Scan)

#define WRAP_EXCHANGE(name)                                                                   \
    int name(CONST void *sent, int send_count, MPI_Datatype send_type, void *received,        \
             int count, MPI_Datatype type, MPI_Comm comm)                                     \
    {                                                                                         \
        char *victim = reach_receive(received, count, type);                                  \
        return deliver(victim,                                                                \
                       P##name(sent, send_count, send_type, received, count, type, comm));    \
    }

WRAP_EXCHANGE(MPI_Allgather)
WRAP_EXCHANGE(MPI_Alltoall)

int MPI_Gather(CONST void *sent, int send_count, MPI_Datatype send_type, void *received, int count,
               MPI_Datatype type, int root, MPI_Comm comm)
{
    char *victim = is_root(root, comm) ? reach_receive(received, count, type)
                                       : reach_receive(NULL, send_count, send_type);
    return deliver(victim,
                   PMPI_Gather(sent, send_count, send_type, received, count, type, root, comm));
}

int MPI_Scatter(CONST void *sent, int send_count, MPI_Datatype send_type, void *received, int count,
                MPI_Datatype type, int root, MPI_Comm comm)
{
    char *victim = received == MPI_IN_PLACE ? reach_receive(NULL, send_count, send_type)
                                            : reach_receive(received, count, type);
    return deliver(victim,
                   PMPI_Scatter(sent, send_count, send_type, received, count, type, root, comm));
}

int MPI_Reduce_scatter(CONST void *sent, void *received, CONST int counts[], MPI_Datatype type,
                       MPI_Op op, MPI_Comm comm)
{
    char *victim;
    int rank;

    PMPI_Comm_rank(comm, &rank);
    victim = reach_receive(received, counts[rank], type);
    return deliver(victim, PMPI_Reduce_scatter(sent, received, counts, type, op, comm));
}

/* Packing ------------------------------------------------------------------------------------ */

int MPI_Pack_external(CONST char *representation, CONST void *values, int count, MPI_Datatype type,
                      void *packed, MPI_Aint capacity, MPI_Aint *position)
{
    char *victim = reach_transfer(count, type) ? (char *)packed + *position : NULL;
    return deliver(victim, PMPI_Pack_external(representation, values, count, type, packed, capacity,
                                              position));
}

int MPI_Unpack_external(CONST char *representation, CONST void *packed, MPI_Aint size,
                        MPI_Aint *position, void *values, int count, MPI_Datatype type)
{
    char *victim = reach_receive(values, count, type);
    return deliver(victim, PMPI_Unpack_external(representation, packed, size, position, values,
                                                count, type));
}
