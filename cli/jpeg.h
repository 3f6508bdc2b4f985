/* What the command reads of a JPEG file for itself, before stb_image decodes it. */
#ifndef CLI_JPEG_H
#define CLI_JPEG_H

#include "file.h"

bool is_jpeg(const file *f);

/* Refuses the kinds that stb_image lacks, and a Huffman table of more than 256 codes, which
 * overruns the arrays of its version 2.27. */
void check_jpeg(const file *f);

/* The part of the file that is its EXIF, or an empty one. */
file jpeg_exif(const file *f);

#endif
