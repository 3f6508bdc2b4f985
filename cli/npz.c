#include "npz.h"

#include "checksum.h"
#include "npy.h"
#include "report.h"

#include <limits.h>
#include <stb/stb_image.h>
#include <string.h>

#define LOCAL_MAGIC "PK\3\4"
#define ENTRY_MAGIC "PK\1\2"
#define END_MAGIC "PK\5\6"
#define WIDE_LOCATOR_MAGIC "PK\6\7"
#define SUFFIX ".npy"

/* Where the fields are in zip's records: the end of the archive and its 64-bit forms, an entry of
 * the directory, and the header before a member's bytes. */
enum {
    END_DIRECTORY = 16,
    END_BYTES = 22,
    LOCATOR_END = 8,
    LOCATOR_BYTES = 20,
    WIDE_DIRECTORY = 48
};
enum {
    ENTRY_FLAGS = 8,
    ENTRY_METHOD = 10,
    ENTRY_CHECKSUM = 16,
    ENTRY_PACKED_SIZE = 20,
    ENTRY_SIZE = 24,
    ENTRY_NAME_LENGTH = 28,
    ENTRY_EXTRA_LENGTH = 30,
    ENTRY_COMMENT_LENGTH = 32,
    ENTRY_HEADER = 42,
    ENTRY_BYTES = 46,
};
enum { LOCAL_NAME_LENGTH = 26, LOCAL_EXTRA_LENGTH = 28, LOCAL_BYTES = 30 };
enum { EXTRA_WIDE_SIZES = 1, FLAG_ENCRYPTED = 1, METHOD_STORED = 0, METHOD_DEFLATED = 8 };
enum { BEST_DEFLATE_RATIO = 1032 };

bool is_npz(const file *f)
{
    return file_has(f, 0, LOCAL_MAGIC) || file_has(f, 0, END_MAGIC);
}

static size_t read_16(const file *f, size_t at)
{
    return file_number(f, at, 2, false);
}

static uint32_t read_32(const file *f, size_t at)
{
    return file_number(f, at, 4, false);
}

static uint64_t read_64(const file *f, size_t at)
{
    return (uint64_t)read_32(f, at + 4) << 32 | read_32(f, at);
}

static size_t inside(const file *f, uint64_t offset)
{
    if (offset > f->size)
        refuse("'%s' is damaged: it refers to byte %" PRIu64 " of %zu", f->path, offset, f->size);
    return (size_t)offset;
}

static size_t find_directory(const file *f)
{
    for (size_t back = END_BYTES; back <= f->size && back <= END_BYTES + UINT16_MAX; back++) {
        size_t end = f->size - back;
        if (!file_has(f, end, END_MAGIC))
            continue;
        if (end < LOCATOR_BYTES || !file_has(f, end - LOCATOR_BYTES, WIDE_LOCATOR_MAGIC))
            return inside(f, read_32(f, end + END_DIRECTORY));
        size_t wide_end = inside(f, read_64(f, end - LOCATOR_BYTES + LOCATOR_END));
        return inside(f, read_64(f, wide_end + WIDE_DIRECTORY));
    }
    refuse("'%s' is cut short: it is a zip archive with no directory at its end", f->path);
}

static size_t entry_after(const file *f, size_t at)
{
    return inside(f, (uint64_t)at + ENTRY_BYTES + read_16(f, at + ENTRY_NAME_LENGTH) +
                         read_16(f, at + ENTRY_EXTRA_LENGTH) +
                         read_16(f, at + ENTRY_COMMENT_LENGTH));
}

/* A field that is all ones has its value among the extras, which are a tag, a length and bytes. */
static void widen(const file *f, size_t at, size_t end, array_entry *array)
{
    while (at < end && read_16(f, at) != EXTRA_WIDE_SIZES)
        at += 4 + read_16(f, at + 2);
    uint64_t *fields[] = {&array->size, &array->packed_size, &array->header_at};
    for (size_t i = 0, used = 0; at < end && i < COUNT(fields); i++)
        if (*fields[i] == UINT32_MAX)
            *fields[i] = read_64(f, at + 4 + 8 * used++);
}

static bool name_ends_with(const file *f, size_t entry, const char *ending)
{
    size_t length = read_16(f, entry + ENTRY_NAME_LENGTH);
    return length >= strlen(ending) &&
           file_has(f, entry + ENTRY_BYTES + length - strlen(ending), ending);
}

static array_entry read_entry(const file *f, size_t at)
{
    size_t length = read_16(f, at + ENTRY_NAME_LENGTH), extras = at + ENTRY_BYTES + length;
    array_entry array = {
        .name = memcpy(allocate(length, 1), f->bytes + at + ENTRY_BYTES, length - strlen(SUFFIX)),
        .flags = (uint32_t)read_16(f, at + ENTRY_FLAGS),
        .method = (uint32_t)read_16(f, at + ENTRY_METHOD),
        .checksum = read_32(f, at + ENTRY_CHECKSUM),
        .size = read_32(f, at + ENTRY_SIZE),
        .packed_size = read_32(f, at + ENTRY_PACKED_SIZE),
        .header_at = read_32(f, at + ENTRY_HEADER),
    };
    widen(f, extras, extras + read_16(f, at + ENTRY_EXTRA_LENGTH), &array);
    return array;
}

archive open_npz(const file *f)
{
    size_t first = find_directory(f), count = 0;
    for (size_t at = first; file_has(f, at, ENTRY_MAGIC); at = entry_after(f, at)) {
        if (name_ends_with(f, at, "data.pkl"))
            refuse("'%s' is a PyTorch checkpoint, want arrays that numpy.savez wrote", f->path);
        count += name_ends_with(f, at, SUFFIX);
    }
    if (!count)
        refuse("'%s' is a zip archive with no .npy file in it, want arrays that numpy.savez wrote",
               f->path);
    archive a = {f, allocate(count, sizeof *a.arrays)};
    for (size_t at = first; a.count < count; at = entry_after(f, at))
        if (name_ends_with(f, at, SUFFIX))
            a.arrays[a.count++] = read_entry(f, at);
    return a;
}

void close_npz(archive *a)
{
    for (size_t i = 0; i < a->count; i++)
        release(a->arrays[i].name);
    release(a->arrays);
}

/* Returns where the member's bytes start. */
static size_t find_member(const file *f, const array_entry *array)
{
    size_t header = inside(f, array->header_at);
    if (!file_has(f, header, LOCAL_MAGIC))
        refuse("'%s' is damaged: array '%s' is not where its directory says", f->path, array->name);
    size_t at = inside(f, (uint64_t)header + LOCAL_BYTES + read_16(f, header + LOCAL_NAME_LENGTH) +
                              read_16(f, header + LOCAL_EXTRA_LENGTH));
    inside(f, (uint64_t)at + inside(f, array->packed_size));
    if (array->flags & FLAG_ENCRYPTED)
        refuse("'%s' is encrypted, want an archive as NumPy writes it", f->path);
    if (array->method != METHOD_STORED && array->method != METHOD_DEFLATED)
        refuse("'%s' is compressed by zip's method %" PRIu32 ", want deflate or none", f->path,
               array->method);
    if (array->size >
        array->packed_size * (array->method == METHOD_STORED ? 1 : BEST_DEFLATE_RATIO))
        refuse("'%s' is damaged: %" PRIu64 " bytes cannot hold the %" PRIu64 " of array '%s'",
               f->path, array->packed_size, array->size, array->name);
    return at;
}

/* stb_image looks a few bytes past the end of the stream, so it is shown the rest of the file. */
static uint8_t *inflated(const file *f, size_t at, const array_entry *array)
{
    if (array->size >= INT_MAX)
        refuse("'%s' has an array of %" PRIu64
               " bytes, want under 2 GB or numpy.savez's own, with no compression",
               f->path, array->size);
    int size = (int)array->size, rest = f->size - at < INT_MAX ? (int)(f->size - at) : INT_MAX;
    char *bytes = allocate((size_t)size, 1);
    if (stbi_zlib_decode_noheader_buffer(bytes, size, (const char *)f->bytes + at, rest) != size)
        refuse("'%s' is damaged: array '%s' does not inflate to its %d bytes", f->path, array->name,
               size);
    return (uint8_t *)bytes;
}

pteron_tensor read_npz_array(const archive *a, const array_entry *array)
{
    const file *f = a->source;
    size_t at = find_member(f, array);
    uint8_t *copy = array->method == METHOD_DEFLATED ? inflated(f, at, array) : NULL;
    phrase place = {""};
    append(&place, "%.300s/%s" SUFFIX, f->path, array->name);
    file member = {place.text, copy ? copy : f->bytes + at, (size_t)array->size};
    check_sum(member.path, member.bytes, member.size, array->checksum);
    if (!is_npy(&member))
        refuse("'%s' is damaged: it does not start as a .npy file does", member.path);
    pteron_tensor t = read_npy(&member);
    release(copy);
    return t;
}
