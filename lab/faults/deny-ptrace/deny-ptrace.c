/* deny-ptrace [--cma] COMMAND...
 *
 * Runs COMMAND as a locked-down container would: ptrace fails with EPERM or, with --cma,
 * process_vm_readv and process_vm_writev do instead. Only COMMAND and its descendants are affected.
 *
 * System call numbers differ between architectures, so build it for that of COMMAND. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static int deny(unsigned system_call)
{
    struct sock_filter instructions[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, system_call, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof(instructions) / sizeof(instructions[0]), instructions};

    return prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) == 0 &&
           prctl(PR_SET_SECCOMP, (long)SECCOMP_MODE_FILTER, &filter) == 0;
}

int main(int argc, char **argv)
{
    int cma = argc > 1 && strcmp(argv[1], "--cma") == 0;
    char **command = argv + 1 + cma;

    if (!command[0] || command[0][0] == '-') {
        fputs("usage: deny-ptrace [--cma] COMMAND...\n", stderr);
        return 2;
    }
    if (!(cma ? deny(SYS_process_vm_readv) && deny(SYS_process_vm_writev) : deny(SYS_ptrace))) {
        perror("deny-ptrace: cannot install a seccomp filter");
        return 125;
    }
    execvp(command[0], command);
    perror(command[0]);
    return 127;
}
