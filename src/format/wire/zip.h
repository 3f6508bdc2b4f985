/* Finds files in a zip archive that ends a range of bytes. Only stored files are read. */
#ifndef PT_FORMAT_WIRE_ZIP_H
#define PT_FORMAT_WIRE_ZIP_H

#include "base/bytes.h"

/* Zeroed, it is empty. */
typedef struct pt_zip {
    pt_bytes bytes;
    pt_bytes directory;
    uint64_t origin; /* Where the archive's offsets count from. */
} pt_zip;

/* Empty if `bytes` does not end in an archive. */
pt_zip pt_zip_open(pt_bytes bytes);

/* Empty if the file is absent, compressed or damaged. */
pt_bytes pt_zip_find(const pt_zip *zip, pt_bytes name);

#endif
