#include "format/wire/zip.h"

#include "base/names.h"

/* The places of fields in the three kinds of record, and the lengths of their fixed parts. */
enum { END_DIRECTORY_SIZE = 12, END_DIRECTORY_OFFSET = 16, END_COMMENT_SIZE = 20, END_LENGTH = 22 };
enum {
    ENTRY_METHOD = 10,
    ENTRY_SIZE = 20,
    ENTRY_NAME_SIZE = 28,
    ENTRY_EXTRA_SIZE = 30,
    ENTRY_COMMENT_SIZE = 32,
    ENTRY_HEADER_OFFSET = 42,
    ENTRY_LENGTH = 46,
};
enum { HEADER_NAME_SIZE = 26, HEADER_EXTRA_SIZE = 28, HEADER_LENGTH = 30 };
enum { METHOD_STORED = 0 };

static pt_bytes read_part(const pt_zip *zip, uint64_t offset, uint64_t size)
{
    pt_span part;
    pt_span_part(zip->file, offset, size, &part);
    return pt_span_read(part, zip->reading);
}

pt_zip pt_zip_open(pt_span file, pt_reading *reading)
{
    pt_zip zip = {file, reading};
    size_t length = file.bytes.size;
    for (size_t comment = 0; comment <= UINT16_MAX && comment + END_LENGTH <= length; comment++) {
        size_t end = length - END_LENGTH - comment;
        if (!pt_bytes_equal(read_part(&zip, end, 1), "P"))
            continue;
        pt_bytes record = read_part(&zip, end, END_LENGTH);
        uint64_t size = pt_bytes_uint(record, END_DIRECTORY_SIZE, 4);
        if (!pt_bytes_match(record, 0, "PK\5\6") ||
            pt_bytes_uint(record, END_COMMENT_SIZE, 2) != comment || size > end)
            continue;
        /* A writer may count offsets from the start of the archive or of what it is appended to. */
        zip.origin = end - size - pt_bytes_uint(record, END_DIRECTORY_OFFSET, 4);
        zip.directory = read_part(&zip, end - size, size);
        break;
    }
    return zip;
}

static pt_bytes contents(const pt_zip *zip, uint64_t entry)
{
    uint64_t at = zip->origin + pt_bytes_uint(zip->directory, entry + ENTRY_HEADER_OFFSET, 4);
    pt_bytes header = read_part(zip, at, HEADER_LENGTH);
    if (!pt_bytes_match(header, 0, "PK\3\4") ||
        pt_bytes_uint(zip->directory, entry + ENTRY_METHOD, 2) != METHOD_STORED)
        return (pt_bytes){0};
    at += HEADER_LENGTH + pt_bytes_uint(header, HEADER_NAME_SIZE, 2) +
          pt_bytes_uint(header, HEADER_EXTRA_SIZE, 2);
    return read_part(zip, at, pt_bytes_uint(zip->directory, entry + ENTRY_SIZE, 4));
}

pt_bytes pt_zip_find(const pt_zip *zip, pt_bytes name)
{
    for (uint64_t entry = 0; name.size && pt_bytes_match(zip->directory, entry, "PK\1\2");) {
        uint64_t name_size = pt_bytes_uint(zip->directory, entry + ENTRY_NAME_SIZE, 2);
        pt_bytes found;
        if (pt_bytes_part(zip->directory, entry + ENTRY_LENGTH, name_size, &found) &&
            pt_name_same(found, name))
            return contents(zip, entry);
        entry += ENTRY_LENGTH + name_size +
                 pt_bytes_uint(zip->directory, entry + ENTRY_EXTRA_SIZE, 2) +
                 pt_bytes_uint(zip->directory, entry + ENTRY_COMMENT_SIZE, 2);
    }
    return (pt_bytes){0};
}
