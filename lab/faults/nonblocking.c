/* Calls whose data is complete only after a later call: requests and one-sided operations. */
#include "faults.h"

#include <stdlib.h>
#include <string.h>

/* What is left to do when a request, or the operations on a window, complete. */
struct debt {
    struct debt *next;
    MPI_Request request;
    MPI_Win window;
    int index;    /* of the request, in the array that is being waited for */
    char *victim; /* a byte to corrupt, or NULL */
    char intact;  /* what that byte held on arrival */
    char *copy;   /* memory to free, or NULL */
};

static struct debt *debts;
static volatile int debts_lock; /* a spin lock, so that the library needs no -pthread */

static void lock_debts(void)
{
    while (__sync_lock_test_and_set(&debts_lock, 1))
        continue;
}

static void owe(MPI_Request request, MPI_Win window, char *victim, char *copy)
{
    struct debt *debt = malloc(sizeof(*debt));

    debt->request = request;
    debt->window = window;
    debt->victim = victim;
    debt->copy = copy;
    lock_debts();
    debt->next = debts;
    debts = debt;
    __sync_lock_release(&debts_lock);
}

static int is_due(struct debt *debt, int count, const MPI_Request *requests, MPI_Win window)
{
    if (debt->window != MPI_WIN_NULL)
        return debt->window == window;
    for (debt->index = 0; debt->index < count; debt->index++)
        if (requests[debt->index] == debt->request)
            return 1;
    return 0;
}

/* Debts are claimed before the completing call: after it, another thread may reuse the handle. */
static struct debt *claim(int count, const MPI_Request *requests, MPI_Win window)
{
    struct debt *claimed = NULL, **link = &debts, *debt;

    lock_debts();
    while ((debt = *link)) {
        if (!is_due(debt, count, requests, window)) {
            link = &debt->next;
            continue;
        }
        *link = debt->next;
        debt->next = claimed;
        claimed = debt;
    }
    __sync_lock_release(&debts_lock);
    return claimed;
}

static int settle(struct debt *claimed, const MPI_Request *requests, int result)
{
    struct debt *debt;

    /* osu_bw receives a whole window into one buffer, where pairs of flips would cancel. */
    for (debt = claimed; debt; debt = debt->next)
        if (debt->victim)
            debt->intact = *debt->victim;
    while ((debt = claimed)) {
        claimed = debt->next;
        if (requests && requests[debt->index] != MPI_REQUEST_NULL)
            owe(debt->request, MPI_WIN_NULL, debt->victim, NULL); /* still in flight */
        else if (debt->victim && *debt->victim == debt->intact)
            injected_corruption(debt->victim);
        free(debt->copy);
        free(debt);
    }
    return result;
}

/* Requests ----------------------------------------------------------------------------------- */

int MPI_Isend(CONST void *buffer, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm,
              MPI_Request *request)
{
    reach_transfer(count, type);
    return PMPI_Isend(buffer, count, type, to, tag, comm, request);
}

int MPI_Irecv(void *buffer, int count, MPI_Datatype type, int from, int tag, MPI_Comm comm,
              MPI_Request *request)
{
    int corrupt = reach_transfer(count, type) && from != MPI_PROC_NULL;
    int result = PMPI_Irecv(buffer, count, type, from, tag, comm, request);

    if (corrupt)
        owe(*request, MPI_WIN_NULL, (char *)buffer + victim_offset(count, type), NULL);
    return result;
}

#define WRAP_COMPLETION(name, count, parameters, arguments)             \
    int name parameters                                                 \
    {                                                                   \
        struct debt *claimed = claim(count, requests, MPI_WIN_NULL);    \
        return settle(claimed, requests, P##name arguments);            \
    }

WRAP_COMPLETION(MPI_Wait, 1, (MPI_Request *requests, MPI_Status *status), (requests, status))
WRAP_COMPLETION(MPI_Test, 1, (MPI_Request *requests, int *flag, MPI_Status *status),
                (requests, flag, status))
WRAP_COMPLETION(MPI_Waitall, count, (int count, MPI_Request requests[], MPI_Status statuses[]),
                (count, requests, statuses))
WRAP_COMPLETION(MPI_Testall, count,
                (int count, MPI_Request requests[], int *flag, MPI_Status statuses[]),
                (count, requests, flag, statuses))
WRAP_COMPLETION(MPI_Waitany, count,
                (int count, MPI_Request requests[], int *index, MPI_Status *status),
                (count, requests, index, status))

/* One-sided ---------------------------------------------------------------------------------- */

/* The target makes no call that could be wrapped, so the origin sends it a corrupt copy. */
static CONST void *reach_remote_write(CONST void *origin, int count, MPI_Datatype type,
                                      MPI_Win window)
{
    MPI_Aint first_byte, true_extent, lower_bound, extent, span;
    char *copy;

    if (!reach_transfer(count, type))
        return origin;
    PMPI_Type_get_extent(type, &lower_bound, &extent);
    PMPI_Type_get_true_extent(type, &first_byte, &true_extent);
    span = (count - 1) * extent + true_extent;
    copy = memcpy(malloc(span), (const char *)origin + first_byte, span);
    injected_corruption(copy - first_byte + victim_offset(count, type));
    owe(MPI_REQUEST_NULL, window, NULL, copy);
    return copy - first_byte;
}

int MPI_Put(CONST void *origin, int count, MPI_Datatype type, int target, MPI_Aint displacement,
            int target_count, MPI_Datatype target_type, MPI_Win window)
{
    return PMPI_Put(reach_remote_write(origin, count, type, window), count, type, target,
                    displacement, target_count, target_type, window);
}

int MPI_Accumulate(CONST void *origin, int count, MPI_Datatype type, int target,
                   MPI_Aint displacement, int target_count, MPI_Datatype target_type, MPI_Op op,
                   MPI_Win window)
{
    return PMPI_Accumulate(reach_remote_write(origin, count, type, window), count, type, target,
                           displacement, target_count, target_type, op, window);
}

static void reach_remote_read(void *result, int count, MPI_Datatype type, MPI_Win window)
{
    if (reach_transfer(count, type))
        owe(MPI_REQUEST_NULL, window, (char *)result + victim_offset(count, type), NULL);
}

int MPI_Get(void *origin, int count, MPI_Datatype type, int target, MPI_Aint displacement,
            int target_count, MPI_Datatype target_type, MPI_Win window)
{
    reach_remote_read(origin, count, type, window);
    return PMPI_Get(origin, count, type, target, displacement, target_count, target_type, window);
}

#define WRAP_SYNCHRONISATION(name, parameters, arguments)    \
    int name parameters                                      \
    {                                                        \
        struct debt *claimed = claim(0, NULL, window);       \
        return settle(claimed, NULL, P##name arguments);     \
    }

WRAP_SYNCHRONISATION(MPI_Win_fence, (int assertions, MPI_Win window), (assertions, window))
WRAP_SYNCHRONISATION(MPI_Win_complete, (MPI_Win window), (window))
WRAP_SYNCHRONISATION(MPI_Win_unlock, (int target, MPI_Win window), (target, window))

#if MPI_VERSION >= 3
WRAP_SYNCHRONISATION(MPI_Win_flush, (int target, MPI_Win window), (target, window))
WRAP_SYNCHRONISATION(MPI_Win_unlock_all, (MPI_Win window), (window))

int MPI_Fetch_and_op(const void *operand, void *result, MPI_Datatype type, int target,
                     MPI_Aint displacement, MPI_Op op, MPI_Win window)
{
    reach_remote_read(result, 1, type, window);
    return PMPI_Fetch_and_op(operand, result, type, target, displacement, op, window);
}

int MPI_Compare_and_swap(const void *desired, const void *expected, void *result, MPI_Datatype type,
                         int target, MPI_Aint displacement, MPI_Win window)
{
    reach_remote_read(result, 1, type, window);
    return PMPI_Compare_and_swap(desired, expected, result, type, target, displacement, window);
}
#endif
