/* Recovers views and state from the memory plan.
 *
 * A static view has no instruction: it is a tensor that nothing writes, at an address within its
 * base. The planner keeps a base alive as long as its views, so the base is whatever was written at
 * that address last; earlier writers are dead, and their space has been reused. A tensor that is
 * read where nothing has been written keeps its contents from the run before, and so is state. */
#include "format/pte/method.h"

#include "base/sort.h"

/* ---- Who wrote where ---- */

static bool is_indexed(const pt_pte_slot *slot)
{
    return slot->tensor && slot->tensor->is_planned && slot->tensor->size;
}

static bool contains(const pt_pte_tensor *outer, const pt_pte_tensor *inner)
{
    return outer->arena == inner->arena && outer->offset <= inner->offset &&
           inner->offset + inner->size <= outer->offset + outer->size;
}

/* By address, then the largest first, then as the file has them: a base precedes its views. */
static int compare_planned(const void *left, const void *right)
{
    const pt_pte_slot *x = ((const pt_pte_planned *)left)->slot;
    const pt_pte_slot *y = ((const pt_pte_planned *)right)->slot;
    const pt_pte_tensor *a = x->tensor, *b = y->tensor;
    if (a->arena != b->arena)
        return a->arena < b->arena ? -1 : 1;
    if (a->offset != b->offset)
        return a->offset < b->offset ? -1 : 1;
    if (a->size != b->size)
        return a->size > b->size ? -1 : 1;
    return (x > y) - (x < y);
}

void pt_pte_index_memory(pt_pte_method *m)
{
    size_t count = 0;
    for (size_t i = 0; i < m->slot_count; i++)
        count += is_indexed(&m->slots[i]);
    m->planned = PT_SCRATCH(m->g, pt_pte_planned, count);
    m->writers = PT_SCRATCH(m->g, pt_pte_slot *, 2 * count);
    if (!m->planned || !m->writers)
        return;
    for (size_t i = 0; i < m->slot_count; i++)
        if (is_indexed(&m->slots[i]))
            m->planned[m->planned_count++].slot = &m->slots[i];
    pt_heap_sort(m->planned, count, sizeof *m->planned, compare_planned);

    pt_pte_slot *outermost = NULL;
    for (size_t i = 0; i < count; i++) {
        pt_pte_slot *slot = m->planned[i].slot;
        if (!outermost || !contains(outermost->tensor, slot->tensor))
            outermost = slot;
        m->planned[i].outermost = outermost;
        slot->place = i;
    }
}

/* The place of the first planned tensor that begins at or after an address. */
static size_t place_at(const pt_pte_method *m, uint32_t arena, uint64_t offset)
{
    size_t low = 0, high = m->planned_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        const pt_pte_tensor *t = m->planned[middle].slot->tensor;
        if (t->arena < arena || (t->arena == arena && t->offset < offset))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void record_writer(pt_pte_method *m, pt_pte_slot *slot)
{
    if (!is_indexed(slot))
        return;
    const pt_pte_tensor *t = slot->tensor;
    size_t low = m->planned_count + place_at(m, t->arena, t->offset);
    size_t high = m->planned_count + place_at(m, t->arena, t->offset + t->size);
    slot->written_at = ++m->clock;
    for (; low < high; low /= 2, high /= 2) {
        if (low % 2)
            m->writers[low++] = slot;
        if (high % 2)
            m->writers[--high] = slot;
    }
}

/* The tensor that was last written over the slot's first byte, or NULL. */
static pt_pte_slot *last_writer(const pt_pte_method *m, const pt_pte_slot *slot)
{
    pt_pte_slot *last = NULL;
    for (size_t node = is_indexed(slot) ? m->planned_count + slot->place : 0; node; node /= 2) {
        pt_pte_slot *writer = m->writers[node];
        if (writer && (!last || writer->written_at > last->written_at))
            last = writer;
    }
    return last;
}

/* ---- State ---- */

static bool is_shared(const pt_pte_method *m, const pt_pte_tensor *tensor)
{
    return m->program->has_shared_arena && tensor->is_planned &&
           tensor->arena == PT_PTE_SHARED_ARENA;
}

/* Methods share exactly the state that they give the same name. */
static const char *state_name(pt_pte_method *m, const pt_pte_tensor *tensor)
{
    pt_arena *arena = &m->g->keep;
    if (!tensor->name.size && is_shared(m, tensor))
        return pt_arena_format(arena, "shared@%" PRIu64, tensor->offset);
    if (!tensor->name.size)
        return pt_arena_format(arena, "%s/state%zu", m->info->name, m->state_count++);

    const char *name = pt_arena_string(arena, tensor->name);
    if (name && !is_shared(m, tensor) && pt_names_get(&m->program->private_names, tensor->name))
        return pt_arena_format(arena, "%s/%s", m->info->name, name);
    return name;
}

static void declare_state(pt_pte_method *m, pt_pte_slot *slot)
{
    pt_graph *g = m->g;
    const pt_pte_tensor *tensor = slot->tensor;
    const char *name = state_name(m, tensor);
    if (!pt_graph_check_memory(g, name))
        return;
    pt_shape shape = pt_pte_shape(g, &tensor->declared);
    pt_value *initial =
        tensor->data_index || tensor->is_external ? pt_pte_constant(m, tensor) : NULL;
    slot->needs_writer = m->loop && !initial && !tensor->name.size && !is_shared(m, tensor);
    slot->state =
        pt_state_declare(g, name, pt_compute_dtype(tensor->declared.dtype), &shape, initial);
    record_writer(m, slot);
}

static pt_aten_value tensor_value(const pt_pte_slot *slot, pt_value *x)
{
    return (pt_aten_value){PT_ATEN_TENSOR, slot->tensor->declared.dtype, x};
}

static void cache_state(pt_pte_method *m, pt_pte_slot *slot, pt_value *x)
{
    if (!slot->value)
        pt_graph_check_memory(m->g, PT_PUSH(&m->g->arena, &m->cached_state, slot));
    pt_pte_assign(m, slot, tensor_value(slot, x));
}

void pt_pte_flush_state(pt_pte_method *m)
{
    for (size_t i = 0; i < m->cached_state.count && pt_graph_ok(m->g); i++) {
        pt_pte_slot *slot = m->cached_state.at[i];
        if (slot->is_dirty)
            pt_state_write(m->g, slot->state, slot->value->tensor);
        slot->value = NULL;
        slot->is_dirty = false;
    }
    m->cached_state.count = 0;
}

void pt_pte_finish_state(pt_pte_method *m)
{
    pt_graph_at(m->g, "the end of method '%s'", m->info->name);
    pt_pte_flush_state(m);
    for (size_t i = 0; i < m->slot_count && pt_graph_ok(m->g); i++) {
        pt_pte_slot *slot = &m->slots[i];
        if (slot->needs_writer)
            pt_invalid(
                m->g,
                "a map or a scan reads value %zu, which nothing writes; the exporter loses a view "
                "of a loop's carry or operand, so export again with remove_view_copy=False",
                i);
        if (slot->is_write_only && slot->value && slot->tensor->declared.is_static) {
            declare_state(m, slot);
            pt_state_write(m->g, slot->state, slot->value->tensor);
        }
    }
}

/* ---- Tensors that have elements of their own ---- */

static pt_value *load_own(pt_pte_method *m, pt_pte_slot *slot)
{
    if (slot->state && !slot->value)
        cache_state(m, slot, pt_state_read(m->g, slot->state));
    slot->is_write_only = false;
    if (!slot->value)
        return pt_invalid(m->g, "value %td is read outside the branch or loop that writes it",
                          slot - m->slots);
    return slot->value->tensor;
}

static void store_own(pt_pte_method *m, pt_pte_slot *slot, pt_value *x)
{
    if (slot->state) {
        cache_state(m, slot, x);
        slot->is_dirty = true;
        slot->needs_writer = false;
    } else {
        pt_pte_assign(m, slot, tensor_value(slot, x));
        record_writer(m, slot);
    }
}

/* ---- Views ---- */

/* The exporter's views are all of this kind, and mean what they do in PyTorch: the same elements in
 * logical order, whatever the dim order of the base. Any other is what its address says. */
static bool is_reshape(const pt_pte_slot *view)
{
    return view->was_written ||
           (view->tensor->size == view->base->tensor->size && pt_pte_is_row_major(view->tensor));
}

static pt_value *flatten_in_memory(pt_graph *g, pt_value *x, const pt_pte_tensor *tensor)
{
    pt_shape flat = {0};
    pt_shape_push(g, &flat, pt_count(g, x));
    return pt_reshape(g, pt_to_dim_order(g, x, tensor->dim_order, tensor->declared.rank), &flat);
}

static int64_t elements_in(const pt_pte_tensor *tensor, uint64_t bytes)
{
    return (int64_t)(bytes / pt_dtype_size(pt_pte_stored_dtype(tensor->declared.dtype)));
}

static pt_int start_in_base(pt_graph *g, const pt_pte_slot *view)
{
    return pt_int_of(g,
                     elements_in(view->tensor, view->tensor->offset - view->base->tensor->offset));
}

static pt_value *load_view(pt_pte_method *m, pt_pte_slot *view)
{
    pt_graph *g = m->g;
    pt_value *whole = load_own(m, view->base);
    if (is_reshape(view)) {
        pt_shape shape =
            view->was_written ? load_own(m, view)->shape : pt_pte_shape(g, &view->tensor->declared);
        return pt_reshape(g, whole, &shape);
    }
    pt_value *flat = flatten_in_memory(g, whole, view->base->tensor);
    pt_int count = pt_int_of(g, elements_in(view->tensor, view->tensor->size));
    return pt_pte_unpack(g, pt_slice(g, flat, 0, start_in_base(g, view), count, 1), view->tensor);
}

static void store_view(pt_pte_method *m, pt_pte_slot *view, pt_value *x)
{
    pt_graph *g = m->g;
    const pt_pte_tensor *base = view->base->tensor;
    pt_value *whole = load_own(m, view->base);
    if (is_reshape(view)) {
        store_own(m, view->base, pt_reshape(g, x, &whole->shape));
        return;
    }
    pt_value *flat =
        pt_update_slice(g, flatten_in_memory(g, whole, base), 0, start_in_base(g, view), 1,
                        flatten_in_memory(g, x, view->tensor));
    store_own(m, view->base, pt_pte_unpack(g, flat, base));
}

static void bind_view(pt_pte_method *m, pt_pte_slot *view, pt_pte_slot *base)
{
    const pt_pte_tensor *inner = view->tensor, *outer = base->tensor;
    if (contains(outer, inner) && inner->declared.dtype == outer->declared.dtype &&
        (inner->offset - outer->offset) % pt_dtype_size(inner->declared.dtype) == 0)
        view->base = base;
    else
        pt_invalid(m->g,
                   "value %td is read before it is written, and is no view of value %td, which is "
                   "at its address",
                   view - m->slots, base - m->slots);
}

void pt_pte_alias(pt_pte_method *m, pt_pte_slot *view, pt_pte_slot *of, pt_value *x)
{
    if (!view->tensor || !of->tensor || view->state || view == of ||
        view->tensor->declared.dtype != of->tensor->declared.dtype) {
        pt_invalid(m->g, "a view and its base must be two tensors of one dtype");
        return;
    }
    pt_pte_assign(m, view, tensor_value(view, x));
    if (of->base)
        view->base = is_reshape(of) ? of->base : NULL;
    else
        view->base = of->value ? of : NULL; /* A constant never changes, so nothing follows it. */
}

/* ---- Any tensor ---- */

static bool is_untouched(const pt_pte_slot *slot)
{
    return !slot->was_written && !slot->base && !slot->state;
}

static bool is_constant(const pt_pte_tensor *tensor)
{
    return !tensor->size || (!tensor->is_planned && (tensor->data_index || tensor->is_external));
}

/* How the exporter writes None where a schema demands a tensor. */
static bool is_none(const pt_pte_tensor *tensor)
{
    return !tensor->size && !tensor->is_planned && !tensor->data_index &&
           tensor->declared.dtype == PTERON_UINT8 && tensor->declared.rank == 1;
}

/* Makes a tensor that nothing has written a view or state. No other tensor reuses the space of
 * state, so the outermost one at its address is the state itself. */
static void resolve(pt_pte_method *m, pt_pte_slot *slot)
{
    pt_pte_slot *base = last_writer(m, slot);
    if (!base) {
        base = is_indexed(slot) ? m->planned[slot->place].outermost : slot;
        if (!is_untouched(base))
            base = slot;
        declare_state(m, base);
    }
    if (base != slot)
        bind_view(m, slot, base);
}

pt_aten_value pt_pte_load(pt_pte_method *m, pt_pte_slot *slot)
{
    if (is_untouched(slot)) {
        if (is_none(slot->tensor))
            return (pt_aten_value){PT_ATEN_NONE};
        if (is_constant(slot->tensor))
            return tensor_value(slot, pt_widen(m->g, pt_pte_constant(m, slot->tensor)));
        resolve(m, slot);
    }
    return tensor_value(slot, slot->base ? load_view(m, slot) : load_own(m, slot));
}

/* Whether a tensor that is about to be written for the first time is known to outlive the run. */
static bool lies_in_state(const pt_pte_method *m, const pt_pte_slot *slot)
{
    const pt_pte_slot *writer = last_writer(m, slot);
    return writer ? writer->state && contains(writer->tensor, slot->tensor)
                  : slot->tensor->name.size && !is_constant(slot->tensor);
}

void pt_pte_store(pt_pte_method *m, pt_pte_slot *slot, pt_value *x)
{
    if (is_untouched(slot) && lies_in_state(m, slot))
        resolve(m, slot);
    if (slot->base)
        store_view(m, slot, x);
    else
        store_own(m, slot, x);
}

bool pt_pte_claim_blank(pt_pte_method *m, pt_pte_slot *slot)
{
    if (!slot->tensor || slot->base || slot->state || slot->value || is_constant(slot->tensor))
        return false;
    if (slot->was_written)
        return true;
    bool is_first = !last_writer(m, slot);
    if (lies_in_state(m, slot) || (is_first && is_shared(m, slot->tensor)))
        return false;
    slot->is_write_only = is_first;
    return true;
}
