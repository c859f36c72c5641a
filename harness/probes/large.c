/* Counts and offsets near 2 GiB, where an int in the MPI overflows and Linux cuts a single read,
 * write or process_vm_readv short. Ranks 0 and 1 take part, and the others sleep. */
#include "probe.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define MIB (1ULL << 20)
#define GIB (1ULL << 30)
#define IS_64_BIT (sizeof(void *) >= 8)

static MPI_Comm pair; /* MPI_COMM_NULL on the ranks that sleep */

/* Memory ------------------------------------------------------------------------------------- */

/* The number after `label` at the start of a line of the file, or `otherwise`. */
static double number_in(const char *directory, const char *name, const char *label,
                        double otherwise)
{
    char path[2 * PATH_MAX], line[256];
    double value = otherwise;
    FILE *file;

    snprintf(path, sizeof(path), "%s/%s", directory, name);
    file = fopen(path, "r");
    if (!file)
        return otherwise;
    while (fgets(line, sizeof(line), file))
        if (strncmp(line, label, strlen(label)) == 0 && sscanf(line + strlen(label), "%lf", &value))
            break;
    fclose(file);
    return value;
}

static double smaller(double a, double b)
{
    return a < b ? a : b;
}

/* The limit of any ancestor binds too. File cache counts as used, but gives way. */
static double room_in_cgroup(const char *mount, const char *group, const char *limit,
                             const char *usage, const char *cache, double room)
{
    char directory[PATH_MAX + 64];

    snprintf(directory, sizeof(directory), "%s%s", mount, group);
    for (; strlen(directory) >= strlen(mount); *strrchr(directory, '/') = '\0')
        room = smaller(room, number_in(directory, limit, "", 1e30) -
                                 number_in(directory, usage, "", 0) +
                                 number_in(directory, "memory.stat", cache, 0));
    return room;
}

/* malloc cannot tell: it succeeds, and the kernel kills the process later. */
static double available_memory(void)
{
    double room = 1024 * number_in("/proc", "meminfo", "MemAvailable:",
                                   number_in("/proc", "meminfo", "MemFree:", 0));
    FILE *groups = fopen("/proc/self/cgroup", "r");
    char line[PATH_MAX], *version_1;

    if (!groups)
        return room;
    while (fgets(line, sizeof(line), groups)) {
        line[strcspn(line, "\n")] = '\0';
        version_1 = strstr(line, ":memory:");
        if (version_1)
            room = room_in_cgroup("/sys/fs/cgroup/memory", version_1 + strlen(":memory:"),
                                  "memory.limit_in_bytes", "memory.usage_in_bytes",
                                  "total_inactive_file ", room);
        else if (strncmp(line, "0::", 3) == 0)
            room = room_in_cgroup("/sys/fs/cgroup", line + 3, "memory.max", "memory.current",
                                  "inactive_file ", room);
    }
    fclose(groups);
    return room;
}

/* Offsets, which need address space and hardly any memory ------------------------------------ */

enum { BLOCK_SIZE = 40001, MARGIN = 64, MAX_BLOCKS = 3 };

static void copy_with_margins(unsigned char *sparse, MPI_Aint start, struct buffer block)
{
    memset(sparse + start - MARGIN, 0x5a, BLOCK_SIZE + 2 * MARGIN);
    memcpy(sparse + start, block.bytes, BLOCK_SIZE);
}

static void send_far_apart_blocks(unsigned char *sparse, MPI_Aint *starts, int blocks)
{
    struct buffer block = buffer_new(BLOCK_SIZE), found = buffer_new(BLOCK_SIZE + 2 * MARGIN);
    unsigned char expected[BLOCK_SIZE + 2 * MARGIN];
    int lengths[MAX_BLOCKS], i;
    MPI_Datatype type;

    for (i = 0; i < blocks; i++) {
        lengths[i] = BLOCK_SIZE;
        (probe.rank == 0 ? buffer_fill : buffer_poison)(block, pattern_of(0, i));
        copy_with_margins(sparse, starts[i], block);
    }
    MPI_Type_create_hindexed(blocks, lengths, starts, MPI_BYTE, &type);
    MPI_Type_commit(&type);
    if (probe.rank == 0)
        MPI_Send(sparse, 1, type, 1, 0, pair);
    else
        MPI_Recv(sparse, 1, type, 0, 0, pair, MPI_STATUS_IGNORE);
    MPI_Type_free(&type);

    for (i = 0; i < blocks; i++) {
        buffer_fill(block, pattern_of(0, i));
        copy_with_margins(expected, MARGIN, block);
        memcpy(found.bytes, sparse + starts[i] - MARGIN, found.size);
        buffer_compare(found, expected, "offset", "a block and its margins, from displacement %lu",
                       (unsigned long)(starts[i] - MARGIN));
    }
    buffer_free(block);
    buffer_free(found);
}

/* Blocks that straddle 2 GiB and 4 GiB, or end just short of 2 GiB. Returns 0 if untested. */
static int check_offsets(void)
{
    int blocks = IS_64_BIT ? 3 : 2, possible;
    MPI_Aint starts[MAX_BLOCKS];
    unsigned char *sparse = NULL;

    starts[0] = MARGIN;
    starts[1] = (MPI_Aint)(IS_64_BIT ? 2 * GIB - BLOCK_SIZE / 2 : 2 * GIB - MIB);
    starts[2] = (MPI_Aint)(IS_64_BIT ? 4 * GIB - BLOCK_SIZE / 2 : 0);
    if (pair != MPI_COMM_NULL)
        sparse = malloc((size_t)starts[blocks - 1] + BLOCK_SIZE + MARGIN);
    possible = !probe_any_rank(pair != MPI_COMM_NULL && !sparse);
    if (possible && sparse)
        send_far_apart_blocks(sparse, starts, blocks);
    free(sparse);
    return possible;
}

/* Counts ------------------------------------------------------------------------------------- */

enum { REHEARSAL_FRACTION = 32, PATIENCE_SECONDS = 25 };

/* Ranks that waited inside MPI would spin, and take the cores from the two that copy. */
static void sleep_until_the_pair_is_done(void)
{
    int arrived = 0, rank;
    MPI_Status status;

    for (rank = 2; probe.rank == 0 && rank < probe.ranks; rank++)
        MPI_Send(&arrived, 0, MPI_INT, rank, 0, MPI_COMM_WORLD);
    if (pair != MPI_COMM_NULL)
        return;
    while (MPI_Iprobe(0, 0, MPI_COMM_WORLD, &arrived, &status), !arrived)
        usleep(20000);
    MPI_Recv(&arrived, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, &status);
}

static void send_bytes(struct buffer buffer)
{
    MPI_Status status;
    int count;

    if (probe.rank == 0) {
        MPI_Send(buffer.bytes, (int)buffer.size, MPI_BYTE, 1, 0, pair);
        return;
    }
    MPI_Recv(buffer.bytes, (int)buffer.size, MPI_BYTE, 0, 0, pair, &status);
    MPI_Get_count(&status, MPI_BYTE, &count);
    probe_check(count == (int)buffer.size, "length", "the message has %d bytes, expected %d", count,
                (int)buffer.size);
}

static void broadcast_ints(struct buffer buffer)
{
    MPI_Bcast(buffer.bytes, (int)(buffer.size / sizeof(int)), MPI_INT, 0, pair);
}

/* Half a million page faults would take longer than the transfer. */
static void ask_for_huge_pages(struct buffer buffer)
{
#ifdef MADV_HUGEPAGE
    madvise(buffer.bytes + (2 * MIB - (size_t)buffer.bytes % (2 * MIB)), buffer.size - 4 * MIB,
            MADV_HUGEPAGE);
#else
    (void)buffer;
#endif
}

static void check_transfer(struct buffer buffer, void (*transfer)(struct buffer), const char *check)
{
    ask_for_huge_pages(buffer);
    (probe.rank == 0 ? buffer_fill : buffer_poison)(buffer, pattern_of(0, buffer.size));
    transfer(buffer);
    if (probe.rank == 1)
        buffer_verify(buffer, pattern_of(0, buffer.size), check, "from rank 0");
}

enum outcome { PASSED, FAILED, NO_ROOM, TOO_SLOW };

static enum outcome check_size(size_t size, void (*transfer)(struct buffer), const char *check)
{
    struct buffer buffer = {NULL, 0, NULL};
    int no_room;

    /* Both ranks may be on this host, and neither has touched its memory yet. */
    if (pair != MPI_COMM_NULL && available_memory() > 2.0 * size + GIB)
        buffer = buffer_try_new(size, 0);
    no_room = probe_any_rank(pair != MPI_COMM_NULL && !buffer.bytes);
    if (!no_room)
        probe_size_begins(size);
    if (!no_room && buffer.bytes)
        check_transfer(buffer, transfer, check);
    buffer_free(buffer);
    if (no_room)
        return NO_ROOM;
    sleep_until_the_pair_is_done();
    return probe_size_finished(size) ? PASSED : FAILED;
}

/* Under emulation 4 GiB take minutes, so a small part of them goes first, against the clock. */
static enum outcome rehearse(void)
{
    double began = MPI_Wtime();
    enum outcome outcome = check_size(4 * GIB / REHEARSAL_FRACTION, send_bytes, "payload");
    double projected = (MPI_Wtime() - began) * REHEARSAL_FRACTION;

    return outcome == PASSED && probe_any_rank(projected > PATIENCE_SECONDS) ? TOO_SLOW : outcome;
}

static enum outcome check_counts(void)
{
    /* No object of a 32-bit process can reach 2 GiB. This one fits where the offsets' was. */
    size_t size = IS_64_BIT ? INT_MAX : 2 * GIB - 2 * MIB;
    enum outcome outcome = probe.iterations ? PASSED : rehearse();

    if (outcome == PASSED)
        outcome = check_size(size, send_bytes, "payload");
    if (outcome != PASSED || !IS_64_BIT)
        return outcome;
    return check_size(2 * GIB + MIB, broadcast_ints, "broadcast");
}

int main(int argc, char **argv)
{
    enum outcome counts;
    int tested_offsets;

    probe_start("large", argc, argv);
    if (probe.ranks < 2)
        return probe_skip("needs at least 2 ranks");

    MPI_Comm_split(MPI_COMM_WORLD, probe.rank < 2 ? 0 : MPI_UNDEFINED, probe.rank, &pair);
    tested_offsets = check_offsets();
    counts = probe_all_well() ? check_counts() : FAILED;
    if (pair != MPI_COMM_NULL)
        MPI_Comm_free(&pair);

    if (!tested_offsets && counts == NO_ROOM)
        return probe_skip("ranks 0 and 1 cannot both allocate 2 GiB");
    if (!tested_offsets)
        probe_untested("offsets beyond 2 GiB: ranks 0 and 1 cannot both reserve the addresses");
    if (counts == NO_ROOM)
        probe_untested("messages of 2 GiB: ranks 0 and 1 each need 2 GiB of addresses and 5 GiB of "
                       "available memory, and rank 0 sees %.1f GiB", available_memory() / GIB);
    if (counts == TOO_SLOW)
        probe_untested("messages of 2 GiB: they would take more than %d s here; --iterations 1 "
                       "sends them anyway", PATIENCE_SECONDS);
    if (!IS_64_BIT)
        probe_untested("counts and offsets of 2 GiB and more: this is a 32-bit process");
    return probe_finish();
}
