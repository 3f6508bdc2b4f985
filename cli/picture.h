/* Decoding PNG and JPEG files. */
#ifndef CLI_PICTURE_H
#define CLI_PICTURE_H

#include "file.h"

/* Rows from the top, with the channels of a pixel together. */
typedef struct picture {
    uint8_t *pixels; /* For release(). */
    int width, height, channels;
} picture;

bool is_picture(const file *f);

/* The picture as grey (1 channel) or RGB (3), upright as its EXIF says, and without its alpha. */
picture read_picture(const file *f, int channels);

#endif
