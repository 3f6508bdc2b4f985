#include "png.h"

#include "checksum.h"
#include "report.h"

#define MAGIC "\x89PNG\r\n\x1a\n"

/* A chunk is its length, its name, its contents, and the checksum of those two. */
enum { FIELD_BYTES = 4, FRAME_BYTES = 12, OPTIONAL_BIT = 0x20 };

typedef struct chunk {
    size_t name_at, size, next;
} chunk;

bool is_png(const file *f)
{
    return file_has(f, 0, MAGIC);
}

/* Moves on from `c`, which starts as zeros. False at the chunk that ends the picture. */
static bool next_chunk(const file *f, chunk *c)
{
    size_t at = c->next ? c->next : sizeof MAGIC - 1, size = file_number(f, at, FIELD_BYTES, true);
    if (f->size - at < FRAME_BYTES || size > f->size - at - FRAME_BYTES)
        refuse("the picture '%s' is cut short: it ends inside the chunk at byte %zu", f->path, at);
    *c = (chunk){at + FIELD_BYTES, size, at + FRAME_BYTES + size};
    return !file_has(f, c->name_at, "IEND");
}

void check_png(const file *f)
{
    for (chunk c = {0}; next_chunk(f, &c);)
        if (!(f->bytes[c.name_at] & OPTIONAL_BIT))
            check_sum(f->path, f->bytes + c.name_at, FIELD_BYTES + c.size,
                      file_number(f, c.next - FIELD_BYTES, FIELD_BYTES, true));
}

file png_exif(const file *f)
{
    for (chunk c = {0}; next_chunk(f, &c);)
        if (file_has(f, c.name_at, "eXIf"))
            return (file){f->path, f->bytes + c.name_at + FIELD_BYTES, c.size};
    return (file){0};
}
