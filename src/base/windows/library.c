#include "base/library.h"

#include <windows.h>

/* The current folder is not searched, since anyone may have put a file there. */
pt_library *pt_library_open(const char *name)
{
    return (pt_library *)LoadLibraryExA(name, NULL, LOAD_LIBRARY_SEARCH_DEFAULT_DIRS);
}

void pt_library_close(pt_library *library)
{
    if (library)
        FreeLibrary((HMODULE)library);
}

pt_function pt_library_function(pt_library *library, const char *name)
{
    return (pt_function)GetProcAddress((HMODULE)library, name);
}
