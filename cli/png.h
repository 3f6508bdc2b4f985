/* What the command reads of a PNG file for itself, before stb_image decodes it. */
#ifndef CLI_PNG_H
#define CLI_PNG_H

#include "file.h"

bool is_png(const file *f);

/* Refuses a file whose pixels fail their checksum, which stb_image does not look at. */
void check_png(const file *f);

/* The part of the file that is its EXIF, or an empty one. */
file png_exif(const file *f);

#endif
