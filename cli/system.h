/* What the command does differently on Windows. */
#ifndef CLI_SYSTEM_H
#define CLI_SYSTEM_H

#include <stdbool.h>

/* Call it before anything is read or printed. */
void begin_process(void);

/* True if there now is something of that name. Otherwise errno says why not. */
bool make_folder(const char *path);

#endif
