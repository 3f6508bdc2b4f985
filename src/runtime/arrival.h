/* Checking a tensor against the type that the graph expects, and binding its open extents. */
#ifndef PT_RUNTIME_ARRIVAL_H
#define PT_RUNTIME_ARRIVAL_H

#include "graph/graph.h"

bool pt_arrive(pt_env *env, const pt_type *type, const pteron_tensor *tensor);

/* What would have fitted, such as "float32[1, 1..48, 32]". */
pt_text pt_arrival_text(pt_env *env, const pt_type *type);

/* The same for a caller's input, with an error that names it. `info` may be NULL. *seen is the
 * input as the graph sees it, which differs for a complex one. */
pteron_status pt_arrive_input(pt_env *env, const pt_type *type, const pteron_tensor *input,
                              size_t index, const pteron_tensor_info *info, pteron_tensor *seen,
                              pteron_error *err);

#endif
