/* Writing files that other processes may be reading or writing at the same time. */
#ifndef PT_BASE_STORE_H
#define PT_BASE_STORE_H

#include "base/bytes.h"

/* Gives a file these contents in one step: a reader, or a crash, meets the old ones or the new. It
 * makes the folder if that alone is missing. False if the file is as it was. */
bool pt_store_replace(const char *folder, const char *name, pt_bytes contents);

#endif
