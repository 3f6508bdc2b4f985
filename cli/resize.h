/* Bilinear resizing with antialiasing, which is what Pillow and torchvision train with. */
#ifndef CLI_RESIZE_H
#define CLI_RESIZE_H

#include "picture.h"

/* A part of a picture, in pixels. */
typedef struct region {
    double left, top, width, height;
} region;

/* The largest region in the middle of the picture that has the proportions `width` : `height`. */
region centre_region(const picture *p, size_t width, size_t height);

/* Returns `height` rows of `width` pixels, from 0 to 255 and not rounded, for release(). */
float *resize(const picture *p, region r, size_t width, size_t height);

#endif
