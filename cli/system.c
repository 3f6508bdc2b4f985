#include "system.h"

#include <errno.h>
#include <sys/stat.h>

#ifdef _WIN32
#include <direct.h>
#include <windows.h>

/* utf8.manifest makes arguments and paths UTF-8. */
void begin_process(void)
{
    SetConsoleOutputCP(CP_UTF8);
}

/* A drive cannot be made, and gives another error than a folder that is there. */
bool make_folder(const char *path)
{
    return _mkdir(path) == 0 || errno == EEXIST || (path[0] && path[1] == ':' && !path[2]);
}
#else
#include <signal.h>

/* A closed pipe or a limit on file size is then an error to report, and not a signal. */
void begin_process(void)
{
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
}

bool make_folder(const char *path)
{
    return mkdir(path, 0777) == 0 || errno == EEXIST;
}
#endif
