/* Top-k by selection, with equal keys falling where they do in PyTorch on a CPU. */
#ifndef PT_CPU_SELECTION_H
#define PT_CPU_SELECTION_H

#include <stdint.h>

typedef struct pt_ranked {
    uint64_t key;
    int64_t index;
} pt_ranked;

/* Moves the `kept` least keys to the front, in order. 0 < kept <= count. */
void pt_select_least(pt_ranked *items, int64_t count, int64_t kept);

#endif
