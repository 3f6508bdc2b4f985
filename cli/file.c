#include "file.h"

#include "report.h"
#include "system.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

file read_file(const char *path)
{
    struct stat info;
    if (stat(path, &info) != 0)
        refuse("cannot read '%s': %s", path, strerror(errno));
    if (!S_ISREG(info.st_mode))
        refuse("cannot read '%s': it is not a regular file", path);
    if ((uint64_t)info.st_size >= PTRDIFF_MAX)
        refuse("cannot read '%s': it is larger than the address space", path);
    file f = {path, allocate((size_t)info.st_size + 1, 1)};
    FILE *stream = fopen(path, "rb");
    if (!stream)
        refuse("cannot read '%s': %s", path, strerror(errno));
    f.size = fread(f.bytes, 1, (size_t)info.st_size, stream);
    int failure = ferror(stream) ? errno : 0;
    fclose(stream);
    if (failure)
        refuse("cannot read '%s': %s", path, strerror(failure));
    return f;
}

bool file_has(const file *f, size_t offset, const char *text)
{
    size_t length = strlen(text);
    return offset <= f->size && length <= f->size - offset &&
           memcmp(f->bytes + offset, text, length) == 0;
}

uint32_t file_number(const file *f, size_t offset, int width, bool big_endian)
{
    uint32_t number = 0;
    for (int i = 0; i < width; i++) {
        size_t at = offset + (size_t)(big_endian ? i : width - 1 - i);
        number = number << 8 | (at < f->size ? f->bytes[at] : 0U);
    }
    return number;
}

FILE *create_file(const char *path)
{
    FILE *stream = fopen(path, "wb");
    if (!stream)
        refuse("cannot write '%s': %s", path, strerror(errno));
    return stream;
}

void finish_file(FILE *stream, const char *path)
{
    bool failed = ferror(stream);
    if (fclose(stream) != 0 || failed)
        refuse("cannot write '%s': %s", path, strerror(errno));
}

void make_folders(const char *path)
{
    size_t length = strlen(path);
    char *partial = allocate(length + 1, 1);
    for (size_t i = 0; i < length; i++) {
        partial[i] = path[i];
        bool ends_a_name = path[i + 1] == '/' || path[i + 1] == '\0';
        if (ends_a_name && !make_folder(partial))
            refuse("cannot make the folder '%s': %s", partial, strerror(errno));
    }
    release(partial);
}
