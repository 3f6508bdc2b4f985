#include "base/windows/path.h"

#include <stdio.h>

bool pt_wide_path_of(pt_wide_path *out, const char *format, ...)
{
    char path[PT_PATH_UNITS];
    va_list args;
    va_start(args, format);
    int length = vsnprintf(path, sizeof path, format, args);
    va_end(args);
    SetLastError(ERROR_FILENAME_EXCED_RANGE);
    return length >= 0 && length < PT_PATH_UNITS &&
           MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, path, -1, out->text, PT_PATH_UNITS);
}
