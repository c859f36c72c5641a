/* The part of the PMPI shim that counts a rank's traffic between MPI_Init and MPI_Finalize: the
 * bytes that the program gave MPI to send to other ranks, and those that crossed by TCP, CMA and knem.
 *
 * Threads may lose a count here. The proof of a transport only compares proportions.
 */
#define _GNU_SOURCE
#include <dirent.h>
#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
/* The C libraries declare ioctl in different ways, and this file defines it. */
#define ioctl declared_ioctl
#include <sys/ioctl.h>
#undef ioctl
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "shim.h"

typedef unsigned long long bytes;

enum {
    /* Above every MPI's default threshold for a single copy. */
    LARGE_MESSAGE = 256 * 1024,
    /* MPIs try a single copy out with a few bytes, and expect that it may fail. */
    LARGEST_TRIAL_COPY = 64,
    TCP_BYTES_RECEIVED_OFFSET = 128
};

/* The copies that one mechanism was asked for. */
struct copies {
    bytes moved, largest_made, failed, smallest_failed;
};

struct messages {
    bytes all, large, one_sided;
};

static int is_counting, own_world_rank, may_share_a_window;
static struct copies cma, knem;
/* One count for the MPI_ names and one for the PMPI_ names. One call may pass through both. */
static struct messages sent[2];
/* The bytes received on sockets that are now closed, less those received before counting began. */
static long long tcp_correction;

/* What the program sends. A call is counted once it has returned, so its handles are known to be good.
 * Every argument is an int, a pointer or a handle, and each of those fits in a uintptr_t. */

typedef uintptr_t word;

/* Calls an MPI function that takes a handle and gives a number. */
static int ask(function *cache, const char *name, word handle)
{
    int answer = -1;

    if (*cache || (*cache = next(name)) != NULL)
        ((int (*)(word, int *))*cache)(handle, &answer);
    return answer;
}

static void count_message(struct messages *total, word count, word datatype, int is_one_sided)
{
    static function type_size;
    int size = (int)count > 0 ? ask(&type_size, "PMPI_Type_size", datatype) : 0;
    bytes length = size > 0 ? (bytes)size * (bytes)(int)count : 0;

    total->all += length;
    total->large += length >= LARGE_MESSAGE ? length : 0;
    total->one_sided += is_one_sided ? length : 0;
}

/* MPI_PROC_NULL and MPI_ROOT are negative in every MPI. */
static int is_other_rank(word rank, word communicator)
{
    static function comm_rank;

    return (int)rank >= 0 && (int)rank != ask(&comm_rank, "PMPI_Comm_rank", communicator);
}

/* In a prefix operation or an all-to-all, each rank but the first gets at least one share from another. */
#define TO_OR_FROM(count, datatype, rank, communicator) \
    if (is_other_rank(rank, communicator))              \
    count_message(total, count, datatype, 0)
#define AMONG_ALL(count, datatype, communicator) TO_OR_FROM(count, datatype, 0, communicator)
/* A window's ranks are taken for those of MPI_COMM_WORLD, since asking would cost more than the call. */
#define IN_WINDOW(count, datatype, rank)                   \
    if ((int)rank >= 0 && (int)rank != own_world_rank) \
    count_message(total, count, datatype, 1)

#define EACH_1(X) X(a)
#define EACH_2(X) EACH_1(X), X(b)
#define EACH_3(X) EACH_2(X), X(c)
#define EACH_4(X) EACH_3(X), X(d)
#define EACH_5(X) EACH_4(X), X(e)
#define EACH_6(X) EACH_5(X), X(f)
#define EACH_7(X) EACH_6(X), X(g)
#define EACH_8(X) EACH_7(X), X(h)
#define EACH_9(X) EACH_8(X), X(i)
#define EACH_10(X) EACH_9(X), X(j)
#define EACH_12(X) EACH_10(X), X(k), X(l)
#define EACH_13(X) EACH_12(X), X(m)
#define PARAMETER(name) word name
#define ARGUMENT(name) name

#define WRAP_ONE_NAME(name, tally, EACH, counting)                      \
    int name(EACH(PARAMETER))                                           \
    {                                                                   \
        static function real;                                           \
        struct messages *total = &sent[tally];                          \
        int result, is_outermost = KNOWS_CURRENT_CALL && !current_call.function; \
        if (!real && (real = next(#name)) == NULL)                      \
            return NO_MPI_LOADED;                                       \
        if (is_outermost)                                               \
            current_call = (struct call){(word)real, (word)__builtin_return_address(0)}; \
        result = ((int (*)(EACH(PARAMETER)))real)(EACH(ARGUMENT));      \
        if (is_outermost)                                               \
            current_call.function = 0;                                  \
        (void)total;                                                    \
        if (result == 0) {                                              \
            counting;                                                   \
        }                                                               \
        return result;                                                  \
    }

/* The arguments are called a, b, c and so on. */
#define WRAP(name, arguments, counting)                         \
    WRAP_ONE_NAME(MPI_##name, 0, EACH_##arguments, counting) \
    WRAP_ONE_NAME(PMPI_##name, 1, EACH_##arguments, counting)

WRAP(Send, 6, TO_OR_FROM(b, c, d, f))
WRAP(Bsend, 6, TO_OR_FROM(b, c, d, f))
WRAP(Rsend, 6, TO_OR_FROM(b, c, d, f))
WRAP(Ssend, 6, TO_OR_FROM(b, c, d, f))
WRAP(Isend, 7, TO_OR_FROM(b, c, d, f))
WRAP(Ibsend, 7, TO_OR_FROM(b, c, d, f))
WRAP(Irsend, 7, TO_OR_FROM(b, c, d, f))
WRAP(Issend, 7, TO_OR_FROM(b, c, d, f))
WRAP(Send_init, 7, TO_OR_FROM(b, c, d, f))
WRAP(Sendrecv, 12, TO_OR_FROM(b, c, d, k))
WRAP(Sendrecv_replace, 9, TO_OR_FROM(b, c, d, h))

WRAP(Bcast, 5, TO_OR_FROM(b, c, d, e))
WRAP(Ibcast, 6, TO_OR_FROM(b, c, d, e))
WRAP(Reduce, 7, TO_OR_FROM(c, d, f, g))
WRAP(Ireduce, 8, TO_OR_FROM(c, d, f, g))
WRAP(Gather, 8, TO_OR_FROM(b, c, g, h))
WRAP(Igather, 9, TO_OR_FROM(b, c, g, h))
WRAP(Gatherv, 9, TO_OR_FROM(b, c, h, i))
WRAP(Scatter, 8, TO_OR_FROM(e, f, g, h))
WRAP(Iscatter, 9, TO_OR_FROM(e, f, g, h))
WRAP(Scatterv, 9, TO_OR_FROM(f, g, h, i))
WRAP(Allreduce, 6, AMONG_ALL(c, d, f))
WRAP(Iallreduce, 7, AMONG_ALL(c, d, f))
WRAP(Scan, 6, AMONG_ALL(c, d, f))
WRAP(Allgather, 7, AMONG_ALL(e, f, g))
WRAP(Iallgather, 8, AMONG_ALL(e, f, g))
WRAP(Alltoall, 7, AMONG_ALL(e, f, g))
WRAP(Ialltoall, 8, AMONG_ALL(e, f, g))

/* The MPI may put these in memory that the ranks of a node share, whatever the transport. */
WRAP(Win_allocate, 6, may_share_a_window = 1)
WRAP(Win_allocate_shared, 6, may_share_a_window = 1)
WRAP(Put, 8, IN_WINDOW(b, c, d))
WRAP(Rput, 9, IN_WINDOW(b, c, d))
WRAP(Get, 8, IN_WINDOW(b, c, d))
WRAP(Rget, 9, IN_WINDOW(b, c, d))
WRAP(Accumulate, 9, IN_WINDOW(b, c, d))
WRAP(Raccumulate, 10, IN_WINDOW(b, c, d))
WRAP(Get_accumulate, 12, IN_WINDOW(e, f, g))
WRAP(Rget_accumulate, 13, IN_WINDOW(e, f, g))
WRAP(Fetch_and_op, 7, IN_WINDOW(1, c, d))
WRAP(Compare_and_swap, 7, IN_WINDOW(1, d, e))

/* Other calls in which ranks often wait. */
#if KNOWS_CURRENT_CALL
WRAP(Recv, 7, )
WRAP(Probe, 4, )
WRAP(Mprobe, 5, )
WRAP(Mrecv, 5, )
WRAP(Wait, 2, )
WRAP(Waitall, 3, )
WRAP(Waitany, 4, )
WRAP(Waitsome, 5, )
WRAP(Barrier, 1, )
WRAP(Allgatherv, 8, )
WRAP(Alltoallv, 9, )
WRAP(Alltoallw, 9, )
WRAP(Reduce_scatter, 6, )
WRAP(Exscan, 6, )
WRAP(Comm_dup, 2, )
WRAP(Comm_split, 4, )
WRAP(Comm_disconnect, 1, )
WRAP(Win_fence, 2, )
WRAP(Win_lock, 4, )
WRAP(Win_unlock, 2, )
WRAP(Win_wait, 1, )
WRAP(Win_free, 1, )
#endif

/* TCP. */

/* The bytes that the process has read from a socket. Those that still wait are left out, because a peer that
 * leaves MPI_Init first may send before counting begins here.
 * 0 for what is no TCP socket, and -1 where the kernel does not count. */
static long long bytes_received_on(int descriptor)
{
    /* The C library's struct tcp_info stops short of the field. */
    uint64_t info[TCP_BYTES_RECEIVED_OFFSET / 8 + 1];
    socklen_t length = sizeof info;
    long long received;
    int waiting = 0;

    if (getsockopt(descriptor, IPPROTO_TCP, TCP_INFO, info, &length) != 0)
        return 0;
    if (length < sizeof info)
        return -1;
    syscall(SYS_ioctl, descriptor, FIONREAD, &waiting);
    received = (long long)info[TCP_BYTES_RECEIVED_OFFSET / 8];
    return received > waiting ? received - waiting : 0;
}

/* Summed over the open sockets, or -1 where they cannot be counted. */
static long long tcp_bytes_received(void)
{
    DIR *descriptors = opendir("/proc/self/fd");
    struct dirent *entry;
    long long total = descriptors ? 0 : -1;

    while (total >= 0 && (entry = readdir(descriptors)) != NULL) {
        long long more = entry->d_name[0] == '.' ? 0 : bytes_received_on(atoi(entry->d_name));

        total = more < 0 ? -1 : total + more;
    }
    if (descriptors)
        closedir(descriptors);
    return total;
}

/* An MPI closes its socket to a peer that has finished first, and the count would go with it. */
int close(int descriptor)
{
    static function real;
    int saved_errno = errno;
    long long received = is_counting ? bytes_received_on(descriptor) : 0;

    if (received > 0)
        tcp_correction += received;
    if (!real)
        real = next("close");
    errno = saved_errno;
    return ((int (*)(int))real)(descriptor);
}

/* Single copies. */

static void count_copy(struct copies *copies, bytes length, int has_failed)
{
    if (!has_failed) {
        copies->moved += length;
        if (length > copies->largest_made)
            copies->largest_made = length;
    } else if (length > LARGEST_TRIAL_COPY && (copies->failed++ == 0 || length < copies->smallest_failed)) {
        copies->smallest_failed = length;
    }
}

/* The argument of KNEM_CMD_INLINE_COPY, with which every MPI makes its copies. */
struct knem_copy {
    uint64_t segments;
    uint32_t segment_count, is_write;
    uint64_t remote_region, remote_offset;
    uint32_t flags, status, status_index, padding;
};

enum { KNEM_INLINE_COPY = sizeof(struct knem_copy) << 16 | 'K' << 8 | 0x33, KNEM_FAILED = 2 };

int ioctl(int descriptor, unsigned long request, ...)
{
    static function real;
    va_list list;
    struct knem_copy *copy;
    int result;

    if (!real)
        real = next("ioctl");
    va_start(list, request);
    copy = va_arg(list, struct knem_copy *);
    va_end(list);
    result = ((int (*)(int, unsigned long, ...))real)(descriptor, request, copy);
    /* The top three bits give the direction, and differ between architectures. */
    if ((request & 0x1fffffff) == KNEM_INLINE_COPY) {
        const uint64_t(*segments)[2] = (const uint64_t(*)[2])(uintptr_t)copy->segments;
        bytes length = 0;
        uint32_t index;

        for (index = 0; index < copy->segment_count; index++)
            length += segments[index][1];
        count_copy(&knem, length, result < 0 || copy->status == KNEM_FAILED);
    }
    return result;
}

#ifdef SYS_process_vm_readv
/* Intel MPI makes its CMA calls this way, and the C library's two wrappers are sent here too. */
long syscall(long number, ...)
{
    static function real;
    va_list list;
    long result, arguments[7];
    size_t index;
    bytes asked = 0;

    if (!real)
        real = next("syscall");
    va_start(list, number);
    for (index = 0; index < sizeof arguments / sizeof *arguments; index++)
        arguments[index] = va_arg(list, long);
    va_end(list);
    result = ((long (*)(long, ...))real)(number, arguments[0], arguments[1], arguments[2], arguments[3],
                                         arguments[4], arguments[5], arguments[6]);
    if (number != SYS_process_vm_readv && number != SYS_process_vm_writev)
        return result;
    for (index = 0; result < 0 && arguments[1] && index < (size_t)arguments[2]; index++)
        asked += ((const struct iovec *)arguments[1])[index].iov_len;
    count_copy(&cma, result < 0 ? asked : (bytes)result, result < 0);
    return result;
}

#define WRAP_CMA(name)                                                                        \
    ssize_t name(pid_t pid, const struct iovec *local, unsigned long local_count,             \
                 const struct iovec *remote, unsigned long remote_count, unsigned long flags) \
    {                                                                                         \
        return syscall(SYS_##name, (long)pid, local, local_count, remote, remote_count, flags); \
    }

WRAP_CMA(process_vm_readv)
WRAP_CMA(process_vm_writev)
#endif

void begin_counting_traffic(int world_rank)
{
    memset(sent, 0, sizeof sent);
    memset(&cma, 0, sizeof cma);
    memset(&knem, 0, sizeof knem);
    tcp_correction = -tcp_bytes_received();
    own_world_rank = world_rank;
    is_counting = 1;
}

#define COPIES(name) " " name "=%llu " name "_largest=%llu " name "_failed=%llu " name "_smallest_failed=%llu"

const char *traffic_so_far(void)
{
    static char text[512];
    const struct messages *most = &sent[sent[1].all > sent[0].all];
    long long tcp = tcp_bytes_received();
    int length = sprintf(text, "sent=%llu large=%llu one_sided=%llu shared_window=%d" COPIES("cma") COPIES("knem"),
                         most->all, most->large, most->one_sided, may_share_a_window,
                         cma.moved, cma.largest_made, cma.failed, cma.smallest_failed,
                         knem.moved, knem.largest_made, knem.failed, knem.smallest_failed);

    if (tcp >= 0)
        sprintf(text + length, " tcp=%lld", tcp + tcp_correction > 0 ? tcp + tcp_correction : 0);
    return text;
}
