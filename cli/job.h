/* What the subcommands share: a model in a session, with the tensors of one method. */
#ifndef CLI_JOB_H
#define CLI_JOB_H

#include "input.h"

typedef struct job {
    const options *options;
    pteron_model *model;
    pteron_device *device;
    pteron_session *session;
    const pteron_method_info *method;
    pteron_tensor *inputs; /* These two are filled by make_inputs. */
    phrase *origins;
    pteron_tensor *outputs; /* The session's, after a run. */
} job;

job open_job(const options *o, const pteron_allocator *allocator);
void close_job(job *j);

/* Replaces the session that open_job made with a new one. */
void start_session(job *j, bool profiles);

/* Reads the files that the command line names. With none, makes zeros or noise. */
void make_inputs(job *j, bool noise);
void free_inputs(job *j);
void print_inputs(const job *j);

void prepare_job(job *j);
void run_job(job *j);

/* Writes them to the folder of --out, if there is one. */
void write_outputs(const options *o, const pteron_tensor *outputs, size_t count);

#endif
