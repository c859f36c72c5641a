/* core.gz is what `env -i /tmp/misaligned` left under Linux 6.1 in the lab's sparc64 machine. Built with
 * sparc64-linux-gnu-gcc -g -static -nostdlib -ffile-prefix-map=$PWD=. -Wl,-z,max-page-size=8192 */
static long packet[2];

static void send_header(volatile int *header)
{
    *header = 1;
}

void _start(void)
{
    send_header((int *)((char *)packet + 1));
}
