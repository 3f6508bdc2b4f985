/* The CPU back end. It claims every kernel. */
#ifndef PT_CPU_CPU_H
#define PT_CPU_CPU_H

#include "plan/backend.h"

/* `threads` counts the caller's; 0 means as many as affinity and the cgroup's quota allow. The
 * environment variable PTERON_ISA, read here, caps the instruction set. */
pteron_status pt_cpu_open(const pteron_allocator *allocator, uint32_t threads, pt_backend **out,
                          pteron_error *err);

#endif
