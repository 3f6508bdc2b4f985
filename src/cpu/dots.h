/* The inner loops that sum products of integers, on the terms that cpu/loops.h sets for all. */
#ifndef PT_CPU_DOTS_H
#define PT_CPU_DOTS_H

#include "cpu/loops.h"

enum { PT_WORD_BYTES = 4 }; /* A lane multiplies so many pairs of bytes, and adds the products. */

/* For each vector of columns, a vector of each of these. The first holds int32s. */
typedef enum pt_sink_term { PT_TERM_START, PT_TERM_SCALE, PT_TERM_BIAS, PT_TERMS } pt_sink_term;

/* What becomes of a panel's sums. With terms they leave the registers as bytes: the quantizer's
 * levels for (start + sum) * scale + bias. Otherwise they are written as they are, in whole
 * vectors.
 */
typedef struct pt_sink {
    const float *terms;
    pt_level_range range;
    int64_t columns;
    void *out;
    int64_t stride;

    /* So many rows are followed by bytes that a later row of the call replaces, or that nobody
     * needs, and can have whole vectors' worth of bytes written to them. */
    int64_t loose_rows;
} pt_sink;

/* The levels for a * a_scale + b * b_scale + offset, where a is unsigned. `out` may be `b`. */
typedef struct pt_level_sum {
    float a_scale, b_scale, offset;
    bool b_is_signed;
    pt_level_range range;
    int64_t rows, columns;
    const uint8_t *a, *b; /* The first is dense, and is read in whole vectors. */
    uint8_t *out;
    int64_t b_stride, out_stride;
} pt_level_sum;

/* 8-bit rows, in the form that the dot loops read. */
typedef struct pt_staged {
    const uint8_t *bytes;
    int64_t rows, stride; /* The stride is the depth, padded to whole words of weights. */
    int64_t plane;        /* From one part's rows to the next's, or 0 if there is one part. */
    int32_t *sums;        /* Of each run of each row. NULL if the weights have no zero point. */
    int64_t run;          /* For nibbles it is 8, 16 or 32; for bytes, the whole stride. */
} pt_staged;

typedef struct pt_staging {
    pt_rows x;
    bool is_dense; /* The rows lie one after another, and have the staged stride. */

    /* If this is not 0, the table has only each row's first piece, and the others follow so far
     * apart. A vector can be read from any of their bytes. */
    int64_t piece_step;

    uint8_t flip;  /* Every byte is XORed with this. */
    int bits;      /* Of the weights. */
    uint8_t *room; /* For rows * stride bytes and a vector, for each part. */
} pt_staging;

/* Against bytes, the int32 sums of x w. Against nibbles, the float sums of x (w - zero) scale. */
typedef struct pt_dot {
    pt_staged x;
    pt_words w;
    pt_sink sink;
    pt_ahead ahead;
} pt_dot;

/* Makes a word for each channel of each pixel, from the bytes that four lines have there. */
typedef struct pt_stack {
    const uint8_t *lines[PT_WORD_BYTES];
    int64_t steps[PT_WORD_BYTES]; /* From one pixel to the next. */
    int64_t pixels, channels;
    uint8_t flip;
    uint32_t *words;
    int64_t plane; /* From one part's words to the next's. */
} pt_stack;

/* A line of a depthwise convolution, whose taps are stacked words. The weights are in panels, with
 * a row for each tap, and the sink may have the columns of several. */
typedef struct pt_stacked_line {
    const uint32_t *x, *w;  /* Both are read in whole vectors. */
    const int32_t *offsets; /* In x, of each tap of the first pixel. */
    int64_t taps, plane;
    int64_t pixels, step;
    pt_sink sink;
} pt_stacked_line;

struct pt_dot_loops {
    int parts;
    bool takes_signed; /* Whether x is to be signed against bytes. It always is against nibbles. */

    /* Sets the plane, and the bytes: to the room, or to x if that has the right form already. */
    void (*stage)(const pt_staging *call, pt_staged *out);
    void (*dot)(const pt_dot *call);
    void (*add_levels)(const pt_level_sum *call);
};

struct pt_stacked_loops {
    void (*stack)(const pt_stack *call);
    void (*convolve)(const pt_stacked_line *call);
};

#endif
