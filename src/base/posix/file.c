#define _DEFAULT_SOURCE  /* For madvise: the C library makes the POSIX one do nothing. */
#define _DARWIN_C_SOURCE /* NOLINT: and Apple's. */
#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static pteron_status fail_system(const char *path, pteron_error *err)
{
    char reason[128] = "";
    (void)strerror_r(errno, reason, sizeof reason);
    return pt_fail(err, PTERON_IO_ERROR, "cannot read '%s': %s", path, reason);
}

bool pt_path_is_folder(const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 && S_ISDIR(info.st_mode);
}

static pteron_status map_descriptor(int file, const char *path, pt_bytes *out, pteron_error *err)
{
    struct stat info;
    if (fstat(file, &info) != 0)
        return fail_system(path, err);
    if (!S_ISREG(info.st_mode))
        return pt_fail(err, PTERON_IO_ERROR, "cannot read '%s': it is not a regular file", path);
    if ((uint64_t)info.st_size > PTRDIFF_MAX)
        return pt_fail(err, PTERON_NO_MEMORY, "'%s' is larger than the address space", path);
    if (info.st_size == 0)
        return PTERON_OK;
    void *data = mmap(NULL, (size_t)info.st_size, PROT_READ, MAP_PRIVATE, file, 0);
    if (data == MAP_FAILED) /* NOLINT(performance-no-int-to-ptr) */
        return fail_system(path, err);
    *out = (pt_bytes){data, (size_t)info.st_size};
    return PTERON_OK;
}

pteron_status pt_file_map(const char *path, pt_bytes *out, pteron_error *err)
{
    *out = (pt_bytes){0};
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); /* A pipe must not block the open. */
    if (file < 0)
        return fail_system(path, err);
    pteron_status status = map_descriptor(file, path, out, err);
    close(file);
    return status;
}

pteron_status pt_file_map_inside(const char *folder, const char *relative, pt_bytes *out,
                                 pteron_error *err)
{
    char root[PATH_MAX], joined[2 * PATH_MAX], target[PATH_MAX];
    *out = (pt_bytes){0};
    (void)snprintf(joined, sizeof joined, "%s/%s", folder, relative);
    if (!realpath(folder, root) || !realpath(joined, target))
        return fail_system(joined, err);
    size_t length = strlen(root);
    if (strncmp(target, root, length) != 0 || target[length] != '/')
        return pt_fail(err, PTERON_BAD_MODEL, "the path '%s' leads outside the package", relative);
    return pt_file_map(target, out, err);
}

void pt_file_evict(pt_bytes part)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE), skipped = -(uintptr_t)part.data % page;
    if (part.size >= skipped + page)
        madvise((void *)(part.data + skipped), (part.size - skipped) / page * page, MADV_DONTNEED);
}

void pt_file_unmap(pt_bytes bytes)
{
    if (bytes.size)
        munmap((void *)bytes.data, bytes.size);
}
