/* Compiling maps into passes, and running them. */
#include "cpu/program.h"

#include "base/checked.h"
#include "cpu/wide.h"

#include <string.h>

enum {
    CHUNK = 2048,                    /* Elements. */
    REPEAT_BYTES = 8 * PT_MAX_LANES, /* A row of a span that repeats. */
    CHUNK_ROWS = 8 * CHUNK / REPEAT_BYTES,
    SLOT_BYTES = 8 * CHUNK + 5 * 64, /* Staggered, so that slots do not share cache sets. */

    /* A value is an operand, an immediate or the result of a pass, numbered as a map's registers
     * are. A step takes at most three conversions, itself, a conversion back and a fit. */
    FIRST_RESULT = PT_MAP_FIRST_STEP,
    MAX_PASSES = PT_MAP_OPERANDS + 6 * PT_MAP_STEPS + 1,
    MAX_VALUES = FIRST_RESULT + MAX_PASSES,
};

typedef struct instruction {
    pt_pass_function run;
    uint8_t fn, to, from[3];
    uint8_t in[3]; /* Values. Those past the arity repeat the first. */
    uint8_t slot;  /* Of the workspace, where the result goes unless it can go straight to `out`. */
} instruction;

struct pt_program {
    const instruction *passes;
    int pass_count, slot_count;
    int operand_count;
    pteron_dtype dtypes[PT_MAP_OPERANDS]; /* PTERON_NO_DTYPE for one that is not read. */
    int64_t sizes[PT_MAP_OPERANDS], result_size;
    char (*immediates)[REPEAT_BYTES];
    int immediate_count;
    double nanoseconds;
};

/* ---- Compiling ---- */

typedef struct compiler {
    const pt_isa *isa;
    const pt_map *map;
    pt_program *program;
    int source;
    int values[PT_MAP_REGISTERS]; /* Where each register is in lanes, or -1 if it is not yet. */
    instruction passes[MAX_PASSES];
    int count;
} compiler;

/* The vector pass if there is one, and otherwise the scalar one. */
#define FIND(c, lanes, member)                                                                     \
    (vector_passes(c, lanes)->member ? vector_passes(c, lanes)->member                             \
                                     : pt_wide_passes(lanes)->member)

static const pt_lane_passes *vector_passes(const compiler *c, pteron_dtype lanes)
{
    if (lanes == PTERON_FLOAT32 || lanes == PTERON_INT32)
        return lanes == PTERON_FLOAT32 ? &c->isa->maps->floats : &c->isa->maps->integers;
    return pt_wide_passes(lanes);
}

static int emit(compiler *c, instruction pass)
{
    c->passes[c->count] = pass;
    return FIRST_RESULT + c->count++;
}

static int emit_unary(compiler *c, pt_pass_function run, int value, pteron_dtype to)
{
    uint8_t in = (uint8_t)value;
    return run ? emit(c, (instruction){run, .to = (uint8_t)to, .in = {in, in, in}}) : value;
}

/* Storing fits a value too, so the last step's need not be fitted first. A bool's always must. */
static int fit(compiler *c, int value, pteron_dtype to, bool is_last)
{
    pteron_dtype lanes = pt_lanes_of(to);
    if (pt_dtype_size(to) == pt_dtype_size(lanes) || (is_last && to != PTERON_BOOL))
        return value;
    return emit_unary(c, FIND(c, lanes, fit), value, to);
}

static int convert(compiler *c, int value, pteron_dtype from, pteron_dtype to)
{
    pteron_dtype lanes = pt_lanes_of(from), target = to == PTERON_BOOL ? to : pt_lanes_of(to);
    return emit_unary(c, FIND(c, lanes, convert[target]), value, to);
}

/* Whether the typed pass for the lanes of `dtype` is right for it. */
static bool has_typed_meaning(pt_fn fn, pteron_dtype dtype, pteron_dtype to)
{
    if (fn == PT_FN_QUANTIZE)
        return pt_dtype_size(to) < 4;
    if (dtype != PTERON_UINT64)
        return fn != PT_FN_BITCAST;
    return (fn == PT_FN_CAST && !pt_is_float(to)) || (fn >= PT_FN_ADD && fn <= PT_FN_FMA) ||
           fn == PT_FN_EQ || fn == PT_FN_NE || (fn >= PT_FN_SELECT && fn <= PT_FN_SHL);
}

static bool may_leave_range(pt_fn fn, pteron_dtype to)
{
    return !pt_is_float(to) &&
           ((fn >= PT_FN_ABS && fn <= PT_FN_POW) || fn == PT_FN_NOT || fn == PT_FN_SHL);
}

static int lower_function(compiler *c, instruction pass, bool is_last)
{
    pt_fn fn = (pt_fn)pass.fn;
    pteron_dtype to = (pteron_dtype)pass.to, dtype = (pteron_dtype)pass.from[fn == PT_FN_SELECT];
    pteron_dtype lanes = pt_lanes_of(dtype);
    bool is_typed = has_typed_meaning(fn, dtype, to);
    if (is_typed && fn == PT_FN_CAST) {
        int value = convert(c, pass.in[0], dtype, to);
        return to == PTERON_BOOL ? value : fit(c, value, to, is_last);
    }
    pass.run = is_typed ? FIND(c, lanes, apply[fn]) : NULL;
    bool widens = !pass.run && lanes == PTERON_INT32 && pt_wide_passes(PTERON_INT64)->apply[fn];
    if (widens) {
        pass.run = pt_wide_passes(PTERON_INT64)->apply[fn];
        for (int i = 0; i < 3; i++)
            pass.in[i] = i < pt_fn_arity(fn) ? (uint8_t)convert(c, pass.in[i], dtype, PTERON_INT64)
                                             : pass.in[0];
    }
    bool is_fitted = !pass.run || !may_leave_range(fn, to);
    pass.run = pass.run ? pass.run : pt_evaluate_pass;
    int value = widens ? convert(c, emit(c, pass), PTERON_INT64, to) : emit(c, pass);
    return is_fitted ? value : fit(c, value, to, is_last);
}

static int lower_operand(compiler *c, int operand, pteron_dtype dtype)
{
    pteron_dtype staged = pt_is_packed(dtype) ? pt_compute_dtype(dtype) : dtype;
    c->program->dtypes[operand] = dtype;
    c->program->sizes[operand] = (int64_t)pt_dtype_size(staged);
    return emit_unary(c, FIND(c, pt_lanes_of(staged), load[staged]), operand, staged);
}

/* Whether a register is that float32 immediate. */
static bool is_number(const pt_map *map, int reg, double number)
{
    return reg >= PT_MAP_FIRST_IMMEDIATE && reg < PT_MAP_FIRST_STEP &&
           map->dtypes[reg] == PTERON_FLOAT32 &&
           map->immediates[reg - PT_MAP_FIRST_IMMEDIATE].f == number;
}

static const pt_map_step *step_at(const compiler *c, int reg)
{
    bool is_step = reg >= PT_MAP_FIRST_STEP && reg != c->source;
    return is_step ? &c->map->steps[reg - PT_MAP_FIRST_STEP] : NULL;
}

/* Leaky ReLU and PReLU arrive as a select between x and a multiple of x, by x's sign. This finds
 * the registers of x and of the factor. */
static bool is_leak(const compiler *c, const pt_map_step *step, int *x, int *factor)
{
    const pt_map_step *test = step->fn == PT_FN_SELECT ? step_at(c, step->arg[0]) : NULL;
    if (!test || (test->fn != PT_FN_LT && test->fn != PT_FN_LE))
        return false;
    bool picks_negatives = is_number(c->map, test->arg[1], 0);
    const pt_map_step *product = step_at(c, step->arg[picks_negatives ? 1 : 2]);
    *x = test->arg[!picks_negatives];
    if (!is_number(c->map, test->arg[picks_negatives], 0) || !product || product->fn != PT_FN_MUL ||
        step->arg[picks_negatives ? 2 : 1] != *x)
        return false;
    *factor = product->arg[product->arg[0] == *x];
    return product->arg[0] == *x || product->arg[1] == *x;
}

static int lower(compiler *c, int reg);

static int lower_step(compiler *c, int index)
{
    const pt_map *map = c->map;
    const pt_map_step *step = &map->steps[index];
    instruction pass = {.fn = step->fn, .to = map->dtypes[PT_MAP_FIRST_STEP + index]};
    int x, factor;
    if (is_leak(c, step, &x, &factor)) {
        pass.run = c->isa->maps->leak;
        pass.in[0] = pass.in[2] = (uint8_t)lower(c, x);
        pass.in[1] = (uint8_t)lower(c, factor);
        return emit(c, pass);
    }
    for (int i = 0; i < 3; i++) {
        int reg = step->arg[i < pt_fn_arity((pt_fn)step->fn) ? i : 0];
        pass.in[i] = (uint8_t)lower(c, reg);
        pass.from[i] = map->dtypes[reg];
    }
    if (step->fn == PT_FN_POW && is_number(map, step->arg[1], 3)) { /* libm's would be slow. */
        pass.fn = PT_FN_MUL;
        pass.in[1] = pass.in[0];
        pass.in[1] = (uint8_t)lower_function(c, pass, false);
    }
    return lower_function(c, pass, index + 1 == (int)map->step_count);
}

static int lower(compiler *c, int reg)
{
    if (c->values[reg] >= 0)
        return c->values[reg];
    if (reg == c->source || reg < PT_MAP_FIRST_IMMEDIATE)
        c->values[reg] =
            lower_operand(c, reg == c->source ? 0 : reg, (pteron_dtype)c->map->dtypes[reg]);
    else
        c->values[reg] = reg < PT_MAP_FIRST_STEP ? reg : lower_step(c, reg - PT_MAP_FIRST_STEP);
    return c->values[reg];
}

/* A slot is free again after the last pass that reads it. The operands' come first. */
static void assign_slots(compiler *c)
{
    int last_use[MAX_VALUES] = {0}, busy_until[MAX_PASSES] = {0}, slots = 0;
    for (int i = 0; i < c->count; i++)
        for (int arg = 0; arg < 3; arg++)
            last_use[c->passes[i].in[arg]] = i;
    for (int i = 0; i + 1 < c->count; i++) {
        int slot = 0;
        while (slot < slots && busy_until[slot] >= i)
            slot++;
        slots += slot == slots;
        busy_until[slot] = last_use[FIRST_RESULT + i];
        c->passes[i].slot = (uint8_t)(c->program->operand_count + slot);
    }
    c->passes[c->count - 1].slot = (uint8_t)(c->program->operand_count + slots);
    c->program->slot_count = c->program->operand_count + slots + 1;
}

static void repeat_immediate(char *row, pt_number number, pteron_dtype dtype)
{
    pt_tensor lanes = {.data = row, .dtype = pt_lanes_of(dtype)};
    for (int i = 0; i < PT_MAX_LANES; i++)
        pt_tensor_store(&lanes, i, number);
}

static double estimate_nanoseconds(const compiler *c)
{
    double total = 0;
    for (const instruction *pass = c->passes; pass < c->passes + c->count; pass++) {
        if (pass->run == pt_evaluate_pass || (pass->fn >= PT_FN_FLOOR_DIV && pass->fn <= PT_FN_POW))
            total += 10;
        else if (pt_dtype_size(pt_lanes_of((pteron_dtype)pass->to)) == 8)
            total += 0.5;
        else
            total += pass->fn >= PT_FN_SQRT && pass->fn != PT_FN_HARDSWISH ? 0.3 : 0.08;
    }
    return total;
}

const pt_program *pt_program_compile(pt_arena *arena, const pt_isa *isa, const pt_map *map,
                                     int source)
{
    pt_program *program = PT_NEW(arena, pt_program, 1);
    if (!program)
        return NULL;
    pteron_dtype dtype = pt_map_dtype(map), lanes = pt_lanes_of(dtype);
    program->operand_count = map->operand_count;
    program->immediate_count = (int)map->immediate_count;
    program->result_size = (int64_t)pt_dtype_size(dtype);

    compiler c = {isa, map, program, source};
    memset(c.values, -1, sizeof c.values);
    int result = lower(&c, PT_MAP_FIRST_STEP + (int)map->step_count - 1);
    bool is_in_place = c.count && result == FIRST_RESULT + c.count - 1;
    if (!is_in_place || pt_dtype_size(dtype) != pt_dtype_size(lanes))
        emit_unary(&c, FIND(&c, lanes, store[dtype]), result, dtype);
    assign_slots(&c);

    program->nanoseconds = estimate_nanoseconds(&c);
    program->pass_count = c.count;
    program->passes = pt_arena_copy(arena, c.passes, (size_t)c.count * sizeof *c.passes);
    program->immediates = pt_arena_allocate(arena, map->immediate_count, REPEAT_BYTES);
    if (!program->passes || !program->immediates)
        return NULL;
    for (uint32_t i = 0; i < map->immediate_count; i++)
        repeat_immediate(program->immediates[i], map->immediates[i],
                         (pteron_dtype)map->dtypes[PT_MAP_FIRST_IMMEDIATE + i]);
    return program;
}

size_t pt_program_workspace(const pt_program *program)
{
    return (size_t)program->slot_count * SLOT_BYTES;
}

double pt_program_nanoseconds(const pt_program *program)
{
    return program->nanoseconds;
}

/* ---- Running ---- */

typedef struct chunk {
    int64_t row, column, rows, columns;
    bool is_flat; /* The passes see it as one long row. */
} chunk;

static bool is_one_value(const pt_matrix *m)
{
    return m->row == 0 && m->column == 0;
}

static bool is_dense(const pt_matrix *m, int64_t columns)
{
    return m->row == columns && (m->column == 1 || columns == 1);
}

/* The operand where it lies if the passes can read it there, and otherwise a copy in `slot`. */
static pt_span operand_span(pt_matrix m, pteron_dtype dtype, int64_t size, const chunk *part,
                            char *slot)
{
    m.position += part->row * m.row + part->column * m.column;
    if (!pt_is_packed(dtype) && (part->is_flat ? is_dense(&m, part->columns) : m.column == 1))
        return (pt_span){(char *)m.data + m.position * size, m.row * size, false};

    bool repeats = part->is_flat ? is_one_value(&m) : m.column == 0;
    int64_t rows = m.row || (part->is_flat && !repeats) ? part->rows : 1;
    int64_t columns = repeats ? PT_MAX_LANES : part->columns;
    if (pt_is_packed(dtype)) {
        pt_tensor packed = {.data = m.data, .dtype = dtype};
        for (int64_t row = 0; row < rows; row++)
            pt_load_bytes((pt_run){&packed, m.position + row * m.row, m.column, columns},
                          (uint8_t *)slot + row * columns);
    } else {
        pt_copy_matrix((pt_matrix){slot, 0, columns, 1}, m, rows, columns, (size_t)size);
    }
    return (pt_span){slot, m.row ? columns * size : 0, repeats};
}

/* A pass whose arguments all repeat along an axis is done only once along it. */
static pt_span shrink_to_slot(pt_pass *pass, char *slot)
{
    const pt_span *in = pass->in;
    bool repeats = in[0].repeats && in[1].repeats && in[2].repeats;
    bool varies = in[0].row_bytes || in[1].row_bytes || in[2].row_bytes;
    pass->columns = repeats ? PT_MAX_LANES : pass->columns;
    pass->rows = varies ? pass->rows : 1;
    return (pt_span){slot, varies ? 8 * pass->columns : 0, repeats};
}

static void run_chunk(const pt_program *program, const chunk *part, const pt_matrix *out,
                      const pt_matrix *operands, char *workspace)
{
    pt_span values[MAX_VALUES];
    for (int i = 0; i < program->operand_count; i++)
        if (program->dtypes[i])
            values[i] = operand_span(operands[i], program->dtypes[i], program->sizes[i], part,
                                     workspace + i * SLOT_BYTES);
    for (int i = 0; i < program->immediate_count; i++)
        values[PT_MAP_FIRST_IMMEDIATE + i] = (pt_span){program->immediates[i], 0, true};

    int64_t first = out->position + part->row * out->row + part->column,
            size = program->result_size;
    bool is_spread = part->is_flat && out->row != part->columns;
    char *slot = NULL;
    for (int i = 0; i < program->pass_count; i++) {
        const instruction *next = &program->passes[i];
        slot = workspace + next->slot * SLOT_BYTES;
        pt_pass pass = {
            .rows = part->is_flat ? 1 : part->rows,
            .columns = part->is_flat ? part->rows * part->columns : part->columns,
            .out = {(char *)out->data + first * size, out->row * size, false},
            .in = {values[next->in[0]], values[next->in[1]], values[next->in[2]]},
            .fn = (pt_fn)next->fn,
            .from = {next->from[0], next->from[1], next->from[2]},
            .to = (pteron_dtype)next->to,
        };
        if (i + 1 < program->pass_count)
            values[FIRST_RESULT + i] = pass.out = shrink_to_slot(&pass, slot);
        else if (is_spread)
            pass.out.data = slot;
        next->run(&pass);
    }
    if (is_spread)
        pt_copy_matrix((pt_matrix){out->data, first, out->row, 1},
                       (pt_matrix){slot, 0, part->columns, 1}, part->rows, part->columns,
                       (size_t)size);
}

/* Rows are joined if that is free, or if they are so short that it is worth copying. */
static bool should_flatten(const pt_program *program, int64_t columns, const pt_matrix *out,
                           const pt_matrix *operands)
{
    enum { SHORT_ROW = 8 };
    if (columns < SHORT_ROW || out->row != columns)
        return columns < SHORT_ROW;
    for (int i = 0; i < program->operand_count; i++)
        if (program->dtypes[i] && !is_dense(&operands[i], columns) && !is_one_value(&operands[i]))
            return false;
    return true;
}

void pt_program_run(const pt_program *program, int64_t rows, int64_t columns, pt_matrix out,
                    const pt_matrix *operands, void *workspace)
{
    chunk part = {.is_flat = columns <= CHUNK && should_flatten(program, columns, &out, operands)};
    int64_t width = pt_min(columns, CHUNK);
    int64_t height = pt_min(CHUNK / width, part.is_flat ? CHUNK : CHUNK_ROWS);
    for (part.row = 0; part.row < rows; part.row += height)
        for (part.column = 0; part.column < columns; part.column += width) {
            part.rows = pt_min(height, rows - part.row);
            part.columns = pt_min(width, columns - part.column);
            run_chunk(program, &part, &out, operands, workspace);
        }
}
