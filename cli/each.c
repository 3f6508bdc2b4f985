#include "each.h"

#include "labels.h"

#include <string.h>
#include <unistd.h>

#define ERASE_LINE "\r\033[K"
enum { BAR_WIDTH = 30 };

typedef struct turn {
    job *job;
    void (*run)(job *j, const void *context);
    const void *context;
} turn;

static void take_turn(void *context)
{
    const turn *t = context;
    pteron_error err;
    require(pteron_session_reset(t->job->session, NULL, &err), &err);
    t->run(t->job, t->context);
    free_inputs(t->job);
}

void begin_json_line(const options *o)
{
    fputs("{\"inputs\": [", stdout);
    for (size_t i = 1; i < o->operands.count; i++) {
        fputs(i > 1 ? ", " : "", stdout);
        print_json(stdout, o->operands.items[i]);
    }
    putchar(']');
}

static void report_refusal(const options *o, size_t line, const char *why)
{
    if (o->jsonl) {
        begin_json_line(o);
        fputs(", \"error\": ", stdout);
        print_json(stdout, why);
        puts("}");
        return;
    }
    fprintf(stderr, "%spteron: line %zu: ", isatty(STDERR_FILENO) ? ERASE_LINE : "", line);
    print_text(stderr, why);
    fputc('\n', stderr);
}

/* The model, then the line's paths, which it cuts apart at its tabs. */
static word_list operands_of(const options *o, char *line)
{
    word_list words = {allocate(strlen(line) + 2, sizeof *words.items), 1};
    words.items[0] = o->operands.items[0];
    for (char *path = strtok(line, "\t"); path; path = strtok(NULL, "\t"))
        words.items[words.count++] = path;
    return words;
}

static bool run_line(turn t, char *line, size_t number)
{
    const options *shared = t.job->options;
    options own = *shared;
    size_t room = (shared->out ? strlen(shared->out) : 0) + sizeof "/18446744073709551615";
    char *folder = allocate(room, 1);
    snprintf(folder, room, "%s/%zu", shared->out ? shared->out : "", number);
    own.out = shared->out ? folder : NULL;
    own.operands = operands_of(shared, line);
    t.job->options = &own;
    const char *why = attempt(take_turn, &t);
    if (why) {
        memset(t.job->inputs, 0, t.job->method->input_count * sizeof *t.job->inputs);
        report_refusal(&own, number, why);
    }
    t.job->options = shared;
    release(own.operands.items);
    release(folder);
    return !why;
}

static void show_progress(size_t done, size_t count, size_t refused)
{
    char bar[BAR_WIDTH + 1] = "";
    for (size_t i = 0; i < BAR_WIDTH; i++)
        bar[i] = i * count < done * BAR_WIDTH ? '#' : '.';
    fprintf(stderr, ERASE_LINE "[%s] %zu of %zu, %zu refused", bar, done, count, refused);
}

void run_each(job *j, void (*run)(job *j, const void *context), const void *context)
{
    file f = read_file(j->options->each);
    labels lines = read_lines(&f, "the inputs of a run");
    release(f.bytes);
    prepare_job(j);
    bool shows_progress = isatty(STDERR_FILENO);
    setvbuf(stdout, NULL, _IOFBF, BUFSIZ); /* A run's results then wait until the bar is gone. */
    size_t count = 0, done = 0, refused = 0;
    for (size_t i = 0; i < lines.count; i++)
        count += lines.names[i][0] != '\0';
    for (size_t i = 0; i < lines.count && !ferror(stdout); i++) {
        if (!lines.names[i][0])
            continue;
        if (shows_progress)
            show_progress(done++, count, refused);
        refused += !run_line((turn){j, run, context}, (char *)lines.names[i], i + 1);
        fputs(shows_progress ? ERASE_LINE : "", stderr);
        fflush(stdout);
    }
    release(lines.names);
    if (refused)
        refuse("%zu of the %zu lines of '%s' were refused", refused, count, j->options->each);
}
