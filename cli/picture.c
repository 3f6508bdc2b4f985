#include "picture.h"

#include "jpeg.h"
#include "png.h"
#include "report.h"

#include <limits.h>
#include <stb/stb_image.h>
#include <string.h>

enum { MOST_PIXELS = 1 << 28 }; /* Above any camera's. A few bytes of header can claim more. */
enum { EXIF_ENTRY_BYTES = 12, EXIF_ORIENTATION_TAG = 0x0112 };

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
    return is_png(f) || is_jpeg(f);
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
    release(stored.pixels);
    return upright;
}

picture read_picture(const file *f, int channels)
{
    (is_jpeg(f) ? check_jpeg : check_png)(f);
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
    file exif = is_jpeg(f) ? jpeg_exif(f) : png_exif(f);
    uint32_t code = tiff_orientation(&exif);
    return code > 1 && code < COUNT(ORIENTATIONS) ? turn_upright(p, ORIENTATIONS[code]) : p;
}
