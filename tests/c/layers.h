/* Layers in a row, between which a session that allows halves keeps its values in them. */
#ifndef PT_TESTS_LAYERS_H
#define PT_TESTS_LAYERS_H

#include "cases.h"

void test_picture_layers(test_builder *t);

/* The mask does not fit a half, and nor does the residual stream. */
void test_token_layers(test_builder *t);

typedef struct test_layer_sizes {
    int64_t rows, columns, depth;
} test_layer_sizes;

/* The context is its sizes. */
void test_residual_layer(test_builder *t);

void test_compare_in_halves(pteron_device *device, test_build build, const void *context,
                            uint64_t seed);

#endif
