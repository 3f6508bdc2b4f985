#include "options.h"

#include "report.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_THREADS = 1024, /* As many as a device takes. */
    MOST_RUNS = 10000000,
    INPUT_COMMANDS = COMMAND_RUN | COMMAND_BENCH | COMMAND_CHECK | COMMAND_COMPARE,
    MODEL_COMMANDS = INPUT_COMMANDS | COMMAND_INSPECT,
};

static const char HELP[] =
    "Runs ExecuTorch, LiteRT and Core ML model files on the CPU or on a Vulkan GPU.\n"
    "\n"
    "  pteron run [OPTION]... MODEL [INPUT]...     run a model once, and show its outputs\n"
    "  pteron bench [OPTION]... MODEL [INPUT]...   time it\n"
    "  pteron check [OPTION]... MODEL [INPUT]...   compare each step with the scalar reference\n"
    "  pteron compare [OPTION]... A B [INPUT]...   report the error of each output of A against "
    "B's\n"
    "  pteron inspect [OPTION]... MODEL            show what it holds, and how a device would run "
    "it\n"
    "  pteron devices [--json]                     list what it can run on\n"
    "\n"
    "An INPUT is a .npy file, a PNG or JPEG picture, or a .wav file; one .npz may hold them all.\n"
    "With none, run feeds zeros or the test cases of a .bpte, and the others random values.\n"
    "\n"
    "  --device D      cpu (the default), vulkan, vulkan:N, auto or reference\n"
    "  --threads N     CPU threads; 0, the default, takes PTERON_THREADS or else all\n"
    "  --precision P   f32 (the default), or f16 or bf16 to allow that where it is faster\n"
    "  --method M      the default is forward if there is one, else the first\n"
    "  --data X.ptd    a file of the program's weights; may be repeated\n"
    "  --cache DIR     a private folder that may keep compiled pipelines\n"
    "  --out DIR       run and bench: write output0.npy, output1.npy and so on there\n"
    "  --mean R,G,B    feed a picture as (pixel - mean) / std, with pixels from 0 to 1;\n"
    "  --std R,G,B       one number serves all channels, and 1/255 is a number\n"
    "  --labels FILE   run: show the top five, named by the lines of FILE\n"
    "  --each LIST     run: once for each line of LIST, which has the inputs with tabs between\n"
    "  --jsonl         run: print a line of JSON for each run\n"
    "  --expect FILE   run: compare the outputs with an .npz file, or with a .npy file for each\n"
    "  --rtol R        run and compare: an element may be off by A + R * |want|\n"
    "  --atol A\n"
    "  --runs N        bench: time N runs; the default is as many as take two seconds\n"
    "  --profile       bench: list each step with its kernel, time, GFLOP/s and source\n"
    "  --trace FILE    bench: write one run's steps as a trace, for Perfetto\n"
    "  --as-declared   check: also round to float16 wherever the file allows, and find overflow\n"
    "  --dot           inspect: print the graph before and after fusion, for Graphviz\n"
    "  --json          bench, inspect and devices: print JSON\n"
    "  --help, --version\n"
    "\n"
    "The exit code is 0 on success, 1 if a file or an input is refused or a result is wrong, and\n"
    "2 for wrong usage.\n";

static const struct {
    const char *name;
    command command;
} COMMANDS[] = {{"run", COMMAND_RUN},         {"bench", COMMAND_BENCH},
                {"check", COMMAND_CHECK},     {"compare", COMMAND_COMPARE},
                {"inspect", COMMAND_INSPECT}, {"devices", COMMAND_DEVICES}};

typedef struct option {
    const char *name;
    unsigned commands;
    void (*parse)(const char *name, const char *value, void *field); /* NULL for a switch. */
    size_t offset;
} option;

static void parse_word(const char *name, const char *value, void *field)
{
    (void)name;
    *(const char **)field = value;
}

static void parse_list_item(const char *name, const char *value, void *field)
{
    (void)name;
    word_list *list = field;
    list->items[list->count++] = value;
}

static uint32_t parse_count(const char *name, const char *value, long least, long most)
{
    char *end;
    long count = strtol(value, &end, 10);
    if (*end || count < least || count > most)
        refuse_usage("%s is '%s', want a whole number from %ld to %ld", name, value, least, most);
    return (uint32_t)count;
}

static void parse_threads(const char *name, const char *value, void *field)
{
    *(uint32_t *)field = parse_count(name, value, 0, MOST_THREADS);
}

static void parse_runs(const char *name, const char *value, void *field)
{
    *(uint32_t *)field = parse_count(name, value, 1, MOST_RUNS);
}

static void parse_precision(const char *name, const char *value, void *field)
{
    static const char *const NAMES[] = {[PTERON_PRECISION_F32] = "f32",
                                        [PTERON_PRECISION_F16] = "f16",
                                        [PTERON_PRECISION_BF16] = "bf16"};
    for (size_t i = 0; i < COUNT(NAMES); i++)
        if (strcmp(value, NAMES[i]) == 0) {
            *(pteron_precision *)field = (pteron_precision)i;
            return;
        }
    refuse_usage("%s is '%s', want f32, f16 or bf16", name, value);
}

static void parse_tolerance(const char *name, const char *value, void *field)
{
    char *end;
    double number = strtod(value, &end);
    if (*end || !(number >= 0 && isfinite(number)))
        refuse_usage("%s is '%s', want a number of 0 or more", name, value);
    *(given_number *)field = (given_number){number, true};
}

/* A number above 1 is meant for pixels from 0 to 255, and would quietly give nonsense. */
static void parse_channels(const char *name, const char *value, void *field)
{
    channel_numbers numbers = {0};
    char *end;
    for (const char *next = value;; next = end + 1) {
        double number = strtod(next, &end);
        if (*end == '/')
            number /= strtod(end + 1, &end);
        if (end != next && !(number >= 0 && number <= 1))
            refuse_usage("%s is '%s', want numbers from 0 to 1, as pixels are: write 127.5 as "
                         "127.5/255",
                         name, value);
        numbers.values[numbers.count++] = number;
        if (end == next || (*end && (*end != ',' || numbers.count == 3)) ||
            (!*end && numbers.count == 2))
            refuse_usage("%s is '%s', want one number, or three with commas", name, value);
        if (!*end)
            break;
    }
    *(channel_numbers *)field = numbers;
}

static void parse_divisors(const char *name, const char *value, void *field)
{
    const channel_numbers *numbers = field;
    parse_channels(name, value, field);
    for (int i = 0; i < numbers->count; i++)
        if (numbers->values[i] == 0)
            refuse_usage("%s is '%s', want numbers above 0", name, value);
}

static const option OPTIONS[] = {
    {"--device", MODEL_COMMANDS, parse_word, offsetof(options, device)},
    {"--threads", MODEL_COMMANDS, parse_threads, offsetof(options, threads)},
    {"--precision", MODEL_COMMANDS, parse_precision, offsetof(options, precision)},
    {"--method", MODEL_COMMANDS, parse_word, offsetof(options, method)},
    {"--data", MODEL_COMMANDS, parse_list_item, offsetof(options, data)},
    {"--cache", MODEL_COMMANDS, parse_word, offsetof(options, cache)},
    {"--out", COMMAND_RUN | COMMAND_BENCH, parse_word, offsetof(options, out)},
    {"--mean", INPUT_COMMANDS, parse_channels, offsetof(options, mean)},
    {"--std", INPUT_COMMANDS, parse_divisors, offsetof(options, std)},
    {"--labels", COMMAND_RUN, parse_word, offsetof(options, labels)},
    {"--runs", COMMAND_BENCH, parse_runs, offsetof(options, runs)},
    {"--profile", COMMAND_BENCH, NULL, offsetof(options, profile)},
    {"--trace", COMMAND_BENCH, parse_word, offsetof(options, trace)},
    {"--as-declared", COMMAND_CHECK, NULL, offsetof(options, as_declared)},
    {"--each", COMMAND_RUN, parse_word, offsetof(options, each)},
    {"--jsonl", COMMAND_RUN, NULL, offsetof(options, jsonl)},
    {"--expect", COMMAND_RUN, parse_list_item, offsetof(options, expect)},
    {"--rtol", COMMAND_RUN | COMMAND_COMPARE, parse_tolerance, offsetof(options, rtol)},
    {"--atol", COMMAND_RUN | COMMAND_COMPARE, parse_tolerance, offsetof(options, atol)},
    {"--dot", COMMAND_INSPECT, NULL, offsetof(options, dot)},
    {"--json", COMMAND_BENCH | COMMAND_INSPECT | COMMAND_DEVICES, NULL, offsetof(options, json)},
};

static void answer_questions(char **words)
{
    for (; *words && strcmp(*words, "--") != 0; words++) {
        if (strcmp(*words, "--help") == 0 || strcmp(*words, "-h") == 0)
            fputs(HELP, stdout);
        else if (strcmp(*words, "--version") == 0)
            printf("pteron %s\n", pteron_version());
        else
            continue;
        exit(EXIT_SUCCESS);
    }
}

static command find_command(const char *word)
{
    for (size_t i = 0; i < COUNT(COMMANDS); i++)
        if (strcmp(word, COMMANDS[i].name) == 0)
            return COMMANDS[i].command;
    refuse_usage("'%s' is not a command, want run, bench, check, compare, inspect or devices",
                 word);
}

static const option *find_option(const char *word, size_t length, command current)
{
    for (const option *known = OPTIONS; known < OPTIONS + COUNT(OPTIONS); known++)
        if (known->commands & current && strlen(known->name) == length &&
            memcmp(known->name, word, length) == 0)
            return known;
    refuse_usage("this command has no option '%.*s'", (int)length, word);
}

/* Takes "--name value", "--name=value" or a switch, and returns the word after it. */
static char **take_option(options *o, char **words)
{
    const char *word = *words++;
    size_t length = strcspn(word, "=");
    const option *found = find_option(word, length, o->command);
    void *field = (char *)o + found->offset;
    if (!found->parse) {
        if (word[length])
            refuse_usage("%s takes no value", found->name);
        *(bool *)field = true;
        return words;
    }
    const char *value = word[length] ? word + length + 1 : *words++;
    if (!value || !*value)
        refuse_usage("%s needs a value", found->name);
    found->parse(found->name, value, field);
    return words;
}

static void check_usage(const options *o)
{
    const word_list *operands = &o->operands;
    if (o->command == COMMAND_DEVICES && operands->count)
        refuse_usage("devices takes no arguments, got '%s'", operands->items[0]);
    if (o->command != COMMAND_DEVICES && !operands->count)
        refuse_usage("no model was given");
    if (o->command == COMMAND_COMPARE && operands->count < 2)
        refuse_usage("compare takes two models, got only '%s'", operands->items[0]);
    if ((o->command == COMMAND_INSPECT || o->each) && operands->count > 1)
        refuse_usage("%s takes only a model, got '%s' too", o->each ? "--each" : "inspect",
                     operands->items[1]);
    if (o->expect.count && (o->each || o->jsonl))
        refuse_usage("--expect does not go with %s", o->each ? "--each" : "--jsonl");
    if (o->json && o->dot)
        refuse_usage("--json does not go with --dot");
}

options parse_options(int argc, char **argv)
{
    if (argc < 2)
        refuse_usage("no command was given, want run, bench, check, compare, inspect or devices");
    answer_questions(argv + 1);
    options o = {.command = find_command(argv[1])};
    o.operands.items = allocate((size_t)argc, sizeof(char *));
    o.data.items = allocate((size_t)argc, sizeof(char *));
    o.expect.items = allocate((size_t)argc, sizeof(char *));
    bool options_ended = false;
    for (char **words = argv + 2; *words;) {
        if (options_ended || **words != '-')
            o.operands.items[o.operands.count++] = *words++;
        else if (strcmp(*words, "--") == 0)
            options_ended = *words++;
        else
            words = take_option(&o, words);
    }
    check_usage(&o);
    return o;
}

void free_options(options *o)
{
    release(o->operands.items);
    release(o->data.items);
    release(o->expect.items);
}
