#include "base/store.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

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

bool pt_store_replace(const char *folder, const char *name, pt_bytes contents)
{
    char path[PATH_MAX], temporary[PATH_MAX];
    if (snprintf(path, sizeof path, "%s/%s", folder, name) >= PATH_MAX ||
        snprintf(temporary, sizeof temporary, "%s/.%s.XXXXXX", folder, name) >= PATH_MAX)
        return false;
    mkdir(folder, S_IRWXU);
    int file = mkstemp(temporary);
    if (file < 0)
        return false;
    bool is_written = write_all(file, contents);
    if (close(file) == 0 && is_written && rename(temporary, path) == 0)
        return true;
    unlink(temporary);
    return false;
}
