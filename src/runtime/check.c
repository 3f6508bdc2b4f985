/* pteron_session_check: a device against the reference, step by step and then as a whole. */
#include "graph/declared.h"
#include "plan/host.h"
#include "runtime/options.h"
#include "runtime/rounding.h"
#include "runtime/shadow.h"
#include "runtime/trial.h"

#include <math.h>

typedef struct checker {
    pt_trial on_device, on_reference;
    pteron_precision precision;
    pteron_allocator allocator;
    pt_outcomes want; /* The reference's, of the graph as it was imported. */
    pteron_check_report *report;
} checker;

static void report_finding(pteron_check_report *report, pteron_finding finding, const char *source,
                           const pteron_error *sentence)
{
    pteron_error printable;
    pt_error_set(&printable, PTERON_OK, "%s", source);
    report->finding = finding;
    pt_append(report->source, sizeof report->source, "%s", printable.message);
    pt_append(report->message, sizeof report->message, "%s", sentence->message);
}

static double worst_error(const pt_outcomes *got, const pt_outcomes *want)
{
    double worst = 0;
    for (size_t i = 0; i < want->list.count; i++)
        worst = fmax(worst, pt_relative_error(&got->list.at[i].tensor, &want->list.at[i].tensor));
    return worst;
}

/* Whether a trial that was made to go astray failed for that reason. */
static bool went_astray(pteron_status status)
{
    return status == PTERON_BAD_INPUT || status == PTERON_CUSTOM_ERROR;
}

/* Of a step of the reference, which overwrites no input. Zeros if it has none. */
static pt_tensor first_input(const pt_excerpt *excerpt)
{
    const pt_launch *launch = excerpt->plan.launches;
    return launch->step->node->input_count
               ? pt_host_tensor(&excerpt->plan, excerpt->request->ports, launch->in)
               : (pt_tensor){0};
}

/* ---- Each step ---- */

typedef struct step_checker {
    pt_inspector inspector;
    pteron_check_report *report;
} step_checker;

static pteron_status check_step(pt_inspector *self, const pt_excerpt *excerpt, pt_arena *arena,
                                pteron_error *err)
{
    pteron_check_report *report = ((step_checker *)self)->report;
    pt_verdict verdict;
    PT_TRY(pt_shadow(excerpt, arena, &verdict, err));
    report->steps++;
    if (!verdict.wrong)
        return PTERON_OK;
    const pt_step *first = excerpt->plan.launches->step;
    const char *origin = verdict.wrong->step->node->origin;
    bool is_joined = first != verdict.wrong->step;
    pteron_error sentence;
    pt_error_set(&sentence, PTERON_OK, "%s: the %s kernel '%s'%s%s%s is wrong: %s", origin,
                 excerpt->backend->kind, first->claim.kernel, is_joined ? ", which begins at " : "",
                 is_joined ? first->node->origin : "", is_joined ? "," : "", verdict.how.text);
    report_finding(report, PTERON_FOUND_WRONG_STEP, origin, &sentence);
    return PTERON_CANCELLED;
}

static pteron_status check_steps(checker *c, pteron_error *err)
{
    step_checker steps = {{check_step}, c->report};
    pt_trial trial = c->on_device;
    pt_outcomes ignored = {{c->allocator}};
    trial.inspector = &steps.inspector;
    pteron_status status = pt_trial_run(&trial, &ignored, err);
    pt_arena_free(&ignored.arena);
    return c->report->finding ? PTERON_OK : status;
}

/* ---- The whole run ----
 *
 * Steps that are each right still say nothing of the passes that made them, nor of the memory and
 * the barriers between them. */

typedef struct step_shaker {
    pt_inspector inspector;
    pt_shaker shaker;
} step_shaker;

static pteron_status shake_step(pt_inspector *self, const pt_excerpt *excerpt, pt_arena *arena,
                                pteron_error *err)
{
    (void)arena;
    pt_shaker *shaker = &((step_shaker *)self)->shaker;
    const pt_launch *launch = excerpt->plan.launches;
    pt_tensor in = first_input(excerpt), out[PT_MAX_KERNEL_RESULTS] = {0};
    PT_TRY(pt_excerpt_run(excerpt, err));
    for (uint32_t i = 0; i < launch->step->node->output_count; i++) {
        out[i] = pt_host_tensor(&excerpt->plan, excerpt->request->ports, &launch->out[i]);
        pt_shake(shaker, out[i].dtype, out[i].data, launch->out[i].place.size);
    }
    pt_shake_ties(shaker, launch->step->node, &in, out);
    return PTERON_OK;
}

/* NULL if memory ran out. The inputs have been accepted by a run. */
static pteron_tensor *shaken_inputs(const pt_trial *trial, pt_shaker *shaker, pt_arena *arena)
{
    pteron_tensor *inputs =
        pt_arena_copy(arena, trial->inputs, trial->input_count * sizeof *inputs);
    for (size_t i = 0; inputs && i < trial->input_count; i++) {
        size_t bytes = pteron_tensor_bytes(&inputs[i]);
        inputs[i].data = pt_arena_copy(arena, inputs[i].data, bytes);
        if (!inputs[i].data)
            return NULL;
        pt_shake(shaker, inputs[i].dtype, inputs[i].data, bytes);
    }
    return inputs;
}

static pteron_status admit_shake(checker *c, int turn, pt_comparison *comparisons,
                                 pteron_error *err)
{
    step_shaker shaker = {{shake_step}, {c->precision, turn}};
    pt_trial trial = c->on_reference;
    pt_outcomes shaken = {{c->allocator}};
    trial.inspector = &shaker.inspector;
    trial.inputs = shaken_inputs(&trial, &shaker.shaker, &shaken.arena);
    pteron_status status =
        trial.inputs ? pt_trial_run(&trial, &shaken, err)
                     : pt_fail(err, PTERON_NO_MEMORY, "out of memory for the inputs of a check");
    for (size_t i = 0; status == PTERON_OK && i < shaken.list.count; i++)
        pt_comparison_admit(&comparisons[i], &shaken.list.at[i].tensor);
    pt_arena_free(&shaken.arena);
    return went_astray(status) ? PTERON_OK : status;
}

static const pt_outcome *first_wrong(const checker *c, const pt_comparison *comparisons,
                                     pt_text *how)
{
    for (size_t i = 0; i < c->want.list.count; i++)
        if (pt_comparison_fails(&comparisons[i], how))
            return &c->want.list.at[i];
    return NULL;
}

static pteron_status compare_whole(checker *c, pt_outcomes *got, pteron_error *err)
{
    PT_TRY(pt_trial_run(&c->on_device, got, err));
    PT_TRY(pt_trial_run(&c->on_reference, &c->want, err));
    c->report->error = worst_error(got, &c->want);
    pt_comparison *comparisons = PT_NEW(&got->arena, pt_comparison, got->list.count);
    if (!comparisons)
        return pt_fail_memory(err, got->list.count * sizeof *comparisons);
    for (size_t i = 0; i < got->list.count; i++)
        comparisons[i] = (pt_comparison){got->list.at[i].tensor, c->want.list.at[i].tensor,
                                         c->precision, got->list.at[i].is_quantized};
    pt_text how;
    const pt_outcome *wrong = first_wrong(c, comparisons, &how);
    for (int turn = 0; turn < PT_SHAKES && wrong; turn++) {
        PT_TRY(admit_shake(c, turn, comparisons, err));
        wrong = first_wrong(c, comparisons, &how);
    }
    if (!wrong)
        return PTERON_OK;
    pteron_error sentence;
    pt_error_set(&sentence, PTERON_OK, "%s '%s'%s%s is wrong, though each step is right alone: %s",
                 wrong->role, wrong->name, *wrong->origin ? " of " : "", wrong->origin, how.text);
    report_finding(c->report, PTERON_FOUND_WRONG_RESULT, wrong->origin, &sentence);
    return PTERON_OK;
}

static pteron_status check_whole(checker *c, pteron_error *err)
{
    pt_outcomes got = {{c->allocator}};
    pteron_status status = compare_whole(c, &got, err);
    pt_arena_free(&got.arena);
    return status;
}

/* ---- In the halves that the file allows ---- */

typedef struct overflow_watcher {
    pt_inspector inspector;
    pt_declared declared;
} overflow_watcher;

static pteron_status watch_step(pt_inspector *self, const pt_excerpt *excerpt, pt_arena *arena,
                                pteron_error *err)
{
    (void)arena;
    const pt_launch *launch = excerpt->plan.launches;
    PT_TRY(pt_excerpt_run(excerpt, err));
    pt_tensor in = first_input(excerpt);
    pt_declared_watch(&((overflow_watcher *)self)->declared, launch->step->node, &in,
                      launch->step->node->origin);
    return PTERON_OK;
}

static pteron_status check_declared(checker *c, pteron_error *err)
{
    overflow_watcher watcher = {{watch_step}};
    const pt_declared *seen = &watcher.declared;
    pt_trial trial = c->on_reference;
    pt_outcomes rounded = {{c->allocator}};
    trial.inspector = &watcher.inspector;
    trial.declared = &watcher.declared;
    pteron_status status = pt_trial_run(&trial, &rounded, err);
    c->report->roundings = seen->roundings;
    c->report->declared_error = status == PTERON_OK ? worst_error(&rounded, &c->want) : INFINITY;
    pt_arena_free(&rounded.arena);
    if (seen->overflow == 0)
        return status;
    pteron_error sentence;
    pt_error_set(&sentence, PTERON_OK, "%s: %.9g overflows float16, which ends at %d", seen->origin,
                 seen->overflow, PT_LARGEST_FLOAT16);
    report_finding(c->report, PTERON_FOUND_OVERFLOW, seen->origin, &sentence);
    return went_astray(status) ? PTERON_OK : status;
}

/* ---- The call ---- */

static pteron_status check(pt_trial trial, const pteron_check_options *options,
                           pteron_check_report *report, pteron_error *err)
{
    pt_context *context = &trial.parent->context;
    checker c = {trial,
                 trial,
                 context->options.precision,
                 context->device->allocator,
                 .want.arena = {context->device->allocator},
                 .report = report};
    pteron_device_options reference = {sizeof reference, &c.allocator, "reference"};
    pt_stop_begin(&context->stop);
    PT_TRY(pteron_device_open(&reference, &c.on_reference.device, err));
    pteron_status status = check_steps(&c, err);
    if (status == PTERON_OK && !report->finding)
        status = check_whole(&c, err);
    if (status == PTERON_OK && !report->finding && options->as_declared)
        status = check_declared(&c, err);
    pt_arena_free(&c.want.arena);
    pteron_device_free(c.on_reference.device);
    return status;
}

pteron_status pteron_session_check(pteron_session *session, const char *method,
                                   const pteron_tensor *inputs, size_t input_count,
                                   const pteron_check_options *options, pteron_check_report *out,
                                   pteron_error *err)
{
    pteron_check_options o;
    pteron_check_report report = {sizeof report};
    PT_REQUIRE(session, err);
    PT_REQUIRE(out, err);
    session = pt_session_current(session);
    pt_trial trial = {session, NULL, inputs, input_count, session->context.device};
    PT_TRY(pteron_model_find_method(session->model, method, &trial.method, err));
    PT_TRY(pt_options_read(&o, sizeof o, options, err));
    PT_TRY(pt_options_write(out, &report, sizeof report, err));
    PT_TRY(PT_EXCLUSIVELY(session, err, check(trial, &o, &report, err)));
    return pt_options_write(out, &report, sizeof report, err);
}
