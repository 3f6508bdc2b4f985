/* Loops with a count, such as the steps of a recurrent network. */
#ifndef PT_FORMAT_REPEAT_H
#define PT_FORMAT_REPEAT_H

#include "graph/build.h"

enum { PT_REPEAT_MAX_CARRIED = 4 };

/* Replaces the carried values with the next turn's, which have the same types. It returns what the
 * turn yields. */
typedef pt_value *(*pt_turn)(pt_graph *g, const void *context, pt_int turn, pt_value **carried);

/* Takes `turns` turns, of which there is at least one, and stacks what they yield on a new first
 * axis. `carried` holds the first values on entry and the last on return. Short loops are unrolled.
 */
pt_value *pt_repeat(pt_graph *g, pt_int turns, pt_turn take, const void *context,
                    pt_value **carried, size_t count);

#endif
