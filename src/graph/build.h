/* What importers and passes build graphs with. graph/primitives.h says what the nodes mean.
 *
 * Every function checks its arguments, so numbers from a file can be passed as they are. A negative
 * axis counts from the end. Nothing converts a dtype unasked. Small results of constant operands
 * are folded at once, so pt_constant_tensor sees through arithmetic on shapes. */
#ifndef PT_GRAPH_BUILD_H
#define PT_GRAPH_BUILD_H

#include "graph/graph.h"

/* ---- Shapes and requirements ---- */

pt_shape pt_shape_of(pt_graph *g, size_t rank, const int64_t *extents);
void pt_shape_push(pt_graph *g, pt_shape *shape, pt_int extent); /* Fails past PT_MAX_RANK. */
bool pt_shape_same(const pt_shape *a, const pt_shape *b);
pt_int pt_shape_product(pt_graph *g, const pt_shape *shape, int first, int end);
pt_int pt_count(pt_graph *g, const pt_value *x); /* Of its elements. */

/* As NumPy broadcasts, except that only a static 1 stretches. */
pt_shape pt_shape_broadcast(pt_graph *g, const pt_shape *a, const pt_shape *b);

/* From 0 to rank - 1, or 0 on failure. Rank 0 is taken as rank 1, as PyTorch takes it. */
int pt_axis(pt_graph *g, int64_t axis, int rank);
pt_int pt_dim(pt_graph *g, const pt_value *x, int64_t axis);

/* Each is settled now if it can be, and otherwise checked by each run before anything depends on
 * it. The error reads "<subject> is 3, wanted 4", and `subject` must outlive the graph.
 * pt_require_equal returns the simpler of the two. */
pt_int pt_require_equal(pt_graph *g, pt_int found, pt_int wanted, const char *subject);
void pt_require_range(pt_graph *g, pt_int found, pt_int low, pt_int high, const char *subject);
void pt_require_at_least(pt_graph *g, pt_int found, int64_t low, const char *subject);

/* A number that importing cannot do without. Input extents that it depends on are fixed at their
 * declared values; one that depends on data fails. It is 1 on failure. */
int64_t pt_require_static(pt_graph *g, pt_int a, const char *subject);

/* ---- Inputs, outputs and constants ---- */

/* An extent of an input, from `low` to `high`. The file was written with `declared`. */
pt_int pt_open_extent(pt_graph *g, int64_t low, int64_t high, int64_t declared);

/* Both go in the method's order. An input's extents are constants or pt_open_extent's results. */
pt_value *pt_input(pt_graph *g, pteron_dtype dtype, const pt_shape *shape);
void pt_output(pt_graph *g, pt_value *x);

/* `bytes` must hold at least the dense elements. The first borrows from the model's files, and
 * copies only what is misaligned. The second takes memory from PT_KEEP. The third copies. */
pt_value *pt_constant_in_file(pt_graph *g, pteron_dtype dtype, const pt_shape *shape,
                              pt_bytes bytes);
pt_value *pt_constant_kept(pt_graph *g, pteron_dtype dtype, const pt_shape *shape, pt_bytes bytes);
pt_value *pt_constant_copy(pt_graph *g, pteron_dtype dtype, const pt_shape *shape, pt_bytes bytes);

/* Constants of rank 0, converted as PT_FN_CAST converts. */
pt_value *pt_real(pt_graph *g, pteron_dtype dtype, double value);
pt_value *pt_integer(pt_graph *g, pteron_dtype dtype, int64_t value);

/* Whether x is a constant that holds one number throughout, by construction. */
bool pt_is_uniform(const pt_value *x, double *number);

pt_value *pt_iota(pt_graph *g, pt_int count);

/* ---- Between tensors and host scalars ---- */

pt_value *pt_int_tensor(pt_graph *g, pt_int a); /* int64 of rank 0. */

/* An element, counted in row-major order, of an integer or bool tensor. It is free for constants,
 * for inputs, and for what views, casts, concats and integer arithmetic make of pt_int_tensor's
 * results. For anything else a run must stop and read it. */
pt_int pt_item(pt_graph *g, pt_value *x, int64_t element);

/* ---- Views ---- */

/* One extent may be NULL, which stands for what is left. */
pt_value *pt_reshape(pt_graph *g, pt_value *x, const pt_shape *shape);
pt_value *pt_flatten(pt_graph *g, pt_value *x, int64_t first, int64_t last); /* Both included. */
pt_value *pt_unsqueeze(pt_graph *g, pt_value *x, int64_t axis);
pt_value *pt_squeeze(pt_graph *g, pt_value *x, int64_t axis); /* Its extent must be 1. */
pt_value *pt_to_rank(pt_graph *g, pt_value *x, int rank);     /* Adds or drops leading 1s. */

/* `order` has an entry for each axis. */
pt_value *pt_transpose(pt_graph *g, pt_value *x, const int32_t *order);
pt_value *pt_swap_axes(pt_graph *g, pt_value *x, int64_t a, int64_t b);
pt_value *pt_move_axis(pt_graph *g, pt_value *x, int64_t from, int64_t to);

/* `count` elements from `start`, `step` apart. Nothing is clamped: all must lie inside. */
pt_value *pt_slice(pt_graph *g, pt_value *x, int64_t axis, pt_int start, pt_int count,
                   int64_t step);
pt_value *pt_select(pt_graph *g, pt_value *x, int64_t axis, pt_int index); /* Drops the axis. */
pt_value *pt_flip(pt_graph *g, pt_value *x, int64_t axis);

pt_value *pt_broadcast(pt_graph *g, pt_value *x, const pt_shape *shape); /* May add leading axes. */

/* Strides and the offset count elements of x in row-major order. */
pt_value *pt_strided(pt_graph *g, pt_value *x, const pt_shape *shape, const pt_int *strides,
                     pt_int offset);

/* ---- Elementwise. Operands broadcast as in pt_shape_broadcast. ---- */

pt_value *pt_unary(pt_graph *g, pt_fn fn, pt_value *a);
pt_value *pt_binary(pt_graph *g, pt_fn fn, pt_value *a, pt_value *b);
pt_value *pt_ternary(pt_graph *g, pt_fn fn, pt_value *a, pt_value *b, pt_value *c);
pt_value *pt_binary_real(pt_graph *g, pt_fn fn, pt_value *a, double b); /* b takes a's dtype. */
pt_value *pt_clamp(pt_graph *g, pt_value *a, double low, double high); /* Either may be infinite. */
pt_value *pt_cast(pt_graph *g, pt_value *a, pteron_dtype dtype);
pt_value *pt_bitcast(pt_graph *g, pt_value *a, pteron_dtype dtype);
pt_value *pt_widen(pt_graph *g, pt_value *a); /* Casts to pt_compute_dtype. */

#define pt_add(g, a, b) pt_binary((g), PT_FN_ADD, (a), (b))
#define pt_sub(g, a, b) pt_binary((g), PT_FN_SUB, (a), (b))
#define pt_mul(g, a, b) pt_binary((g), PT_FN_MUL, (a), (b))
#define pt_div(g, a, b) pt_binary((g), PT_FN_DIV, (a), (b))
#define pt_where(g, truth, a, b) pt_ternary((g), PT_FN_SELECT, (truth), (a), (b))

/* Scale and zero point may have any dtype, and `zero` may be NULL. Their shapes are matched with
 * x's from the last axis. An extent that is neither 1 nor x's cuts that axis into so many equal
 * blocks, which covers quantization by tensor, axis, token and group. The float side is float32.
 * Importers spell every quantized operator as dequantize, the float operator, quantize; a pass
 * finds the integer kernels in that. */
pt_value *pt_dequantize(pt_graph *g, pt_value *q, pt_value *scale, pt_value *zero);
pt_value *pt_quantize(pt_graph *g, pt_value *x, pt_value *scale, pt_value *zero, pteron_dtype dtype,
                      int64_t low, int64_t high);

/* The float32 scale and zero point that spread low..high over the range of x on `axes`, a bit for
 * each, with that range widened to hold 0. Those axes are left with extent 1. The scale is at least
 * `least_scale`. A symmetric range has its zero point in the middle. */
typedef struct pt_qparams {
    pt_value *scale, *zero;
} pt_qparams;
pt_qparams pt_choose_qparams(pt_graph *g, pt_value *x, uint32_t axes, int64_t low, int64_t high,
                             double least_scale, bool symmetric);

/* ---- Moving elements ---- */

pt_value *pt_concat(pt_graph *g, pt_value *const *parts, size_t count, int64_t axis);

/* An entry for each axis; a negative one crops. `fill` is for constant mode, where NULL is 0. */
pt_value *pt_pad(pt_graph *g, pt_value *x, const pt_int *before, const pt_int *after,
                 pt_pad_mode mode, pt_value *fill);

/* Indices may be of any integer dtype and broadcast together, and so may `updates`. */
pt_value *pt_gather(pt_graph *g, pt_value *x, int64_t axis, pt_value *const *indices, size_t count,
                    bool wraps);
pt_value *pt_scatter(pt_graph *g, pt_value *x, int64_t axis, pt_value *const *indices, size_t count,
                     bool wraps, pt_value *updates, pt_combine combine);

/* As torch.gather and torch.scatter: `index` has x's rank, and picks along one axis. */
pt_value *pt_gather_along(pt_graph *g, pt_value *x, int64_t axis, pt_value *index, bool wraps);
pt_value *pt_scatter_along(pt_graph *g, pt_value *x, int64_t axis, pt_value *index, bool wraps,
                           pt_value *updates, pt_combine combine);

/* x, with what pt_slice would take replaced by `part`. */
pt_value *pt_update_slice(pt_graph *g, pt_value *x, int64_t axis, pt_int start, int64_t step,
                          pt_value *part);

pt_value *pt_nonzero(pt_graph *g, pt_value *x); /* Of any dtype. */

/* ---- Along axes ---- */

/* `axes` has a bit for each. */
pt_value *pt_reduce(pt_graph *g, pt_value *x, pt_combine combine, uint32_t axes, bool keep_axes);
pt_value *pt_arg_reduce(pt_graph *g, pt_value *x, pt_combine combine, int64_t axis, bool keep_axis);
pt_value *pt_scan(pt_graph *g, pt_value *x, pt_combine combine, int64_t axis);

typedef struct pt_indexed {
    pt_value *values, *indices;
} pt_indexed;
pt_indexed pt_sort(pt_graph *g, pt_value *x, int64_t axis, pt_int count, bool descending);
pt_indexed pt_top_k(pt_graph *g, pt_value *x, int64_t axis, pt_int count,
                    bool descending); /* Unstable. */

/* x is complex, and `axis` does not count the last axis of two. */
pt_value *pt_fft(pt_graph *g, pt_value *x, int64_t axis, bool inverse);

pt_value *pt_softmax(pt_graph *g, pt_value *x, int64_t axis, pt_softmax_attrs attrs);
pt_value *pt_norm(pt_graph *g, pt_value *x, uint32_t axes, pt_norm_attrs attrs);

/* ---- Networks. Spatial operators are channels-last, with one to three spatial axes. ---- */

/* `bias` may be NULL, and need not be constant. */
pt_value *pt_conv(pt_graph *g, pt_value *x, pt_value *w, pt_value *bias,
                  const pt_conv_attrs *attrs);
pt_value *pt_matmul(pt_graph *g, pt_value *a, pt_value *b); /* As NumPy's, rank 1 included. */
pt_value *pt_linear(pt_graph *g, pt_value *x, pt_value *w, pt_value *bias); /* w is [outputs, k]. */

/* `extents` has the result's spatial extents, and for a pool is read only if it is adaptive. */
pt_indexed pt_pool(pt_graph *g, pt_value *x, const pt_pool_attrs *attrs, const pt_int *extents);
pt_value *pt_resize(pt_graph *g, pt_value *x, const pt_resize_attrs *attrs, const pt_int *extents);

/* The result is [batch, heads, queries, e]. `mask` is NULL, float32 to add, or bool that is true
 * where a key is seen. `position` is NULL unless the attention is causal. */
pt_value *pt_attention(pt_graph *g, pt_value *q, pt_value *k, pt_value *v, pt_value *mask,
                       pt_int position, pt_attention_attrs attrs);

pt_value *pt_rope(pt_graph *g, pt_value *x, pt_value *cos, pt_value *sin, bool interleaved);

/* ---- State ---- */

/* Declares state, or finds it again by its name. `initial` is NULL for zeros, or a constant of the
 * shape or a view of one, which is converted to `dtype`. The shape is static. NULL on failure,
 * which the next two accept. */
const pt_state *pt_state_declare(pt_graph *g, const char *name, pteron_dtype dtype,
                                 const pt_shape *shape, pt_value *initial);

/* Turns an input of the finished graph into a read of state, in place. */
void pt_input_to_state(pt_graph *g, pt_value *input, const pt_state *state);

/* A scatter into what was read, whose result is written back, is done in place. */
pt_value *pt_state_read(pt_graph *g, const pt_state *state);
void pt_state_write(pt_graph *g, const pt_state *state, pt_value *x);

/* ---- Branches, loops and calls ---- */

/* Nodes go into the new block until pt_block_end, which takes its results. */
void pt_block_begin(pt_graph *g);
pt_block *pt_block_end(pt_graph *g, pt_value *const *results, size_t count);

/* A value that a loop carries, with the type of `initial`. Each axis in `varying`, a bit for each,
 * may change its extent from one turn to the next. */
pt_value *pt_block_parameter(pt_graph *g, const pt_value *initial, uint32_t varying);

/* The blocks' results agree in count, dtype and rank; their extents may differ. */
void pt_if(pt_graph *g, pt_int truth, pt_block *yes, pt_block *no, pt_value **results,
           size_t count);

/* `go` is one bool element. The body has `count` parameters, and yields the next `go` before the
 * next values. `carried` holds the first values on entry and the last on return. */
void pt_while(pt_graph *g, pt_value *go, pt_block *body, pt_value **carried, size_t count);

/* `callee` and its result types are copied. Its context must outlive the graph. */
void pt_call(pt_graph *g, const pt_callee *callee, pt_value *const *inputs, size_t input_count,
             pt_value **results);

#endif
