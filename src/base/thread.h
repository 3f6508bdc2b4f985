/* The operating system's threads and locks. */
#ifndef PT_BASE_THREAD_H
#define PT_BASE_THREAD_H

#include <pthread.h>

typedef pthread_mutex_t pt_mutex;
#define PT_MUTEX_INIT ((pt_mutex)PTHREAD_MUTEX_INITIALIZER)

static inline void pt_mutex_lock(pt_mutex *mutex)
{
    pthread_mutex_lock(mutex);
}

static inline void pt_mutex_unlock(pt_mutex *mutex)
{
    pthread_mutex_unlock(mutex);
}

static inline void pt_mutex_destroy(pt_mutex *mutex)
{
    pthread_mutex_destroy(mutex);
}

#endif
