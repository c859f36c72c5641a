/* Start-up and shut-down: the job is whole, every pair of ranks can talk, and MPI_Finalize does
 * what the standard promises. */
#include "probe.h"

#include <string.h>

enum { GREETING_SIZE = 24, GUARANTEED_TAG_BOUND = 32767 };

static int finalize_callbacks;

static void check_environment(void)
{
    char name[MPI_MAX_PROCESSOR_NAME + 1];
    int *tag_bound, found, length = -1;

    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, &tag_bound, &found);
    probe_check(found && *tag_bound >= GUARANTEED_TAG_BOUND, "tag-bound",
                "MPI_TAG_UB is %d, expected at least %d", found ? *tag_bound : -1,
                GUARANTEED_TAG_BOUND);

    memset(name, '?', MPI_MAX_PROCESSOR_NAME);
    name[MPI_MAX_PROCESSOR_NAME] = '\0';
    MPI_Get_processor_name(name, &length);
    probe_check(length > 0 && length == (int)strlen(name), "processor-name",
                "the name has %d characters but is said to have %d", (int)strlen(name), length);
}

/* Most MPIs connect lazily, so only this shows that start-up has wired every pair. */
static void greet_every_rank(void)
{
    struct buffer sent = buffer_new(GREETING_SIZE), received = buffer_new(GREETING_SIZE);
    int distance, from;

    for (distance = 0; distance < probe.ranks; distance++) {
        from = (probe.rank + probe.ranks - distance) % probe.ranks;
        buffer_fill(sent, pattern_of(probe.rank, distance));
        buffer_poison(received, pattern_of(from, distance));
        MPI_Sendrecv(sent.bytes, GREETING_SIZE, MPI_BYTE, (probe.rank + distance) % probe.ranks, 0,
                     received.bytes, GREETING_SIZE, MPI_BYTE, from, 0, MPI_COMM_WORLD,
                     MPI_STATUS_IGNORE);
        buffer_verify(received, pattern_of(from, distance), "greeting", "message from rank %d",
                      from);
    }
    buffer_free(sent);
    buffer_free(received);
}

/* Odd and even ranks, each in reverse order. */
static void check_split(void)
{
    int parity = probe.rank % 2, expected_ranks = (probe.ranks + 1 - parity) / 2;
    int expected_rank = expected_ranks - 1 - probe.rank / 2, rank, ranks;
    MPI_Comm half;

    MPI_Comm_split(MPI_COMM_WORLD, parity, -probe.rank, &half);
    MPI_Comm_rank(half, &rank);
    MPI_Comm_size(half, &ranks);
    probe_check(rank == expected_rank && ranks == expected_ranks, "split",
                "became rank %d of %d, expected %d of %d", rank, ranks, expected_rank,
                expected_ranks);
    MPI_Comm_free(&half);
}

static int count_finalize_callback(MPI_Comm comm, int key, void *value, void *state)
{
    (void)comm, (void)key, (void)value, (void)state;
    finalize_callbacks++;
    return MPI_SUCCESS;
}

/* Libraries clean up this way: MPI_Finalize must delete the attributes of MPI_COMM_SELF. */
static void ask_for_finalize_callback(void)
{
    int key;

    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, count_finalize_callback, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
}

static void check_flag(const char *check, int before, int after)
{
    probe_check(!before && after, check, "the flag went from %d to %d, expected 0 to 1", before,
                after);
}

int main(int argc, char **argv)
{
    int before, after;

    MPI_Initialized(&before);
    probe_start("startup", argc, argv);
    MPI_Initialized(&after);
    check_flag("initialized", before, after);

    check_environment();
    greet_every_rank();
    check_split();
    ask_for_finalize_callback();

    MPI_Finalized(&before);
    probe_finish();
    MPI_Finalized(&after);
    check_flag("finalized", before, after);
    probe_check(finalize_callbacks == 1, "finalize-callback",
                "the delete callback on MPI_COMM_SELF ran %d times, expected once",
                finalize_callbacks);
    return probe.found_wrong;
}
