/* The inner loops, which exist once for each instruction set, and the table that they are called
 * through. A loop neither allocates nor threads, and touches only what its arguments describe. Each
 * element of a result goes through the same arithmetic wherever it lies in a call, which is why
 * results do not depend on how the work is cut up. Strides count elements unless they say bytes. */
#ifndef PT_CPU_LOOPS_H
#define PT_CPU_LOOPS_H

#include "base/error.h"
#include "graph/map.h"
#include "graph/primitives.h"

enum {
    PT_MAX_LANES = 16, /* Floats in the widest vector. */
    PT_TILE_ROWS = 6,  /* Of the sums that a product keeps in registers. */
};

/* ---- Products ----
 *
 * Weights come in panels: a few vectors' worth of columns, one k after another. The last panel is
 * narrower, with its columns rounded up to whole vectors. Arrays with an entry for each column are
 * padded likewise. A call covers one panel and any number of rows. */

/* Rows of x, each in `taps` pieces of `depth` elements. */
typedef struct pt_rows {
    const void *const *pieces; /* Piece t of row r starts at pieces[t * pitch + r], */
    int64_t offset;            /* and this many elements on. */
    int64_t count, pitch, taps, depth;
} pt_rows;

/* Memory that the next call will want, to be fetched during this one. */
typedef struct pt_ahead {
    const char *start;
    int64_t bytes;
} pt_ahead;

/* out = clamp(bias + x w + addend), with k ascending. */
typedef struct pt_gemm {
    pt_rows x;
    int64_t columns;
    const float *w;
    const float *bias, *addend; /* Either may be NULL. The addend may be `out`. */
    float *out;
    int64_t addend_stride, out_stride;
    bool clamps;
    float low, high;
    pt_ahead ahead;
    const float *staged; /* For slice loops, which take only the count and the depth from x. */
} pt_gemm;

enum {
    PT_SLICE_WORDS = 516,  /* The most in a column of a slice, */
    PT_STAGED_PITCH = 560, /* and those from one staged row to the next. */
};

/* Products that beat the plain loop by having both sides in a form of their own. The depth goes by
 * in slices, each padded to whole steps. */
typedef struct pt_slice_loops {
    const char *kernel;
    int panel;
    int word_depth, step_depth; /* The k in a 32-bit word, and in a step. */
    int terms;                  /* The words of a column that come before its weights. */

    /* Makes a slice from `depth` rows of a plain panel. */
    void (*pack)(const float *w, int64_t depth, int64_t width, float *out);

    /* Takes `depth` k of each row from `first` on, counted through its pieces. */
    void (*stage)(const pt_rows *x, int64_t first, int64_t depth, float *out);
    void (*multiply)(const pt_gemm *call);
} pt_slice_loops;

/* Integer weights are 32-bit words for each column. A word holds four k as signed bytes, or eight
 * as unsigned nibbles, with the first four in the bytes' low halves. */
typedef struct pt_words {
    const uint32_t *words;
    int bits;
    int64_t block;               /* The k that share a scale. */
    const float *scales, *zeros; /* A row of the panel's width for each block, */
    bool zeros_vary;             /* or without this, one row of zeros for all. */

    /* The scales are bfloat16s, and a word has an even block's low and the next's high. */
    bool scales_pair;
} pt_words;

/* round_even(clamp(a * multiplier, low, high)) + zero. The zero is within +-2^13. */
typedef struct pt_quantizer {
    float multiplier, low, high;
    int32_t zero;
} pt_quantizer;

/* The same for a value that is multiplied and rounded: clamp(a + shift, 0, span) + least. */
typedef struct pt_level_range {
    int16_t shift;
    uint8_t span, least;
} pt_level_range;

static inline pt_level_range pt_level_range_of(const pt_quantizer *q)
{
    int32_t low = (int32_t)q->low, high = (int32_t)q->high;
    return (pt_level_range){(int16_t)-low, (uint8_t)(high - low), (uint8_t)(low + q->zero)};
}

/* The start of an epilogue, which a product does while its sums are in registers. In order: */
typedef struct pt_tail {
    bool rounds; /* To multiples of `rounded_scale`, by way of `rounding`. */
    pt_quantizer rounding;
    float rounded_scale;

    int addend; /* The map's operand that is added, or 0. One of 8 bits is dequantized. */
    pteron_dtype addend_dtype;
    float addend_scale, addend_zero;

    bool clamps;
    float low, high;

    bool quantizes; /* To 8 bits. Any clamp is part of the quantizer. */
    pt_quantizer quantizer;
} pt_tail;

/* out = tail((sums - x_zero w_sum - w_zero x_sum) x_scale w_scale + bias). The zeros are those of
 * the staged and packed forms. Sums and w_sums are both int32 or both float. */
typedef struct pt_rescale {
    int64_t rows, columns;
    const void *sums; /* Read in whole vectors. */
    bool are_floats;
    const void *w_sums;                     /* Of w - w_zero. NULL if x's zero is out already. */
    const float *w_zeros, *w_scales, *bias; /* The first two may be NULL. */
    const int32_t *x_sums;                  /* Given with w_zeros. */
    const float *x_scales, *x_zeros;        /* For each row, */
    int64_t x_step;                         /* or with a step of 0, for all. */
    const pt_tail *tail;
    const void *addend;
    void *out;
    int64_t sums_stride, addend_stride, out_stride;
} pt_rescale;

/* One line of a depthwise convolution's result: clamp(bias + the taps inside the input). */
typedef struct pt_depthwise {
    const float *const *lines; /* For each row of the kernel, x's line at pixel 0, or NULL. */
    int64_t line_count, width, pixel_stride;
    int64_t size, stride, dilation;
    int64_t first; /* The input pixel under the first tap of the first result. */
    int64_t pixels, channels;
    const float *w; /* For each vector of channels: the bias, then each tap. */
    float *out;
    int64_t out_stride;
    bool clamps;
    float low, high;
} pt_depthwise;

enum { PT_WINOGRAD_SIDE = 6, PT_WINOGRAD_RESULTS = 4 };

/* out = clamp(bias + addend + what 36 sums stand for), for up to 4x4 pixels. */
typedef struct pt_winograd_tile {
    const float *sums, *bias, *addend; /* The first two are read in whole vectors. */
    float *out;
    int64_t sums_stride, addend_stride, out_stride; /* The last two are between pixels. */
    int64_t line_pixels, height, width, channels;
    float low, high;
} pt_winograd_tile;

typedef struct pt_winograd_loops {
    /* Turns 9 arrays of `count` floats, a multiple of the lanes, into 36. */
    void (*weights)(float *taps, int64_t count);

    /* Turns 36 pixels into as many points, `stride` apart, which are written in whole vectors. */
    void (*input)(const float *const *pixels, int64_t channels, float *out, int64_t stride);
    void (*output)(const pt_winograd_tile *tile);
} pt_winograd_loops;

typedef struct pt_float_loops {
    int lanes, panel;
    void (*gemm)(const pt_gemm *call);

    /* The same for a panel of one column and no padding, with vectors along k. */
    void (*gemm_column)(const pt_gemm *call);

    /* Dequantizes `count` k of a panel from `first` on, into the form that gemm reads. */
    void (*expand)(const pt_words *w, int64_t columns, int64_t first, int64_t count, float *out);
} pt_float_loops;

/* These are in cpu/dots.h. */
typedef struct pt_dot_loops pt_dot_loops;
typedef struct pt_stacked_loops pt_stacked_loops;

typedef struct pt_rescale_loops {
    void (*rescale)(const pt_rescale *call);

    /* out = x - zero, for pixels of 8-bit channels. Each pixel is written in whole vectors. */
    void (*center)(const void *x, bool is_signed, float zero, int64_t pixels, int64_t channels,
                   int64_t x_stride, float *out, int64_t out_stride);
} pt_rescale_loops;

typedef void (*pt_depthwise_line)(const pt_depthwise *call);

typedef struct pt_depthwise_loops {
    /* The best loop for calls like this one, whatever their lines and their results' place. */
    pt_depthwise_line (*choose)(const pt_depthwise *call);
} pt_depthwise_loops;

/* ---- Maps ----
 *
 * A pass is one operation over a small matrix. Between passes a value lives in lanes: float32 for
 * halves too, int32 for bool and what fits in it, and otherwise float64 or int64. */

typedef struct pt_span {
    char *data;
    int64_t row_bytes;
    bool repeats; /* Each row is one value, of which `data` has PT_MAX_LANES copies. */
} pt_span;

typedef struct pt_pass {
    int64_t rows, columns;
    pt_span out, in[3];
    pt_fn fn;
    pteron_dtype from[3], to; /* The dtypes that the lanes stand for. */
} pt_pass;

typedef void (*pt_pass_function)(const pt_pass *pass);

enum { PT_DTYPES = PTERON_UINT2 + 1 };

/* NULL where there is no such pass. */
typedef struct pt_lane_passes {
    pt_pass_function apply[PT_FN_COUNT]; /* An integer result is not yet wrapped to `to`. */
    pt_pass_function load[PT_DTYPES], store[PT_DTYPES];
    pt_pass_function convert[PT_DTYPES]; /* To bool, or to the lanes that the dtype names. */
    pt_pass_function fit;                /* Wraps or rounds lanes to the narrower dtype `to`. */
} pt_lane_passes;

typedef struct pt_map_loops {
    pt_lane_passes floats, integers;
    pt_pass_function leak; /* a < 0 ? a * b : a, of floats. */
} pt_map_loops;

/* ---- Rows and windows ---- */

/* For each channel, scale times the combination of a box of pixels. Bytes have only a maximum. */
typedef struct pt_fold {
    const void *x;
    pteron_dtype dtype; /* float32, int8 or uint8. */
    pt_combine combine; /* Not the mean. */
    int64_t counts[3], strides[3];
    int64_t channels;
    float scale;
    void *out;
} pt_fold;

/* One block of keys in an attention's running softmax, with a column for each query. It turns the
 * scores into weights, and rescales what has been summed so far to the new maxima. */
typedef struct pt_weigh {
    float *scores, *sums; /* `keys` and `values` rows of `width`, which is whole vectors. */
    float *maxima, *totals;
    int64_t keys, values, width;
    int64_t visible;   /* Column c sees the keys up to visible + c. */
    const float *mask; /* NULL, or what to add to each key's scores. */
} pt_weigh;

typedef struct pt_row_loops {
    void (*softmax)(const float *x, int64_t count, pt_softmax_attrs attrs, float *out);
    void (*norm)(const float *x, int64_t count, pt_norm_attrs attrs, float *out);
    float (*reduce)(const float *x, int64_t count, pt_combine combine);
    void (*fold)(const pt_fold *call);
    void (*weigh)(const pt_weigh *call);

    /* Replaces x with e^(x - its greatest), or zeros if that is minus infinity. Returns the sum. */
    float (*exponentiate)(float *x, int64_t count);

    /* out[r] = scale * (the dot product of x with row r). */
    void (*score)(const float *x, const float *rows, int64_t stride, int64_t count, int64_t depth,
                  float scale, float *out);

    /* out = the sum of weights[r] * row r, which is at offsets[r], or without those r * stride. */
    void (*blend)(const float *weights, const float *rows, const int64_t *offsets, int64_t stride,
                  int64_t count, int64_t columns, float *out);
} pt_row_loops;

/* Turns transforms of length `done` into ones `radix` times as long. An element is a vector of real
 * parts and one of imaginary parts. The twiddles are the `length` roots of unity, in order. */
typedef struct pt_fourier_stage {
    const float *in;
    float *out;
    const float *twiddles;
    int64_t length, done, radix;
} pt_fourier_stage;

typedef struct pt_fourier_loops {
    void (*stage)(const pt_fourier_stage *call);
} pt_fourier_loops;

/* ---- The table ---- */

typedef struct pt_isa {
    const char *name;
    const pt_float_loops *floats;
    const pt_depthwise_loops *depthwise;
    const pt_rescale_loops *rescale;
    const pt_map_loops *maps;
    const pt_row_loops *rows;
    const pt_winograd_loops *winograd;
    const pt_fourier_loops *fourier;
    const pt_dot_loops *dots;
    const pt_stacked_loops *stacked;
    const pt_slice_loops *bfloats, *paired; /* Either may be NULL. */
} pt_isa;

/* The best that the processor has, and no better than `cap` unless that is NULL or empty. */
pteron_status pt_isa_choose(const char *cap, const pt_isa **out, pteron_error *err);

#endif
