/* Building a payload's own operators out of the rows of the ATen table. */
#ifndef PT_FORMAT_ATEN_COMPOSE_H
#define PT_FORMAT_ATEN_COMPOSE_H

#include "format/aten/operator.h"

#include <math.h>

static inline pt_aten_value pt_aten_of_tensor(pt_value *x)
{
    return (pt_aten_value){.kind = PT_ATEN_TENSOR, .dtype = x->dtype, .tensor = x};
}

static inline pt_aten_value pt_aten_of_int(pt_graph *g, int64_t number)
{
    return (pt_aten_value){.kind = PT_ATEN_INT, .integer = pt_int_of(g, number)};
}

static inline pt_aten_value pt_aten_of_bool(pt_graph *g, bool truth)
{
    return (pt_aten_value){.kind = PT_ATEN_BOOL, .integer = pt_int_of(g, truth)};
}

static inline pt_aten_value pt_aten_of_real(double number)
{
    return (pt_aten_value){.kind = PT_ATEN_DOUBLE, .real = number};
}

/* An integer if it is whole. Payloads keep one value for 2 and 2.0, and a double would promote a
 * call on integers. */
static inline pt_aten_value pt_aten_of_number(pt_graph *g, double number)
{
    bool is_whole = number == floor(number) && fabs(number) < 0x1p63;
    return is_whole ? pt_aten_of_int(g, (int64_t)number) : pt_aten_of_real(number);
}

/* What the row `name`, which must exist, makes of `args` in the place of the call's own. */
static inline pt_value *pt_aten_apply(const pt_aten_call *call, const char *name,
                                      pt_aten_value *args, size_t count)
{
    const pt_aten_op *op = pt_aten_find(name);
    pt_aten_call inner = *call;
    inner.args = args;
    inner.arg_count = count;
    inner.variant = op->variant;
    return op->lower(&inner);
}

#endif
