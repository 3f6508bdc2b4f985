/* Where the time of a run goes, step by step. */
#ifndef CLI_PROFILE_H
#define CLI_PROFILE_H

#include "job.h"

typedef struct profile {
    const pteron_step_info **steps; /* The session's, of its last run. */
    double *median_us;              /* Of each, over the runs. */
    size_t count;
    double total_us;
} profile;

/* Runs a job whose session profiles so many more times. */
profile take_profile(job *j, size_t runs);
void free_profile(profile *p);

void print_profile(const profile *p);
void print_profile_as_json(const profile *p);

/* Writes the last run in Chrome's trace event format, which Perfetto opens. */
void write_trace(const profile *p, const char *path);

/* Sorts the numbers. */
double median(double *numbers, size_t count);

#endif
