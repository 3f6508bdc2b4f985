#include "picture.h"

#include "report.h"

#include <limits.h>
#include <stb/stb_image.h>
#include <stdlib.h>
#include <string.h>

#define PNG_MAGIC "\x89PNG\r\n\x1a\n"
#define JPEG_MAGIC "\xff\xd8\xff"

enum {
    MOST_PIXELS = 1 << 28, /* Above any camera's, and low enough that a header cannot bluff. */
    JPEG_APP1 = 0xffe1,
    JPEG_START_OF_SCAN = 0xffda,
    EXIF_PREFIX_BYTES = 10, /* A segment's marker and length, then "Exif" and two NULs. */
    EXIF_ENTRY_BYTES = 12,
    EXIF_ORIENTATION_TAG = 0x0112,
};

/* How to find an upright pixel in the stored picture: swap its coordinates, then mirror them. */
typedef struct orientation {
    bool swaps, mirrors_x, mirrors_y;
} orientation;

static const orientation ORIENTATIONS[] = {
    [2] = {false, true, false}, [3] = {false, true, true}, [4] = {false, false, true},
    [5] = {true, false, false}, [6] = {true, false, true}, [7] = {true, true, true},
    [8] = {true, true, false},
};

bool is_picture(const file *f)
{
    return file_has(f, 0, PNG_MAGIC) || file_has(f, 0, JPEG_MAGIC);
}

/* EXIF is a small TIFF file, whose first directory may have the tag. */
static uint32_t tiff_orientation(const file *tiff)
{
    bool big_endian = file_has(tiff, 0, "MM");
    size_t directory = file_number(tiff, 4, 4, big_endian);
    size_t count = file_number(tiff, directory, 2, big_endian);
    for (size_t entry = directory + 2; count--; entry += EXIF_ENTRY_BYTES)
        if (file_number(tiff, entry, 2, big_endian) == EXIF_ORIENTATION_TAG)
            return file_number(tiff, entry + 8, 2, big_endian);
    return 0;
}

static uint32_t jpeg_orientation(const file *f)
{
    for (size_t at = 2; at + EXIF_PREFIX_BYTES < f->size;
         at += 2 + file_number(f, at + 2, 2, true)) {
        uint32_t marker = file_number(f, at, 2, true);
        size_t tiff_at = at + EXIF_PREFIX_BYTES;
        if (marker == JPEG_START_OF_SCAN)
            break;
        if (marker == JPEG_APP1 && file_has(f, at + 4, "Exif"))
            return tiff_orientation(&(file){f->path, f->bytes + tiff_at, f->size - tiff_at});
    }
    return 0;
}

static picture turn_upright(picture stored, orientation o)
{
    picture upright = stored;
    if (o.swaps) {
        upright.width = stored.height;
        upright.height = stored.width;
    }
    size_t depth = (size_t)stored.channels;
    uint8_t *to = upright.pixels = allocate((size_t)stored.width * (size_t)stored.height, depth);
    for (int y = 0; y < upright.height; y++)
        for (int x = 0; x < upright.width; x++, to += depth) {
            int column = o.swaps ? y : x, row = o.swaps ? x : y;
            column = o.mirrors_x ? stored.width - 1 - column : column;
            row = o.mirrors_y ? stored.height - 1 - row : row;
            memcpy(to, stored.pixels + (size_t)(row * stored.width + column) * depth, depth);
        }
    free(stored.pixels);
    return upright;
}

picture read_picture(const file *f, int channels)
{
    picture p = {.channels = channels};
    int stored_channels, size = f->size < INT_MAX ? (int)f->size : INT_MAX;
    if (stbi_info_from_memory(f->bytes, size, &p.width, &p.height, &stored_channels) &&
        (int64_t)p.width * p.height > MOST_PIXELS)
        refuse("'%s' is %dx%d, want at most %d pixels", f->path, p.width, p.height, MOST_PIXELS);
    p.pixels =
        stbi_load_from_memory(f->bytes, size, &p.width, &p.height, &stored_channels, channels);
    if (!p.pixels)
        refuse("the picture '%s' is damaged, cut short or of a rare kind (%s)", f->path,
               stbi_failure_reason() ? stbi_failure_reason() : "no reason given");
    uint32_t code = file_has(f, 0, JPEG_MAGIC) ? jpeg_orientation(f) : 0;
    return code > 1 && code < COUNT(ORIENTATIONS) ? turn_upright(p, ORIENTATIONS[code]) : p;
}
