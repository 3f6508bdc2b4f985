#include "jpeg.h"

#include "report.h"

enum {
    MARKER_PREFIX = 0xff,
    MARKER_BASELINE_FRAME = 0xc0,
    MARKER_LOSSLESS_FRAME = 0xc3,
    MARKER_HUFFMAN_TABLES = 0xc4,
    MARKER_LAST_FRAME = 0xcf,
    MARKER_FIRST_RESTART = 0xd0,
    MARKER_END_OF_IMAGE = 0xd9,
    MARKER_APP1 = 0xe1,
};
enum { LONGEST_CODE = 16, MOST_CODES = 256 };
enum { EXIF_PREFIX_BYTES = 6 };

typedef struct segment {
    uint8_t marker;
    size_t start, end; /* Of what follows its length. */
} segment;

bool is_jpeg(const file *f)
{
    return file_has(f, 0, "\xff\xd8\xff");
}

/* Not a stuffed zero or fill, nor a restart or the start of the image, which stand alone. */
static bool starts_a_segment(uint8_t marker)
{
    return marker != 0 && marker != MARKER_PREFIX &&
           (marker < MARKER_FIRST_RESTART || marker > MARKER_END_OF_IMAGE);
}

/* Moves on from `s`, which starts as zeros, past any coded data. False after the last. */
static bool next_segment(const file *f, segment *s)
{
    for (size_t at = s->end; at + 4 <= f->size; at++) {
        uint8_t marker = f->bytes[at] == MARKER_PREFIX ? f->bytes[at + 1] : 0;
        if (marker == MARKER_END_OF_IMAGE)
            break;
        if (starts_a_segment(marker)) {
            *s = (segment){marker, at + 4, at + 2 + file_number(f, at + 2, 2, true)};
            return true;
        }
    }
    return false;
}

/* A table is its number, a count of the codes of each length, and then a byte for each code. */
static void check_huffman_tables(const file *f, segment s)
{
    for (size_t at = s.start; at < s.end;) {
        size_t codes = 0;
        for (size_t length = 1; length <= LONGEST_CODE; length++)
            codes += file_number(f, at + length, 1, true);
        if (codes > MOST_CODES)
            refuse("the picture '%s' is damaged: a Huffman table has %zu codes, want at most %d",
                   f->path, codes, MOST_CODES);
        at += 1 + LONGEST_CODE + codes;
    }
}

/* The frames past the progressive one are lossless, hierarchical or arithmetically coded. */
static void check_frame(const file *f, segment s)
{
    uint32_t bits = file_number(f, s.start, 1, true);
    if (s.marker >= MARKER_LOSSLESS_FRAME)
        refuse("'%s' is a lossless, hierarchical or arithmetically coded JPEG, want a baseline or "
               "progressive one",
               f->path);
    if (bits != 8)
        refuse("'%s' is a JPEG of %" PRIu32 " bits, want 8", f->path, bits);
}

void check_jpeg(const file *f)
{
    for (segment s = {0}; next_segment(f, &s);)
        if (s.marker == MARKER_HUFFMAN_TABLES)
            check_huffman_tables(f, s);
        else if (s.marker >= MARKER_BASELINE_FRAME && s.marker <= MARKER_LAST_FRAME)
            check_frame(f, s);
}

file jpeg_exif(const file *f)
{
    for (segment s = {0}; next_segment(f, &s);) {
        size_t tiff_at = s.start + EXIF_PREFIX_BYTES;
        if (s.marker == MARKER_APP1 && file_has(f, s.start, "Exif") && tiff_at < f->size)
            return (file){f->path, f->bytes + tiff_at, f->size - tiff_at};
    }
    return (file){0};
}
