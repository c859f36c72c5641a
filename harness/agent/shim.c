/* The PMPI shim. It is preloaded into each rank, and records what no launcher reports: the rank and size that MPI
 * gave it, its phase, where it called MPI_Abort, and its exit status. traffic.c adds what it sent, and by
 * which transport.
 *
 * It includes no mpi.h and links no MPI, so it also works in a program that was built against another
 * MPI than was meant.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <sched.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "shim.h"

enum { MPICH_COMM_WORLD = 0x44000000, STANDARD_ABI_COMM_WORLD = 0x101 };
/* MPI_MODE_CREATE in Open MPI and in the MPICH family. */
enum { MODE_CREATE = 1 };

/* Only glibc has these. */
__attribute__((weak)) int backtrace(void **addresses, int most);
__attribute__((weak)) int on_exit(void (*callback)(int, void *), void *argument);

static char record[4096], executable[4096];
static pid_t mpi_process;
/* MPI_Init may go on to call PMPI_Init, which is wrapped as well for the sake of Fortran. */
static int depth;
static int is_oversubscribed;

/* It makes a single write, so that the line is whole whenever the rank dies. */
void record_event(const char *format, ...)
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

static int has_file_name(const char *path, const char *start)
{
    const char *name = strrchr(path, '/');

    return name && strncmp(name + 1, start, strlen(start)) == 0;
}

/* Replaces the start of a library's file name with its path. */
static int complete_path(struct dl_phdr_info *object, size_t size, void *argument)
{
    const char **path = argument;

    (void)size;
    if (!has_file_name(object->dlpi_name, *path))
        return 0;
    *path = object->dlpi_name;
    return 1;
}

/* Python and the like open their MPI privately, as Open MPI does UCX. Only the library's own handle finds it then. */
static void *find(void *scope, const char *name)
{
    const char *path = strncmp(name, "ucp_", 4) == 0 ? "libucp" : "libmpi";
    void *library, *symbol = dlsym(scope, name);

    if (symbol || !dl_iterate_phdr(complete_path, &path))
        return symbol;
    library = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
    return library ? dlsym(library, name) : NULL;
}

function next(const char *name)
{
    union { void *object; function code; } symbol;

    symbol.object = find(RTLD_NEXT, name);
    return symbol.code;
}

/* MPI_COMM_WORLD in the binary interface of the library that is loaded, or 0 if that is not known. */
static uintptr_t world_communicator(void)
{
    function abi_version = next("PMPI_Abi_get_version");
    void *open_mpi_world = find(RTLD_DEFAULT, "ompi_mpi_comm_world");
    int major = -1, minor = -1;

    /* A library with an interface of its own answers -1. */
    if (abi_version && ((int (*)(int *, int *))abi_version)(&major, &minor) == 0 && major > 0)
        return STANDARD_ABI_COMM_WORLD;
    if (open_mpi_world)
        return (uintptr_t)open_mpi_world;
    return find(RTLD_DEFAULT, "MPIR_Dup_fn") ? MPICH_COMM_WORLD : 0;
}

int has_mpi(void)
{
    static int is_linked = -1;

    if (is_linked < 0)
        is_linked = dlsym(RTLD_NEXT, "PMPI_Init") != NULL;
    return is_linked || mpi_process != 0;
}

int ask_communicator(const char *name, uintptr_t communicator)
{
    function ask = next(name);
    int answer = -1;

    if (ask && communicator)
        ((int (*)(uintptr_t, int *))ask)(communicator, &answer);
    return answer;
}

static void begin_running(void)
{
    uintptr_t world = world_communicator();
    int rank = ask_communicator("PMPI_Comm_rank", world);

    record_event("running %d %d", rank, ask_communicator("PMPI_Comm_size", world));
    begin_counting_traffic(rank);
}

static void entering_init(void)
{
    if (depth++ > 0)
        return;
    mpi_process = getpid();
    record_event("init");
    watch_signals();
}

static int left_init(int result)
{
    if (--depth == 0 && result == 0)
        begin_running();
    return result;
}

static void entering_finalize(void)
{
    if (depth++ == 0)
        record_event("finalize %s", traffic_so_far());
}

static int left_finalize(int result)
{
    if (--depth == 0)
        record_event("finalized");
    return result;
}

struct place {
    uintptr_t address, load_address;
    const char *module;
};

/* Turns an address in this process into one in the file that it was loaded from. */
static int locate(struct dl_phdr_info *object, size_t size, void *argument)
{
    struct place *place = argument;
    uintptr_t address = place->address - object->dlpi_addr;
    int index;

    (void)size;
    for (index = 0; index < object->dlpi_phnum; index++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[index];
        if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_memsz) {
            place->address = address;
            place->load_address = object->dlpi_addr;
            place->module = *object->dlpi_name ? object->dlpi_name : executable;
            return 1;
        }
    }
    return 0;
}

static void record_place(const char *event, const struct place *place)
{
    record_event("%s %lx %lx %s", event, (unsigned long)place->address, (unsigned long)place->load_address,
                 place->module);
}

int record_stack(uintptr_t counter)
{
    void *callers[64];
    int count = backtrace ? backtrace(callers, sizeof callers / sizeof *callers) : 0, index = 0;
    struct place place = {counter, 0, NULL};
    int reaches_the_program = 0;

    if (!counter)
        return 0;
    record_event("stack");
    while (index < count && (uintptr_t)callers[index] != counter)
        index++;
    do {
        if (dl_iterate_phdr(locate, &place))
            record_place("frame", &place);
        reaches_the_program |= place.module == executable;
        place.address = ++index < count ? (uintptr_t)callers[index] - 1 : 0;
    } while (place.address);
    return reaches_the_program;
}

/* An address within the call that returns here. On ARM, the lowest bit only says which instruction set it has. */
static uintptr_t call_before(uintptr_t return_address)
{
#ifdef __arm__
    return_address &= ~(uintptr_t)1;
#endif
    return return_address - 1;
}

__thread struct call current_call;

void record_current_call(void)
{
    struct place called = {current_call.function, 0, NULL};
    struct place caller = {call_before(current_call.return_address), 0, NULL};

    if (!current_call.function || !dl_iterate_phdr(locate, &called) || !dl_iterate_phdr(locate, &caller))
        return;
    record_event("stack");
    record_place("frame", &called);
    record_place("frame", &caller);
}

/* Fails for a call from the MPI's own libraries, such as its Fortran bindings. */
static int record_caller(void *return_address)
{
    struct place place = {call_before((uintptr_t)return_address), 0, NULL};

    if (!dl_iterate_phdr(locate, &place) || (place.module != executable && has_file_name(place.module, "libmpi")))
        return 0;
    record_place("caller", &place);
    return 1;
}

static void aborting(int code, void *return_address)
{
    void *callers[32];
    int count, index = 0;

    record_event("abort %d", code);
    if (record_caller(return_address) || !backtrace)
        return;
    count = backtrace(callers, sizeof callers / sizeof *callers);
    while (index < count && callers[index] != return_address)
        index++;
    while (index < count && !record_caller(callers[index]))
        index++;
}

static void opening_file(uintptr_t communicator, const char *name)
{
    static int is_told;
    /* ROMIO takes `ufs:` and the like before a path. */
    int is_relative = name && *name != '/' && !strstr(name, ":/");

    if (!is_told && is_relative && ask_communicator("PMPI_Comm_size", communicator) > 1) {
        is_told = 1;
        record_event("shared-file %s", name);
    }
}

static int opened_file(const char *name, int mode, int result)
{
    static int is_told;

    if (result != 0 && (mode & MODE_CREATE) && name && !is_told) {
        is_told = 1;
        record_event("not-created %s", name);
    }
    return result;
}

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
        aborting(code, __builtin_extract_return_addr(__builtin_return_address(0)));            \
        return CALL_NEXT((uintptr_t, int), (communicator, code));                              \
    }                                                                                          \
    int P##File_open(uintptr_t group, const char *name, int mode, uintptr_t info, void *file)  \
    {                                                                                          \
        opening_file(group, name);                                                             \
        return opened_file(name, mode,                                                         \
                           CALL_NEXT((uintptr_t, const char *, int, uintptr_t, void *),        \
                                     (group, name, mode, info, file)));                        \
    }

WRAP(MPI_)
WRAP(PMPI_)

/* MPICH has no setting that makes it yield while it polls UCX. With more ranks than processors, each message would
 * wait for the end of a time slice. */
unsigned ucp_worker_progress(void *worker)
{
    static function real;
    unsigned events;

    if (!real && (real = next(__func__)) == NULL)
        return 0;
    events = ((unsigned (*)(void *))real)(worker);
    if (events == 0 && is_oversubscribed)
        sched_yield();
    return events;
}

static void exiting(int status, void *unused)
{
    const char *caught;

    (void)unused;
    if (getpid() != mpi_process)
        return;
    if ((caught = signal_being_handled()) != NULL)
        record_event("caught %s", caught);
    record_event("exit %d", status & 0xff);
}

static function real_exit;

void _exit(int status)
{
    exiting(status, NULL);
    if (real_exit)
        ((void (*)(int))real_exit)(status);
    for (;;)
        syscall(SYS_exit_group, status);
}

void _Exit(int status)
{
    _exit(status);
}

void quick_exit(int status)
{
    exiting(status, NULL);
    ((void (*)(int))next("quick_exit"))(status);
    abort();
}

/* If this process is in the record already, an MPI program has replaced itself with the present one. */
static void note_exec(void)
{
    char text[16384] = "\n", start[32];
    int file = open(record, O_RDONLY);

    if (file < 0)
        return;
    sprintf(start, "\n%ld ", (long)getpid());
    if (read(file, text + 1, sizeof text - 2) > 0 && strstr(text, start)) {
        if (blocked_fatal_signal())
            record_event("caught %s", blocked_fatal_signal());
        record_event("exit 0");
    }
    close(file);
}

__attribute__((constructor)) static void loaded(void)
{
    const char *path = getenv("HARNESS_SHIM");

    snprintf(record, sizeof record, "%s", path ? path : "");
    is_oversubscribed = getenv("HARNESS_OVERSUBSCRIBED") != NULL;
    real_exit = next("_exit");
    /* Registered this early, it runs after every destructor. */
    if (on_exit)
        on_exit(exiting, NULL);
    if (readlink("/proc/self/exe", executable, sizeof executable - 1) < 0 || !has_mpi()) {
        note_exec();
        return;
    }
    /* Output goes to a file, where a crash would lose all that was still in the buffer. */
    setvbuf(stdout, NULL, _IOLBF, 0);
    mpi_process = getpid();
    record_event("loaded %s", executable);
    watch_signals();
}

__attribute__((destructor)) static void unloading(void)
{
    if (!on_exit)
        exiting(0, NULL);
}
