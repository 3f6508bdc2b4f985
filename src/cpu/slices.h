/* Panels for the loops that stage x, which hold their depth in slices. */
#ifndef PT_CPU_SLICES_H
#define PT_CPU_SLICES_H

#include "cpu/panels.h"

/* The loops that suit a conv or a matmul, or NULL if the plain ones do. */
const pt_slice_loops *pt_slice_loops_for(const pt_machine *machine, const pt_node *node);

/* Turns a plain layout of floats into one for those loops. */
void pt_slices_lay_out(pt_panels *panels, const pt_slice_loops *loops);

/* Fills in a panel from its plain floats. */
void pt_slices_pack(const pt_panels *panels, const pt_panel *panel, const float *plain);

/* Lays out and packs a whole product. */
pt_packer pt_slices_packer(pt_panels *panels, const pt_slice_loops *loops);

/* Stages x a slice at a time, and does the call with all of the panels. It has no bias or clamp. */
void pt_slices_multiply(const pt_panels *panels, const pt_gemm *whole, float *staged);

static inline int64_t pt_slice_depth(const pt_panel_layout *l, int64_t slice)
{
    return pt_min(l->slice_depth, l->depth - slice * l->slice_depth);
}

#endif
