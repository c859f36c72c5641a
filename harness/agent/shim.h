/* What the files of the PMPI shim share. None of it is visible to the program. */
#ifndef SHIM_H
#define SHIM_H

#include <stdint.h>

#define PRIVATE __attribute__((visibility("hidden")))

enum { NO_MPI_LOADED = 16 };

typedef void (*function)(void);

/* Appends one line to the rank's record. */
PRIVATE void record_event(const char *format, ...);

/* The function that the program would have called without this library, or NULL. */
PRIVATE function next(const char *name);

#define CALL_NEXT(parameters, arguments) \
    (next(__func__) ? ((int(*) parameters)next(__func__)) arguments : NO_MPI_LOADED)

/* Whether this process is linked with an MPI, or has called one. */
PRIVATE int has_mpi(void);
/* The answer of PMPI_Comm_rank or PMPI_Comm_size, or -1. A communicator is a pointer or an int, and
 * either fits in a register. */
PRIVATE int ask_communicator(const char *name, uintptr_t communicator);

/* Records the calls that led to the instruction which a signal interrupted, and says whether one is the program's.
 * A first call with 0 records nothing, and loads the unwinder, which a signal handler could not safely do. */
PRIVATE int record_stack(uintptr_t counter);

/* Debian's C libraries for ARM and MIPS have no unwind tables, and RISC-V has none for the stubs between libraries, so a
 * stack may end inside the MPI. The shim then knows the outermost MPI call that each thread is in, and where it was made. */
#if defined __arm__ || defined __mips__ || defined __riscv
#define KNOWS_CURRENT_CALL 1
#else
#define KNOWS_CURRENT_CALL 0
#endif

struct call {
    uintptr_t function, return_address;
};

extern PRIVATE __thread struct call current_call;
/* Records it as a stack of two frames, if there is one. */
PRIVATE void record_current_call(void);

PRIVATE void watch_signals(void);
/* The name of the fatal signal whose handler this thread is in, or NULL. */
PRIVATE const char *signal_being_handled(void);
/* The name of a fatal signal that is blocked, as it is in a program that a handler has executed. */
PRIVATE const char *blocked_fatal_signal(void);

PRIVATE void begin_counting_traffic(int world_rank);
/* The rank's traffic counts, as NAME=NUMBER pairs. */
PRIVATE const char *traffic_so_far(void);

#endif
