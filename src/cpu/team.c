/* Sharing out tiles, and waiting for them: by spinning, then by yielding, then asleep. */
#include "cpu/team.h"

#include "base/checked.h"
#include "base/thread.h"

#include <stdalign.h>
#include <stdatomic.h>

enum {
    SPINS_BEFORE_YIELD = 256,
    PATIENCE_IN_RUN_NS = 5000000, /* Outlasts the serial jobs of a network. */
    PATIENCE_BETWEEN_RUNS_NS = 200000,
    CACHE_LINE = 64,
};

typedef struct member {
    /* The tiles left in its share: the first in the low half, and their end in the high half. A
     * thread reads the job only once it holds a tile, which keeps that job from ending. */
    alignas(CACHE_LINE) _Atomic uint64_t share;
    pt_team *team;
    pt_thread thread;
} member;

struct pt_team {
    pteron_allocator allocator;
    uint32_t size;
    int64_t process;
    pt_mutex leadership, bed;
    pt_condition alarm;

    alignas(CACHE_LINE) atomic_bool has_leader;
    atomic_bool is_closing;
    atomic_uint sleepers;

    alignas(CACHE_LINE) pt_job job;
    _Atomic int64_t unfinished;

    member members[]; /* The first is the leader. */
};

static bool has_tiles(uint64_t share)
{
    return (uint32_t)share < share >> 32;
}

/* The first tile of a share, or its last; -1 if it has none. */
static int64_t take(member *from, bool first)
{
    uint64_t share = atomic_load(&from->share);
    while (has_tiles(share)) {
        uint64_t rest = first ? share + 1 : share - ((uint64_t)1 << 32);
        if (atomic_compare_exchange_weak(&from->share, &share, rest))
            return first ? (int64_t)(uint32_t)share : (int64_t)(rest >> 32);
    }
    return -1;
}

static int64_t first_item(const pt_job *job, int64_t tile)
{
    return job->items / job->tiles * tile + job->items % job->tiles * tile / job->tiles;
}

static char *begin(const pt_job *job, uint32_t thread)
{
    if (!job->workspace_size) /* Kernels add offsets of 0 to it, which C forbids of NULL. */
        return job->workspaces;
    return memset(job->workspaces + thread * job->workspace_size, 0, sizeof(int64_t));
}

static void work(pt_team *team, uint32_t self)
{
    const pt_job *job = &team->job;
    int64_t finished = 0;
    char *workspace = NULL;
    for (uint32_t i = 0; i < team->size; i++) {
        member *from = &team->members[(self + i) % team->size];
        for (int64_t tile; (tile = take(from, i == 0)) >= 0; finished++) {
            workspace = finished ? workspace : begin(job, self);
            job->run(job->state, first_item(job, tile), first_item(job, tile + 1), workspace);
        }
    }
    if (finished)
        atomic_fetch_sub(&team->unfinished, finished);
}

static bool is_wanted(member *self)
{
    return has_tiles(atomic_load(&self->share)) || atomic_load(&self->team->is_closing);
}

static bool spin_until_wanted(member *self)
{
    for (int i = 0; i < SPINS_BEFORE_YIELD; i++) {
        if (is_wanted(self))
            return true;
        pt_thread_pause();
    }
    int64_t start = pt_monotonic_ns();
    while (!is_wanted(self)) {
        bool in_run = atomic_load(&self->team->has_leader);
        if (pt_monotonic_ns() - start > (in_run ? PATIENCE_IN_RUN_NS : PATIENCE_BETWEEN_RUNS_NS))
            return false;
        pt_thread_yield();
    }
    return true;
}

/* The worker counts itself before it looks at its share, and the leader fills the share before it
 * looks at the count, so one of them always sees the other. */
static void sleep_once(member *self)
{
    pt_team *team = self->team;
    pt_mutex_lock(&team->bed);
    atomic_fetch_add(&team->sleepers, 1);
    if (!is_wanted(self))
        pt_condition_wait(&team->alarm, &team->bed);
    pt_mutex_unlock(&team->bed);
}

static void wake_sleepers(pt_team *team)
{
    if (!atomic_load(&team->sleepers))
        return;
    pt_mutex_lock(&team->bed);
    atomic_store(&team->sleepers, 0);
    pt_condition_wake_all(&team->alarm);
    pt_mutex_unlock(&team->bed);
}

static void *serve(void *argument)
{
    member *self = argument;
    pt_team *team = self->team;
    while (!atomic_load(&team->is_closing)) {
        if (!spin_until_wanted(self))
            sleep_once(self);
        else if (!atomic_load(&team->is_closing))
            work(team, (uint32_t)(self - team->members));
    }
    return NULL;
}

pteron_status pt_team_create(const pteron_allocator *allocator, uint32_t threads, pt_team **out,
                             pteron_error *err)
{
    size_t bytes = sizeof(pt_team) + threads * sizeof(member);
    pt_team *team = pt_allocate_zeroed(allocator, 1, bytes);
    *out = NULL;
    if (!team)
        return pt_fail_memory(err, bytes);
    team->allocator = *allocator;
    team->process = pt_process_id();
    team->leadership = PT_MUTEX_INIT;
    team->bed = PT_MUTEX_INIT;
    team->alarm = PT_CONDITION_INIT;
    for (team->size = 1; team->size < threads; team->size++) {
        member *worker = &team->members[team->size];
        worker->team = team;
        if (!pt_thread_start(&worker->thread, serve, worker)) {
            uint32_t started = team->size;
            pt_team_free(team);
            return pt_fail(err, PTERON_NO_MEMORY,
                           "the system allowed %" PRIu32 " threads, wanted %" PRIu32, started,
                           threads);
        }
    }
    *out = team;
    return PTERON_OK;
}

/* A forked child has no workers, and may have inherited their locks in any state. */
static bool has_workers(const pt_team *team)
{
    return team->size > 1 && team->process == pt_process_id();
}

void pt_team_free(pt_team *team)
{
    if (!team)
        return;
    if (has_workers(team)) {
        atomic_store(&team->is_closing, true);
        wake_sleepers(team);
        for (uint32_t i = 1; i < team->size; i++)
            pt_thread_join(team->members[i].thread);
        pt_condition_destroy(&team->alarm);
        pt_mutex_destroy(&team->bed);
        pt_mutex_destroy(&team->leadership);
    }
    pteron_allocator allocator = team->allocator;
    pt_release(&allocator, team);
}

pt_team *pt_team_enter(pt_team *team)
{
    if (!has_workers(team) || !pt_mutex_try_lock(&team->leadership))
        return NULL;
    atomic_store(&team->has_leader, true);
    return team;
}

void pt_team_leave(pt_team *team)
{
    if (!team)
        return;
    atomic_store(&team->has_leader, false);
    pt_mutex_unlock(&team->leadership);
}

void pt_team_run(pt_team *team, const pt_job *job)
{
    if (!team || job->tiles < 2) {
        job->run(job->state, 0, job->items, begin(job, 0));
        return;
    }
    team->job = *job;
    atomic_store(&team->unfinished, job->tiles);
    uint64_t tiles = (uint64_t)job->tiles, size = team->size;
    for (uint64_t i = size; i--;) {
        uint64_t first = (tiles * i + size - 1) / size, end = (tiles * (i + 1) + size - 1) / size;
        atomic_store(&team->members[i].share, first | end << 32);
    }
    wake_sleepers(team);
    work(team, 0);
    for (int spins = 0; atomic_load(&team->unfinished); spins += spins < SPINS_BEFORE_YIELD) {
        if (spins < SPINS_BEFORE_YIELD)
            pt_thread_pause();
        else
            pt_thread_yield();
    }
}

/* ---- Copying ---- */

enum { COPY_TILE = 128 << 10, LEAST_SHARED_COPY = 2 << 20 };

typedef struct copy {
    char *to;
    const char *from;
    int64_t size;
} copy;

static void copy_tiles(const void *state, int64_t first, int64_t end, void *workspace)
{
    (void)workspace;
    const copy *c = state;
    int64_t start = first * COPY_TILE;
    memcpy(c->to + start, c->from + start, (size_t)(pt_min(end * COPY_TILE, c->size) - start));
}

void pt_team_copy(pt_team *team, void *to, const void *from, size_t size)
{
    int64_t tiles = pt_ceil_div((int64_t)size, COPY_TILE);
    pt_team *led = size >= LEAST_SHARED_COPY ? pt_team_enter(team) : NULL;
    pt_team_run(led, &(pt_job){copy_tiles, &(copy){to, from, (int64_t)size}, tiles, tiles});
    pt_team_leave(led);
}
