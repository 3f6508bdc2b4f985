/* Writing files that other processes may be reading or writing at the same time. */
#ifndef PT_BASE_STORE_H
#define PT_BASE_STORE_H

#include "base/bytes.h"

/* A folder that only its holder may write to. Readers need no lock. */
typedef struct pt_store {
    intptr_t lock;      /* The system's handle for it. */
    const char *folder; /* Borrowed until it is unlocked. */
} pt_store;

/* Makes the folder if that alone is missing. False if it cannot be opened, or if another writer
 * keeps it for more than a second. A process that dies gives it up. */
bool pt_store_lock(const char *folder, pt_store *store);
void pt_store_unlock(pt_store store);

/* Gives a file these contents in one step: a reader, or a crash, meets the old ones or the new. A
 * crash may leave one draft behind, which the next call takes over. False if the file is as it was.
 */
bool pt_store_replace(pt_store store, const char *name, pt_bytes contents);

#endif
