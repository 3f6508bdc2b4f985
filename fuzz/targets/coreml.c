/* Core ML models. An input is a specification alone, or the three files of a package or of a
 * compiled model, which are written to a folder of this process's own. */
#include "base/error.h"
#include "fuzz.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FILES = 3 };

#define INNER "Data/com.apple.CoreML"
static const char *const folders[] = {"weights", "Data", INNER, INNER "/weights"};
static const char *const compiled[FILES] = {"model.mil", "coremldata.bin", "weights/weight.bin"};
static const char *const package[FILES] = {INNER "/model.mlmodel", "Manifest.json",
                                           INNER "/weights/weight.bin"};

static char root[PATH_MAX / 2];

static const char *path_of(const char *name)
{
    static char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", root, name);
    return path;
}

static void remove_folders(void)
{
    for (size_t i = PT_COUNT(folders); i--;)
        rmdir(path_of(folders[i]));
    rmdir(root);
}

static void make_folders(void)
{
    snprintf(root, sizeof root, "%s/pteron-fuzz-XXXXXX",
             getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");
    fuzz_require(mkdtemp(root) && atexit(remove_folders) == 0, "cannot make a folder");
    for (size_t i = 0; i < PT_COUNT(folders); i++)
        mkdir(path_of(folders[i]), S_IRWXU);
}

static void save(const char *name, pt_bytes contents)
{
    FILE *file = fopen(path_of(name), "wb");
    fuzz_require(file && (!contents.size || fwrite(contents.data, contents.size, 1, file) == 1) &&
                     fclose(file) == 0,
                 "cannot write a file");
}

static void exercise_folder(const pt_bytes *files)
{
    const char *const *names = pt_bytes_match(files[0], 0, "\x08") ? package : compiled;
    if (!*root)
        make_folders();
    for (size_t i = 0; i < FILES; i++)
        save(names[i], files[i]);
    fuzz_exercise(&(fuzz_model){files[0], .folder = root});
    for (size_t i = 0; i < FILES; i++)
        remove(path_of(names[i]));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    pt_bytes rest = {data, size}, files[FILES];
    for (size_t i = 0; i < FILES; i++)
        files[i] = fuzz_next_file(&rest);
    if (files[1].size)
        exercise_folder(files);
    else
        fuzz_exercise(&(fuzz_model){files[0]});
    for (size_t i = 0; i < FILES; i++)
        free((void *)files[i].data);
    return 0;
}

/* A compiled program is text, which libFuzzer's own mutations suit. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed)
{
    if (pt_bytes_match((pt_bytes){data, size}, 0, "program"))
        return LLVMFuzzerMutate(data, size, most);
    return fuzz_mutate_file(data, size, most, seed);
}
