/* The two kernels that sum integers, as parts of a join. Each then works on any part of its result,
 * and can read and write a thread's own memory in place of its tensors. */
#ifndef PT_CPU_QUANTIZED_H
#define PT_CPU_QUANTIZED_H

#include "cpu/epilogue.h"

/* Part of a tensor of bytes. Channel c of pixel p, counted over all images, is at
 * data[origin + p * pitch + c]. With no data it stands for the tensor itself. */
typedef struct pt_aside {
    uint8_t *data;
    int64_t origin, pitch;
} pt_aside;

/* What the members add up to. */
typedef struct pt_join_costs {
    size_t workspace;
    double nanoseconds;
} pt_join_costs;

typedef struct pt_integer_gemm pt_integer_gemm;
typedef struct pt_integer_depthwise pt_integer_depthwise;

/* Whether a conv of pt_kernel_gemm_integer can have its x aside, with no gaps, and its result. */
bool pt_integer_gemm_reads_aside(const pt_recorder *r);
bool pt_integer_gemm_writes_aside(const pt_recorder *r);

/* For one that can do either. NULL if the recording has failed. */
const pt_integer_gemm *pt_integer_gemm_join(pt_recorder *r, pt_join_costs *costs);

/* The region's first column starts a panel. Columns that the result does not have are left out. */
void pt_integer_gemm_run(const pt_integer_gemm *s, pt_region region, pt_aside x, pt_aside out,
                         char *workspace);

/* Whether a conv of pt_kernel_depthwise_integer can have both aside. */
bool pt_integer_depthwise_works_aside(const pt_recorder *r);

/* `band` is a multiple of 64 channels, or 0 if every call has them all. */
const pt_integer_depthwise *pt_integer_depthwise_join(pt_recorder *r, int64_t band,
                                                      pt_join_costs *costs);

/* The region has whole lines, and a band or all channels. It may read, to no effect, the lines of x
 * that the next line of the same image has under it. */
void pt_integer_depthwise_run(const pt_integer_depthwise *s, pt_region region, pt_aside x,
                              pt_aside out, char *workspace);

#endif
