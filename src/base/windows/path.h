/* UTF-8 paths as Windows takes them, whatever the app's code page. */
#ifndef PT_BASE_WINDOWS_PATH_H
#define PT_BASE_WINDOWS_PATH_H

#include "base/error.h"

#include <windows.h>

enum { PT_PATH_UNITS = 4096 };

typedef struct pt_wide_path {
    wchar_t text[PT_PATH_UNITS];
} pt_wide_path;

/* False, with the thread's last error set, if the path is too long or is not UTF-8. */
bool pt_wide_path_of(pt_wide_path *out, const char *format, ...) PT_PRINTF(2, 3);

#endif
