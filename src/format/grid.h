/* Reading images at points that lie between their pixels. */
#ifndef PT_FORMAT_GRID_H
#define PT_FORMAT_GRID_H

#include "graph/build.h"

typedef enum pt_grid_filter {
    PT_GRID_LINEAR,
    PT_GRID_NEAREST, /* Ties go to the even pixel. */
    PT_GRID_CUBIC,
} pt_grid_filter;

#define PT_CUBIC_PLAIN (-0.75) /* The parameter of PT_GRID_CUBIC's kernel. */

/* The weight of a pixel at that offset from a point: the tent, and Keys' cubic with parameter a. */
pt_value *pt_tent_weight(pt_graph *g, pt_value *offset);
pt_value *pt_cubic_weight(pt_graph *g, pt_value *offset, double a);

/* In pixels, a coordinate from -1 to 1. Those two are the centres of the end pixels if the corners
 * align, and otherwise their outer edges. */
pt_value *pt_grid_place(pt_graph *g, pt_value *coordinate, pt_int extent, bool aligns_corners);

/* x is floats [n, spatial..., channels], with up to three spatial axes. `places` has a position in
 * pixels for each of those, and `images` picks from the n; they broadcast to a shape I, and the
 * result is I + [channels]. What lies outside is as a pad would make it, with zeros for constant.
 */
pt_value *pt_grid_sample(pt_graph *g, pt_value *x, pt_value *images, pt_value *const *places,
                         pt_grid_filter filter, pt_pad_mode outside);

#endif
