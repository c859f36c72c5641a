/* qemu-user hands a 32-bit program the host's 64-bit directory offsets, and on ext4 these do not fit. Without
 * large-file support, its readdir then fails, and Open MPI finds none of its plug-ins. This one cuts the offset short.
 */
#undef _FILE_OFFSET_BITS
#undef _TIME_BITS
#define _GNU_SOURCE
#include <dirent.h>
#include <string.h>
#include <sys/types.h>

struct dirent *readdir(DIR *folder)
{
    static __thread struct dirent entry;
    struct dirent64 *wide = readdir64(folder);

    if (!wide)
        return NULL;
    entry.d_ino = (ino_t)wide->d_ino;
    entry.d_off = (off_t)wide->d_off;
    entry.d_reclen = sizeof entry;
    entry.d_type = wide->d_type;
    strcpy(entry.d_name, wide->d_name);
    return &entry;
}
