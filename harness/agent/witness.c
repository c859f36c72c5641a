/* Preloaded into each rank, to write down what no launcher tells: the rank and size that MPI gave it,
 * how far it came, who called MPI_Abort, and how many bytes crossed by CMA and by TCP.
 *
 * It wraps no communication call, so it costs a benchmark nothing. It includes no mpi.h and links no
 * MPI, so it also works in a program that was built against another MPI than was meant.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

typedef void (*function)(void);

enum { MPICH_COMM_WORLD = 0x44000000, NO_MPI_LOADED = 16, TCP_BYTES_RECEIVED_OFFSET = 128 };

static char record[4096];
static pid_t mpi_process;
/* MPI_Init may go on to call PMPI_Init, which is wrapped as well for the sake of Fortran. */
static int depth;
static unsigned long long cma_bytes, cma_errors;
static long long bytes_of_closed_sockets;

/* Appends one line. A single write, so that it is whole whenever the rank dies. */
static void tell(const char *format, ...)
{
    char line[4200];
    va_list arguments;
    int saved_errno = errno;
    int file = open(record, O_WRONLY | O_APPEND | O_CREAT, 0600);
    size_t length = (size_t)sprintf(line, "%ld ", (long)getpid());

    va_start(arguments, format);
    vsnprintf(line + length, sizeof line - length - 1, format, arguments);
    va_end(arguments);
    length = strlen(line);
    line[length++] = '\n';
    if (file >= 0) {
        ssize_t written = write(file, line, length);
        (void)written;
        close(file);
    }
    errno = saved_errno;
}

static int remember_mpi_library(struct dl_phdr_info *object, size_t size, void *path)
{
    const char *name = strrchr(object->dlpi_name, '/');

    (void)size;
    if (!name || strncmp(name, "/libmpi", 7) != 0)
        return 0;
    *(const char **)path = object->dlpi_name;
    return 1;
}

/* Python and the like open their MPI privately, where only its own handle finds it. */
static void *find(void *scope, const char *name)
{
    const char *path = NULL;
    void *library, *symbol = dlsym(scope, name);

    if (symbol || !dl_iterate_phdr(remember_mpi_library, &path))
        return symbol;
    library = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
    return library ? dlsym(library, name) : NULL;
}

static function next(const char *name)
{
    union { void *object; function code; } symbol;

    symbol.object = find(RTLD_NEXT, name);
    return symbol.code;
}

static void tell_rank_and_size(void)
{
    function rank_of = next("PMPI_Comm_rank"), size_of = next("PMPI_Comm_size");
    void *open_mpi_world = find(RTLD_DEFAULT, "ompi_mpi_comm_world");
    int rank = -1, size = -1;

    if (rank_of && size_of && open_mpi_world) {
        ((int (*)(void *, int *))rank_of)(open_mpi_world, &rank);
        ((int (*)(void *, int *))size_of)(open_mpi_world, &size);
    } else if (rank_of && size_of && find(RTLD_DEFAULT, "MPIR_Dup_fn")) {
        ((int (*)(int, int *))rank_of)(MPICH_COMM_WORLD, &rank);
        ((int (*)(int, int *))size_of)(MPICH_COMM_WORLD, &size);
    }
    tell("running %d %d", rank, size);
}

/* 0 for what is no TCP socket, and -1 where the kernel does not count. */
static long long bytes_received_on(int descriptor)
{
    /* The C library's struct tcp_info stops short of the field. */
    uint64_t info[TCP_BYTES_RECEIVED_OFFSET / 8 + 1];
    socklen_t length = sizeof info;

    if (getsockopt(descriptor, IPPROTO_TCP, TCP_INFO, info, &length) != 0)
        return 0;
    return length < sizeof info ? -1 : (long long)info[TCP_BYTES_RECEIVED_OFFSET / 8];
}

/* Summed over the sockets, or -1 where they cannot be counted. */
static long long tcp_bytes_received(void)
{
    DIR *descriptors = opendir("/proc/self/fd");
    struct dirent *entry;
    long long total = descriptors ? 0 : -1;

    while (total >= 0 && (entry = readdir(descriptors)) != NULL) {
        long long bytes = entry->d_name[0] == '.' ? 0 : bytes_received_on(atoi(entry->d_name));

        total = bytes < 0 ? -1 : total + bytes;
    }
    if (descriptors)
        closedir(descriptors);
    return total < 0 ? -1 : total + bytes_of_closed_sockets;
}

/* An MPI closes its socket to a peer that has finished first, and the count would go with it. */
int close(int descriptor)
{
    static function real;
    int saved_errno = errno;
    long long bytes = mpi_process ? bytes_received_on(descriptor) : 0;

    if (bytes > 0)
        bytes_of_closed_sockets += bytes;
    if (!real)
        real = next("close");
    errno = saved_errno;
    return ((int (*)(int))real)(descriptor);
}

static void entering_init(void)
{
    if (depth++ > 0)
        return;
    mpi_process = getpid();
    tell("init");
}

static int left_init(int result)
{
    if (--depth == 0 && result == 0) {
        cma_bytes = cma_errors = 0;
        bytes_of_closed_sockets = 0;
        tell_rank_and_size();
    }
    return result;
}

static void entering_finalize(void)
{
    if (depth++ == 0)
        tell("finalize %llu %llu %lld", cma_bytes, cma_errors, tcp_bytes_received());
}

static int left_finalize(int result)
{
    if (--depth == 0)
        tell("finalized");
    return result;
}

#define CALL_NEXT(parameters, arguments) \
    (next(__func__) ? ((int(*) parameters)next(__func__)) arguments : NO_MPI_LOADED)

/* A communicator is a pointer or an int, and either fits in a register. */
#define WRAP(P)                                                                                \
    int P##Init(int *argc, char ***argv)                                                       \
    {                                                                                          \
        entering_init();                                                                       \
        return left_init(CALL_NEXT((int *, char ***), (argc, argv)));                          \
    }                                                                                          \
    int P##Init_thread(int *argc, char ***argv, int wanted, int *given)                        \
    {                                                                                          \
        entering_init();                                                                       \
        return left_init(CALL_NEXT((int *, char ***, int, int *), (argc, argv, wanted, given))); \
    }                                                                                          \
    int P##Finalize(void)                                                                      \
    {                                                                                          \
        entering_finalize();                                                                   \
        return left_finalize(CALL_NEXT((void), ()));                                           \
    }                                                                                          \
    int P##Abort(uintptr_t communicator, int code)                                             \
    {                                                                                          \
        tell("abort %d", code);                                                                \
        return CALL_NEXT((uintptr_t, int), (communicator, code));                              \
    }

WRAP(MPI_)
WRAP(PMPI_)

#ifdef SYS_process_vm_readv
/* Intel MPI makes its CMA calls this way, and the C library's two wrappers are sent here too. */
long syscall(long number, ...)
{
    static function real;
    va_list list;
    long result, arguments[7];
    size_t index;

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
    /* Threads may lose a count here. It only has to tell traffic from none. */
    if (result < 0)
        cma_errors++;
    else
        cma_bytes += (unsigned long long)result;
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

__attribute__((constructor)) static void loaded(void)
{
    char executable[4096] = "";
    const char *path = getenv("HARNESS_WITNESS");

    snprintf(record, sizeof record, "%s", path ? path : "");
    if (!dlsym(RTLD_NEXT, "PMPI_Init") || readlink("/proc/self/exe", executable, sizeof executable - 1) < 0)
        return;
    /* Output goes to a file, where a crash would lose all that was still in the buffer. */
    setvbuf(stdout, NULL, _IOLBF, 0);
    mpi_process = getpid();
    tell("loaded %s", executable);
}

__attribute__((destructor)) static void exiting(void)
{
    if (getpid() == mpi_process)
        tell("exit");
}
