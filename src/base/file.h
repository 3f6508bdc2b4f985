/* Read-only files, mapped into memory. */
#ifndef PT_BASE_FILE_H
#define PT_BASE_FILE_H

#include "base/bytes.h"
#include "base/error.h"

bool pt_path_is_folder(const char *path);

/* An empty file maps to no bytes. The error names the path. */
pteron_status pt_file_map(const char *path, pt_bytes *out, pteron_error *err);

/* The same for a path relative to `folder`. One that leads outside it, by a link too, is refused.
 */
pteron_status pt_file_map_inside(const char *folder, const char *relative, pt_bytes *out,
                                 pteron_error *err);

/* Gives back the whole pages within part of a mapping. Touching them reads them in again. */
void pt_file_evict(pt_bytes part);

void pt_file_unmap(pt_bytes bytes);

#endif
