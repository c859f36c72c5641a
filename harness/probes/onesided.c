/* Puts and gets under each kind of synchronisation, then atomics with all ranks contending. */
#include "probe.h"

#include <string.h>

/* A window holds the data between two margins, which no transfer may touch. */
enum { MARGIN = 61, UPDATES = 4 };

static MPI_Win window;
static unsigned char *window_memory;

/* Under a lock of its own, a rank may touch its window in either of MPI's memory models. */
static void copy_locally(void *destination, const void *source, size_t size)
{
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, probe.rank, 0, window);
    memcpy(destination, source, size);
    MPI_Win_unlock(probe.rank, window);
}

static void reset_windows(const void *contents, size_t size)
{
    copy_locally(window_memory, contents, size);
    MPI_Barrier(MPI_COMM_WORLD);
}

static struct buffer snapshot_of_window(size_t size)
{
    struct buffer snapshot = buffer_new(size);

    MPI_Barrier(MPI_COMM_WORLD);
    copy_locally(snapshot.bytes, window_memory, size);
    return snapshot;
}

/* Puts and gets ------------------------------------------------------------------------------ */

enum synchronisation { FENCE, POST_START, LOCK, SYNCHRONISATIONS };
static const char *const SYNCHRONISATION_NAMES[] = {"fence", "post and start", "lock"};

static MPI_Group only_next, only_previous;

static MPI_Group group_of(int rank)
{
    MPI_Group world, group;

    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_incl(world, 1, &rank, &group);
    MPI_Group_free(&world);
    return group;
}

static void open_epoch(enum synchronisation by)
{
    if (by == FENCE) {
        MPI_Win_fence(MPI_MODE_NOPRECEDE, window);
    } else if (by == LOCK) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, probe.next, 0, window);
    } else {
        MPI_Win_post(only_previous, 0, window);
        MPI_Win_start(only_next, 0, window);
    }
}

static void close_epoch(enum synchronisation by)
{
    if (by == FENCE) {
        MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
    } else if (by == LOCK) {
        MPI_Win_unlock(probe.next, window);
    } else {
        MPI_Win_complete(window);
        MPI_Win_wait(window);
    }
}

static struct buffer part_of(struct buffer whole, size_t offset, size_t size)
{
    whole.bytes += offset;
    whole.size = size;
    return whole;
}

/* Margin, what the previous rank gets, what it puts, margin. */
static size_t window_size_for(size_t size)
{
    return MARGIN + size + size + MARGIN;
}

static void check_put_and_get(size_t size, enum synchronisation by)
{
    static unsigned long round;
    unsigned long get_round = round++, put_round = round++;
    struct buffer image = buffer_new(window_size_for(size)), snapshot;
    struct buffer put = buffer_new(size), got = buffer_new(size);

    memset(image.bytes, 0x5a, image.size);
    buffer_fill(part_of(image, MARGIN, size), pattern_of(probe.rank, get_round));
    buffer_poison(part_of(image, MARGIN + size, size), pattern_of(probe.previous, put_round));
    buffer_fill(put, pattern_of(probe.rank, put_round));
    buffer_poison(got, pattern_of(probe.next, get_round));
    reset_windows(image.bytes, image.size);

    open_epoch(by);
    MPI_Get(got.bytes, (int)size, MPI_BYTE, probe.next, MARGIN, (int)size, MPI_BYTE, window);
    MPI_Put(put.bytes, (int)size, MPI_BYTE, probe.next, MARGIN + size, (int)size, MPI_BYTE, window);
    close_epoch(by);

    buffer_verify(got, pattern_of(probe.next, get_round), "get", "from rank %d under %s",
                  probe.next, SYNCHRONISATION_NAMES[by]);
    snapshot = snapshot_of_window(image.size);
    buffer_fill(part_of(image, MARGIN + size, size), pattern_of(probe.previous, put_round));
    buffer_compare(snapshot, image.bytes, "put",
                   "window after rank %d put %lu bytes at offset %lu under %s", probe.previous,
                   (unsigned long)size, (unsigned long)(MARGIN + size), SYNCHRONISATION_NAMES[by]);
    buffer_free(image);
    buffer_free(snapshot);
    buffer_free(put);
    buffer_free(got);
}

static int sweep_puts_and_gets(void)
{
    size_t size;
    int by;

    for (size = probe.min_size;; size = 16 * size + 1) {
        probe_size_begins(size);
        for (by = 0; by < SYNCHRONISATIONS; by++)
            check_put_and_get(size, (enum synchronisation)by);
        if (!probe_size_finished(size))
            return 0;
        if (size >= (probe.max_size + 15) / 16)
            return 1;
    }
}

/* Atomics, all aimed at rank 0 --------------------------------------------------------------- */

struct counters {
    long long wide;
    double real;
    int narrow, unused;
};

/* Counting up from here carries into the high word, which a 32-bit processor updates apart. */
static const long long JUST_BELOW_A_CARRY = 0xfffffffeLL;

static struct counters counters_after(int updates)
{
    struct counters counters;

    memset(&counters, 0, sizeof(counters));
    counters.wide = JUST_BELOW_A_CARRY + updates;
    counters.real = updates;
    counters.narrow = updates;
    return counters;
}

static void begin_contending(void)
{
    struct counters initial = counters_after(0);

    reset_windows(&initial, sizeof(initial));
    MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
}

static void end_contending(const char *check, struct counters expected)
{
    struct buffer snapshot;

    MPI_Win_unlock(0, window);
    snapshot = snapshot_of_window(sizeof(expected));
    if (probe.rank == 0)
        buffer_compare(snapshot, &expected, check, "a long long, a double and an int");
    buffer_free(snapshot);
}

static void add_to(size_t offset, void *one, MPI_Datatype type)
{
    MPI_Accumulate(one, 1, type, 0, offset, 1, type, MPI_SUM, window);
}

static void check_accumulate(void)
{
    static struct counters one = {1, 1, 1, 0};
    int i;

    begin_contending();
    for (i = 0; i < UPDATES; i++) {
        add_to(offsetof(struct counters, wide), &one.wide, MPI_LONG_LONG_INT);
        add_to(offsetof(struct counters, real), &one.real, MPI_DOUBLE);
        add_to(offsetof(struct counters, narrow), &one.narrow, MPI_INT);
    }
    end_contending("accumulate", counters_after(UPDATES * probe.ranks));
}

#if MPI_VERSION >= 3
/* The values that all ranks fetched must be the first `total` tickets, each once. */
static void check_tickets(const char *check, long long *own, int count)
{
    int total = count * probe.ranks, ticket, holders, i;
    struct buffer all = buffer_new(total * sizeof(*own));
    long long *fetched = (void *)all.bytes;

    MPI_Gather(own, count, MPI_LONG_LONG_INT, fetched, count, MPI_LONG_LONG_INT, 0, MPI_COMM_WORLD);
    for (ticket = 0; probe.rank == 0 && ticket < total; ticket++) {
        for (holders = i = 0; i < total; i++)
            holders += fetched[i] == JUST_BELOW_A_CARRY + ticket;
        probe_check(holders == 1, check, "the value %lld was fetched %d times, expected once",
                    JUST_BELOW_A_CARRY + ticket, holders);
    }
    buffer_free(all);
}

static void check_fetch_and_op(void)
{
    struct counters expected = counters_after(0);
    long long one = 1, tickets[UPDATES] = {0};
    int i;

    begin_contending();
    for (i = 0; i < UPDATES; i++)
        MPI_Fetch_and_op(&one, &tickets[i], MPI_LONG_LONG_INT, 0, offsetof(struct counters, wide),
                         MPI_SUM, window);
    expected.wide += UPDATES * probe.ranks;
    end_contending("fetch-and-op", expected);
    check_tickets("fetch-and-op", tickets, UPDATES);
}

/* Each rank increments once. Every failed try is another rank's success, which bounds the loop. */
static void check_compare_and_swap(void)
{
    struct counters expected = counters_after(0);
    long long guess = 0, found = JUST_BELOW_A_CARRY, desired;
    int tries;

    begin_contending();
    for (tries = 0; tries < probe.ranks && found != guess; tries++) {
        guess = found;
        desired = guess + 1;
        MPI_Compare_and_swap(&desired, &guess, &found, MPI_LONG_LONG_INT, 0,
                             offsetof(struct counters, wide), window);
        MPI_Win_flush(0, window);
    }
    expected.wide += probe.ranks;
    end_contending("compare-and-swap", expected);
    check_tickets("compare-and-swap", &found, 1);
}
#endif

static void check_atomics(void)
{
    check_accumulate();
#if MPI_VERSION >= 3
    check_fetch_and_op();
    check_compare_and_swap();
#else
    probe_untested("fetch-and-op and compare-and-swap: they need MPI 3");
#endif
}

int main(int argc, char **argv)
{
    MPI_Aint size;

    probe_start("onesided", argc, argv);
    if (probe.ranks < 2)
        return probe_skip("needs at least 2 ranks");
    if (probe.max_size > ((size_t)-1 >> 2) - MARGIN)
        return probe_skip("a window of twice --max does not fit this word size");

    /* An MPI may refuse locks on memory that did not come from MPI_Alloc_mem. */
    size = window_size_for(probe.max_size);
    MPI_Alloc_mem(size, MPI_INFO_NULL, &window_memory);
    MPI_Win_create(window_memory, size, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    only_next = group_of(probe.next);
    only_previous = group_of(probe.previous);

    if (sweep_puts_and_gets())
        check_atomics();

    MPI_Group_free(&only_next);
    MPI_Group_free(&only_previous);
    MPI_Win_free(&window);
    MPI_Free_mem(window_memory);
    return probe_finish();
}
