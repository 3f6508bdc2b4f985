/* The map engine. A map is compiled into a list of passes, which run one after another over chunks
 * small enough to stay in the first-level cache. Map nodes and epilogues both use it. */
#ifndef PT_CPU_PROGRAM_H
#define PT_CPU_PROGRAM_H

#include "base/memory.h"
#include "cpu/loops.h"
#include "cpu/strided.h"

typedef struct pt_program pt_program;

/* Operand 0 will stand for register `source`, whose own steps are left out. NULL if memory ran out.
 */
const pt_program *pt_program_compile(pt_arena *arena, const pt_isa *isa, const pt_map *map,
                                     int source);

size_t pt_program_workspace(const pt_program *program);
double pt_program_nanoseconds(const pt_program *program); /* For an element, roughly. */

/* The columns of `out` are adjacent. It may be the same elements as an operand of its width. */
void pt_program_run(const pt_program *program, int64_t rows, int64_t columns, pt_matrix out,
                    const pt_matrix *operands, void *workspace);

#endif
