/* The thread pool: a leader, which is whoever calls, and workers that share its jobs.
 *
 * A job is a range of independent items, cut into tiles. Each thread starts on its own contiguous
 * share, so that it meets the same rows from one layer to the next, and then steals from the ends
 * of the others. The leader waits for tiles and never for threads, so a worker that is asleep or
 * has lost its processor delays nothing that it has not begun. */
#ifndef PT_CPU_TEAM_H
#define PT_CPU_TEAM_H

#include "base/memory.h"

typedef struct pt_team pt_team;

/* Does the items from `first` to before `end`. `workspace` is the running thread's own. Its first
 * int64 is 0 unless the thread has come straight from other items of the job, so that the work can
 * note there what it has left ready in the rest. */
typedef void (*pt_work)(const void *state, int64_t first, int64_t end, void *workspace);

typedef struct pt_job {
    pt_work run;
    const void *state;
    int64_t items, tiles;  /* There are no more tiles than items, and fewer than 2^31. */
    char *workspaces;      /* One for each thread, */
    size_t workspace_size; /* this far apart. */
} pt_job;

/* `threads` counts the leader. */
pteron_status pt_team_create(const pteron_allocator *allocator, uint32_t threads, pt_team **out,
                             pteron_error *err);
void pt_team_free(pt_team *team);

/* Makes the caller the leader, and keeps the workers awake until it leaves. It returns NULL, which
 * the next two take as a team of the caller alone, if the workers have a leader already. */
pt_team *pt_team_enter(pt_team *team);
void pt_team_run(pt_team *team, const pt_job *job);
void pt_team_leave(pt_team *team);

/* As memcpy, for a caller that is not the leader. The workers share a large one if they are free.
 */
void pt_team_copy(pt_team *team, void *to, const void *from, size_t size);

#endif
