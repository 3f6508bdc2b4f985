/* Shared libraries that are opened at run time. */
#ifndef PT_BASE_LIBRARY_H
#define PT_BASE_LIBRARY_H

typedef struct pt_library pt_library;
typedef void (*pt_function)(void);

/* NULL if the system has no library of that name. Its symbols stay out of the process's own. */
pt_library *pt_library_open(const char *name);
void pt_library_close(pt_library *library); /* Accepts NULL. */

/* NULL if it has none of that name. */
pt_function pt_library_function(pt_library *library, const char *name);

#endif
