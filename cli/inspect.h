/* What `pteron inspect` finds out about a method, and the three ways to show it. */
#ifndef CLI_INSPECT_H
#define CLI_INSPECT_H

#include "job.h"

/* Things of one kind, such as the calls of an operator or the constants of a dtype. */
typedef struct tally {
    char *name;
    uint64_t count, bytes;
} tally;

typedef struct tallies {
    tally *items; /* The largest first, by bytes and then by count. */
    size_t count, room;
} tallies;

typedef struct survey {
    const pteron_method_info *method;
    tallies delegates, operators, weights;
    pteron_error refusal; /* Why it cannot run; its status is PTERON_OK if it can. */

    pteron_session *session; /* Prepared, if it can run. */
    pteron_pools memory;
    pteron_error memory_failure; /* Of the trial run that measures it. */
} survey;

void print_survey(const survey *s);
void print_survey_as_json(const survey *s);

/* The method's graph as it is imported and as it is optimized, for Graphviz. */
void print_dot(const pteron_model *model, const char *method);

#endif
