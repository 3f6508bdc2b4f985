/* pteron check: runs a device against the scalar reference, and names what differs first. */
#include "commands.h"
#include "job.h"

#include <math.h>

static void print_report(const job *j, const pteron_check_report *report)
{
    const pteron_device_info *device = pteron_device_describe(j->device);
    print_inputs(j);
    printf("device   %s: ", device->name);
    print_text(stdout, device->description);
    printf("\nsteps    %zu match the reference\n",
           report->steps - (report->finding == PTERON_FOUND_WRONG_STEP));
    if (report->finding == PTERON_FOUND_WRONG_STEP)
        return;
    printf("results  %.2g from the reference's%s\n", report->error,
           report->finding == PTERON_FOUND_WRONG_RESULT ? "" : ", which rounding explains");
    if (!j->options->as_declared || report->finding == PTERON_FOUND_WRONG_RESULT)
        return;
    if (!report->roundings)
        puts("halves   the file allows none");
    else if (isinf(report->declared_error))
        printf("halves   %zu roundings spoil the results\n", report->roundings);
    else
        printf("halves   %zu roundings move the results by %.2g\n", report->roundings,
               report->declared_error);
}

void command_check(const options *o)
{
    job j = open_job(o, NULL);
    make_inputs(&j, true);
    pteron_check_options wanted = {sizeof wanted, o->as_declared};
    pteron_check_report report = {sizeof report};
    pteron_error err;
    require(pteron_session_check(j.session, j.method->name, j.inputs, j.method->input_count,
                                 &wanted, &report, &err),
            &err);
    print_report(&j, &report);
    if (report.finding)
        refuse("%s", report.message);
    close_job(&j);
}
