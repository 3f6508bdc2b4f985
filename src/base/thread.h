/* The operating system's threads and locks. */
#ifndef PT_BASE_THREAD_H
#define PT_BASE_THREAD_H

#include <pthread.h>
#include <sched.h>
#include <stdbool.h>
#include <stdint.h>
#include <unistd.h>

typedef pthread_mutex_t pt_mutex;
#define PT_MUTEX_INIT ((pt_mutex)PTHREAD_MUTEX_INITIALIZER)

static inline void pt_mutex_lock(pt_mutex *mutex)
{
    pthread_mutex_lock(mutex);
}

static inline bool pt_mutex_try_lock(pt_mutex *mutex)
{
    return pthread_mutex_trylock(mutex) == 0;
}

static inline void pt_mutex_unlock(pt_mutex *mutex)
{
    pthread_mutex_unlock(mutex);
}

static inline void pt_mutex_destroy(pt_mutex *mutex)
{
    pthread_mutex_destroy(mutex);
}

typedef pthread_cond_t pt_condition;
#define PT_CONDITION_INIT ((pt_condition)PTHREAD_COND_INITIALIZER)

static inline void pt_condition_wait(pt_condition *condition, pt_mutex *mutex)
{
    pthread_cond_wait(condition, mutex);
}

static inline void pt_condition_wake_all(pt_condition *condition)
{
    pthread_cond_broadcast(condition);
}

static inline void pt_condition_destroy(pt_condition *condition)
{
    pthread_cond_destroy(condition);
}

typedef pthread_t pt_thread;

/* The new thread blocks every signal, which leaves them to the application's own threads. */
bool pt_thread_start(pt_thread *thread, void *(*body)(void *), void *argument);

static inline void pt_thread_join(pt_thread thread)
{
    pthread_join(thread, NULL);
}

/* Offers the processor to any other thread that is ready to run. */
static inline void pt_thread_yield(void)
{
    sched_yield();
}

/* Tells the processor that this is a spin loop. */
static inline void pt_thread_pause(void)
{
#if defined(__x86_64__) || defined(__i386__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb");
#endif
}

/* Differs in a forked child, which has none of its parent's other threads. */
static inline int64_t pt_process_id(void)
{
    return getpid();
}

int64_t pt_monotonic_ns(void);

/* How many threads this process can keep running, given its affinity and its cgroup's quota. */
uint32_t pt_processor_count(void);

/* The processors' worth of time, rounded up, that the cgroups listed in the file `membership` and
 * their ancestors allow, with the hierarchies mounted at `root`. UINT32_MAX if there is no limit.
 */
uint32_t pt_cgroup_quota(const char *membership, const char *root);

#endif
