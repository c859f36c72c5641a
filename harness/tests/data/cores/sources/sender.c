/* Says its pid, starts a second thread, and fails in the way that its argument names. */
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

int send_header(int *header, int give_up);

static void *crash(void *header)
{
    return (char *)header + send_header(header, 0);
}

static int descend(volatile int depth)
{
    return depth < 0 ? 0 : descend(depth + 1) + depth;
}

static void *wait_for_input(void *unused)
{
    char byte;
    return read(0, &byte, 1) < 0 ? NULL : unused;
}

int main(int argc, char **argv)
{
    void (*volatile nowhere)(void) = NULL;
    const char *way = argc > 1 ? argv[1] : "segv";
    pthread_t thread;

    printf("%d\n", (int)getpid());
    fflush(stdout);
    pthread_create(&thread, NULL, strcmp(way, "thread") ? wait_for_input : crash, NULL);
    if (!strcmp(way, "wait") || !strcmp(way, "thread"))
        return pthread_join(thread, NULL);
    if (!strcmp(way, "recurse"))
        return descend(0);
    if (!strcmp(way, "jump"))
        nowhere();
    return send_header(NULL, !strcmp(way, "abort")) + 1;
}

/* Under Yama, only a process's ancestors may trace it unless it says otherwise. <sys/prctl.h> needs
 * kernel headers that `cc -m32` may lack. */
enum { PR_SET_PTRACER = 0x59616d61, PR_SET_PTRACER_ANY = -1 };
int prctl(int option, ...);

__attribute__((constructor)) static void admit_debuggers(void)
{
    prctl(PR_SET_PTRACER, (long)PR_SET_PTRACER_ANY, 0L, 0L, 0L);
}
