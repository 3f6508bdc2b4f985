/* Finds files in a zip archive that ends a file. Only stored files are read. */
#ifndef PT_FORMAT_WIRE_ZIP_H
#define PT_FORMAT_WIRE_ZIP_H

#include "base/span.h"

/* Zeroed, it is empty. */
typedef struct pt_zip {
    pt_span file;
    pt_reading *reading;
    pt_bytes directory;
    uint64_t origin; /* Where the archive's offsets count from. */
} pt_zip;

/* Empty if `file` does not end in an archive. */
pt_zip pt_zip_open(pt_span file, pt_reading *reading);

/* Empty if the file is absent, compressed or damaged. */
pt_bytes pt_zip_find(const pt_zip *zip, pt_bytes name);

#endif
