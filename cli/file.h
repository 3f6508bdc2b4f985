/* The files that the command reads and writes for itself. */
#ifndef CLI_FILE_H
#define CLI_FILE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

typedef struct file {
    const char *path;
    uint8_t *bytes; /* For release(). A NUL follows the last. */
    size_t size;
} file;

file read_file(const char *path);

/* Whether the bytes at `offset` are those of `text`. */
bool file_has(const file *f, size_t offset, const char *text);

/* The unsigned number in `width` bytes at `offset`. Bytes past the end read as 0. */
uint32_t file_number(const file *f, size_t offset, int width, bool big_endian);

/* Opens a file for writing. The second closes it, and refuses if anything was not written. */
FILE *create_file(const char *path);
void finish_file(FILE *stream, const char *path);

/* Makes a folder and those above it, where they are missing. */
void make_folders(const char *path);

#endif
