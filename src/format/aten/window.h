/* Sliding windows as PyTorch spells them, for the forward operators and their gradients. */
#ifndef PT_FORMAT_ATEN_WINDOW_H
#define PT_FORMAT_ATEN_WINDOW_H

#include "format/aten/operator.h"

/* A channels-first argument with `spatial` axes and perhaps no batch, as a channels-last batch. */
pt_value *pt_arg_image(const pt_aten_call *call, size_t i, int spatial);

static inline pt_value *pt_aten_channels_first(pt_graph *g, pt_value *image)
{
    return pt_move_axis(g, image, -1, 1);
}

/* These read the arguments that begin at `first`: a convolution's stride, or a pool's size. */
pt_conv_attrs pt_arg_conv(const pt_aten_call *call, size_t first, int spatial);
pt_pool_attrs pt_arg_average_pool(const pt_aten_call *call, size_t first, int spatial);

/* Of a channels-last x, with a weight in PyTorch's layout for a plain or a transposed one. */
pt_value *pt_aten_conv(pt_graph *g, pt_value *x, pt_value *w, pt_value *bias,
                       const pt_conv_attrs *attrs);

/* Of argument 0. A maximum's indices are stored as result 1, if the call has one. */
pt_value *pt_aten_pool(pt_aten_call *call, int spatial, pt_pool_attrs attrs, const pt_int *extents);

#endif
