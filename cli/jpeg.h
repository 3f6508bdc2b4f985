/* What the command reads of a JPEG file for itself, before stb_image decodes it. */
#ifndef CLI_JPEG_H
#define CLI_JPEG_H

#include "file.h"

bool is_jpeg(const file *f);

/* Refuses a Huffman table of more than 256 codes, which overruns stb_image 2.27's arrays. */
void check_jpeg(const file *f);

/* EXIF's number for how the picture is turned, or 0 if the file has none. */
uint32_t jpeg_orientation(const file *f);

#endif
