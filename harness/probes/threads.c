/* Under MPI_THREAD_MULTIPLE, several threads of each rank at once exchange messages on a shared
 * communicator and reduce on communicators of their own. Build with -pthread. */
#include "probe.h"

#include <pthread.h>
#include <string.h>

enum { THREADS = 4, MAX_ROUNDS = 2000 };
static const double ENOUGH_SECONDS = 0.5;
static const int SIZES[] = {8, 3001, 70001}; /* inline, eager and rendezvous in most MPIs */

static struct worker {
    int number;
    MPI_Comm own_communicator;
    pthread_t thread;
} workers[THREADS];

static pthread_mutex_t checking = PTHREAD_MUTEX_INITIALIZER;
static int first_round, rounds;

static unsigned long pattern_for(int rank, const struct worker *worker, int round, int message)
{
    return pattern_of(rank, ((unsigned long)round * THREADS + worker->number) * LENGTH_OF(SIZES) +
                                message);
}

/* Only the tag keeps the threads' messages apart, and only their order the messages of one. */
static void exchange(const struct worker *worker, int round)
{
    struct buffer sent[LENGTH_OF(SIZES)], received[LENGTH_OF(SIZES)];
    MPI_Request requests[2 * LENGTH_OF(SIZES)];
    MPI_Status statuses[2 * LENGTH_OF(SIZES)];
    int i;

    for (i = 0; i < LENGTH_OF(SIZES); i++) {
        sent[i] = buffer_new(SIZES[i]);
        received[i] = buffer_new(SIZES[i]);
        buffer_fill(sent[i], pattern_for(probe.rank, worker, round, i));
        buffer_poison(received[i], pattern_for(probe.previous, worker, round, i));
        MPI_Irecv(received[i].bytes, SIZES[i], MPI_BYTE, probe.previous, worker->number,
                  MPI_COMM_WORLD, &requests[2 * i]);
        MPI_Isend(sent[i].bytes, SIZES[i], MPI_BYTE, probe.next, worker->number, MPI_COMM_WORLD,
                  &requests[2 * i + 1]);
    }
    MPI_Waitall(LENGTH_OF(requests), requests, statuses);

    pthread_mutex_lock(&checking);
    for (i = 0; i < LENGTH_OF(SIZES); i++) {
        buffer_verify(received[i], pattern_for(probe.previous, worker, round, i), "payload",
                      "thread %d, round %d, from rank %d", worker->number, round, probe.previous);
        buffer_free(sent[i]);
        buffer_free(received[i]);
    }
    pthread_mutex_unlock(&checking);
}

static void reduce(const struct worker *worker, int round)
{
    int base = round % 1000 * THREADS + worker->number, own = base + probe.rank, sum = -1;
    int expected = base * probe.ranks + probe.ranks * (probe.ranks - 1) / 2;

    MPI_Allreduce(&own, &sum, 1, MPI_INT, MPI_SUM, worker->own_communicator);
    pthread_mutex_lock(&checking);
    probe_check(sum == expected, "allreduce", "thread %d, round %d: the sum is %d, expected %d",
                worker->number, round, sum, expected);
    pthread_mutex_unlock(&checking);
}

static void *work(void *worker)
{
    int round;

    for (round = first_round; round < first_round + rounds; round++) {
        exchange(worker, round);
        reduce(worker, round);
    }
    return NULL;
}

static void run_workers(void)
{
    int i, error;

    for (i = 0; i < THREADS; i++) {
        error = pthread_create(&workers[i].thread, NULL, work, &workers[i]);
        if (error)
            probe_give_up("cannot start a thread: %s", strerror(error));
    }
    for (i = 0; i < THREADS; i++)
        pthread_join(workers[i].thread, NULL);
    first_round += rounds;
}

/* A round takes microseconds with a core for each thread and a second without, so the clock
 * decides how many there are. */
static void run_until_time_is_up(void)
{
    double began = MPI_Wtime();

    for (rounds = 1; first_round < MAX_ROUNDS; rounds *= 2) {
        run_workers();
        if (!probe_all_well() || probe_any_rank(MPI_Wtime() - began > ENOUGH_SECONDS))
            return;
    }
}

int main(int argc, char **argv)
{
    int provided, i;

    probe_read_options("threads", argc, argv, NULL);
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    probe_announce();
    if (probe_any_rank(provided != MPI_THREAD_MULTIPLE))
        return probe_skip("this MPI does not provide MPI_THREAD_MULTIPLE");

    for (i = 0; i < THREADS; i++) {
        workers[i].number = i;
        MPI_Comm_dup(MPI_COMM_WORLD, &workers[i].own_communicator);
    }
    rounds = probe.iterations;
    if (rounds)
        run_workers();
    else
        run_until_time_is_up();
    for (i = 0; i < THREADS; i++)
        MPI_Comm_free(&workers[i].own_communicator);
    return probe_finish();
}
