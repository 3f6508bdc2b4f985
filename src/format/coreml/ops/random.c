/* Random numbers. Core ML's generator is not published, so a seed cannot give its numbers, and is
 * not read: a session draws the same sequence after every reset. */
#include "format/random.h"
#include "format/coreml/call.h"

static pt_value *fractions(const pt_mil_call *c)
{
    pt_shape shape = pt_mil_read_shape(c, "shape");
    const pt_mil_element *element = pt_mil_declared(c)->element;
    return pt_random_fractions(c->g, &shape, element ? element->dtype : PTERON_FLOAT32);
}

static pt_value *uniform(pt_mil_call *c)
{
    double low = pt_mil_real(c, "low", 0);
    return pt_multiply_add(c->g, fractions(c), pt_mil_real(c, "high", 1) - low, low);
}

static pt_value *normal(pt_mil_call *c)
{
    pt_shape shape = pt_mil_read_shape(c, "shape");
    return pt_multiply_add(c->g, pt_random_normal(c->g, &shape), pt_mil_real(c, "stddev", 1),
                           pt_mil_real(c, "mean", 0));
}

static pt_value *bernoulli(pt_mil_call *c)
{
    return pt_binary_real(c->g, PT_FN_LT, fractions(c), pt_mil_real(c, "prob", 0.5));
}

static pt_value *categorical(pt_mil_call *c)
{
    static const char *const modes[] = {"logits", "probs", NULL};
    pt_graph *g = c->g;
    pt_value *x = pt_mil_tensor(c, "x");
    pt_value *logits = pt_mil_choice(c, "mode", modes) ? pt_unary(g, PT_FN_LOG, x) : x;
    return pt_random_categories(g, logits, pt_int_of(g, pt_mil_int(c, "size", 1)));
}

const pt_mil_op pt_mil_random_ops[] = {
    {"random_uniform", uniform},
    {"random_normal", normal},
    {"random_bernoulli", bernoulli},
    {"random_categorical", categorical},
    {0},
};
