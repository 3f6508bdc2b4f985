#include "base/library.h"

#include <dlfcn.h>

pt_library *pt_library_open(const char *name)
{
    return dlopen(name, RTLD_NOW | RTLD_LOCAL);
}

void pt_library_close(pt_library *library)
{
    if (library)
        dlclose(library);
}

pt_function pt_library_function(pt_library *library, const char *name)
{
    return (pt_function)dlsym(library, name);
}
