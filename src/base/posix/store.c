#define _DEFAULT_SOURCE  /* NOLINT: the C library's switch for flock. */
#define _DARWIN_C_SOURCE /* NOLINT: and Apple's. */

#include "base/store.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { LOCK_ATTEMPTS = 500, PAUSE_NANOSECONDS = 2 * 1000 * 1000 };

/* A phone may suspend the holder for as long as it likes, so this does not block. */
bool pt_store_lock(const char *folder, pt_store *store)
{
    mkdir(folder, S_IRWXU);
    int opened = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (opened < 0)
        return false;
    *store = (pt_store){opened, folder};
    for (int i = 0; i < LOCK_ATTEMPTS; i++) {
        if (flock(opened, LOCK_EX | LOCK_NB) == 0)
            return true;
        if (errno != EWOULDBLOCK)
            break;
        nanosleep(&(struct timespec){0, PAUSE_NANOSECONDS}, NULL);
    }
    close(opened);
    return false;
}

/* Closing is not enough, since a child that was forked meanwhile has the folder open too. */
void pt_store_unlock(pt_store store)
{
    flock((int)store.lock, LOCK_UN);
    close((int)store.lock);
}

static bool write_all(int file, pt_bytes contents)
{
    for (size_t done = 0; done < contents.size;) {
        ssize_t count = write(file, contents.data + done, contents.size - done);
        if (count <= 0)
            return false;
        done += (size_t)count;
    }
    return fsync(file) == 0;
}

bool pt_store_replace(pt_store store, const char *name, pt_bytes contents)
{
    int folder = (int)store.lock;
    char draft[NAME_MAX];
    if (snprintf(draft, sizeof draft, ".%s.draft", name) >= NAME_MAX)
        return false;
    unlinkat(folder, draft, 0);
    int file = openat(folder, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (file < 0)
        return false;
    bool is_written = write_all(file, contents);
    if (close(file) == 0 && is_written && renameat(folder, draft, folder, name) == 0)
        return true;
    unlinkat(folder, draft, 0);
    return false;
}
