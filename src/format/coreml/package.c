#include "format/coreml/package.h"

#include "format/foreign.h"
#include "format/wire/bits.h"
#include "format/wire/json.h"
#include "format/wire/protobuf.h"

enum { MODEL_VERSION = 1, MODEL_DESCRIPTION };

/* The field of a specification that holds its model, which also begins a compiled header. */
enum { KIND_NETWORK_CLASSIFIER = 403, KIND_PROGRAM = 502 };
static const struct {
    uint32_t number;
    const char *name;
} other_kinds[] = {
    {200, "Pipeline classifier"},
    {201, "Pipeline regressor"},
    {202, "Pipeline"},
    {303, "NeuralNetwork regressor"},
    {KIND_NETWORK_CLASSIFIER, "NeuralNetwork classifier"},
    {500, "NeuralNetwork"},
};

/* coremldata.bin has no published layout. For an ML Program it is: the kind, a version and zeros;
 * the name of a compiler; another version and zeros; the description, as a protobuf; and for a
 * classifier, that kind and its classes. Whatever varies in length follows its size. */
enum { HEADER_BEFORE_COMPILER = 28, HEADER_BEFORE_DESCRIPTION = 32 };
enum { CLASSES_STRINGS = 100 }; /* Otherwise they are integers. */

#define MODEL_PATH "@model_path/"

static void reject_kind(pt_mil_reader *r, const char *name)
{
    pt_mil_reject(r, PTERON_UNSUPPORTED,
                  "this Core ML model is %s%s, wanted an ML Program: convert it with "
                  "convert_to=\"mlprogram\"",
                  name ? "a " : "not a neural network", name ? name : "");
}

static pt_bytes read_file(pt_mil_reader *r, const pt_coreml_folder *folder, const char *path)
{
    pt_bytes bytes = {0};
    if (pt_mil_reading(r) && pt_mil_check_memory(r, path != NULL))
        folder->read(folder->context, path, &bytes, &r->error);
    return bytes;
}

/* The same, except that it is no failure for the file to be absent. */
static bool find_file(pt_mil_reader *r, const pt_coreml_folder *folder, const char *path,
                      pt_bytes *out)
{
    *out = read_file(r, folder, path);
    if (r->error.status != PTERON_IO_ERROR)
        return true;
    r->error.status = PTERON_OK;
    return false;
}

/* `base` is the path of the model's own folder, up to and with its last slash. */
static void find_weights(pt_mil_reader *r, const pt_coreml_folder *folder, pt_bytes base)
{
    for (size_t i = 0; i < r->program.weight_files.count && pt_mil_reading(r); i++) {
        pt_mil_weight_file *file = r->program.weight_files.at[i];
        if (!pt_bytes_match(file->path, 0, MODEL_PATH)) {
            pt_mil_reject(r, PTERON_BAD_MODEL, "the path '%.*s' leads outside the package",
                          PT_NAME(file->path));
            return;
        }
        pt_bytes rest = {file->path.data + strlen(MODEL_PATH),
                         file->path.size - strlen(MODEL_PATH)};
        file->bytes = read_file(r, folder, pt_name_join(r->arena, base, rest));
    }
}

/* ---- Specifications and packages ---- */

bool pt_coreml_is_specification(pt_bytes bytes)
{
    /* Field 1, a version of one byte, and field 2. */
    return pt_bytes_match(bytes, 0, "\x08") && pt_bytes_match(bytes, 2, "\x12") &&
           !pt_is_onnx(bytes);
}

static const char *kind_of_specification(pt_pb model)
{
    for (size_t i = 0; i < PT_COUNT(other_kinds); i++)
        if (pt_pb_has(model, other_kinds[i].number))
            return other_kinds[i].name;
    return NULL;
}

static void read_specification(pt_mil_reader *r, pt_bytes bytes, pt_coreml_model *out)
{
    bool damaged = false;
    pt_pb model = {bytes, &damaged};
    if (!pt_pb_uint(model, MODEL_VERSION) || damaged)
        pt_mil_reject(r, PTERON_BAD_MODEL, "the Core ML specification is damaged or encrypted");
    if (!pt_pb_has(model, KIND_PROGRAM))
        reject_kind(r, kind_of_specification(model));
    pt_coreml_read_description(r, pt_pb_string(model, MODEL_DESCRIPTION), &out->signatures);
    pt_mil_read_protobuf(r, pt_pb_string(model, KIND_PROGRAM));
}

static void read_package(pt_mil_reader *r, const pt_coreml_folder *folder, pt_bytes manifest_text,
                         pt_coreml_model *out)
{
    const pt_json *manifest;
    if (!pt_mil_reading(r) ||
        pt_json_parse(r->arena, manifest_text, "Manifest.json", &manifest, &r->error))
        return;
    const pt_json *root =
        pt_json_member(pt_json_get(manifest, "itemInfoEntries"),
                       pt_json_text(pt_json_get(manifest, "rootModelIdentifier")));
    pt_bytes relative = pt_json_text(pt_json_get(root, "path"));
    if (!relative.size)
        pt_mil_reject(r, PTERON_BAD_MODEL, "Manifest.json does not say where the model is");
    const char *path = pt_name_join(r->arena, pt_name_of("Data/"), relative);
    pt_bytes specification = read_file(r, folder, path);
    if (!path || !pt_mil_reading(r))
        return;
    read_specification(r, specification, out);
    find_weights(r, folder, (pt_bytes){(const uint8_t *)path, strrchr(path, '/') + 1 - path});
}

/* ---- Compiled folders ---- */

static pt_bytes take(pt_mil_reader *r, pt_bytes *rest, uint64_t size)
{
    pt_bytes taken;
    if (!pt_take_bytes(rest, size, &taken))
        pt_mil_reject(r, PTERON_BAD_MODEL, "coremldata.bin is cut short or encrypted");
    return taken;
}

static uint64_t take_number(pt_mil_reader *r, pt_bytes *rest)
{
    return pt_bytes_uint(take(r, rest, sizeof(uint64_t)), 0, sizeof(uint64_t));
}

static pt_bytes take_sized(pt_mil_reader *r, pt_bytes *rest)
{
    uint64_t size = take_number(r, rest);
    return take(r, rest, size);
}

static const pt_mil_literal *take_classes(pt_mil_reader *r, pt_bytes *rest)
{
    bool are_strings = take_number(r, rest) == CLASSES_STRINGS;
    pt_mil_type type = {PT_MIL_TENSOR,
                        pt_mil_element_named(pt_name_of(are_strings ? "string" : "int64"))};
    pt_mil_make_list(r, &type, (int64_t)take_number(r, rest));
    pt_mil_literal *classes = pt_mil_new_literal(r, &type);
    if (!classes || !pt_mil_reserve(r, classes, rest->size))
        return NULL;
    for (size_t i = 0; i < classes->count && pt_mil_reading(r); i++) {
        if (are_strings)
            classes->strings[i] = take_sized(r, rest);
        else
            pt_mil_store(classes, i, (pt_number){.i = (int64_t)take_number(r, rest)});
    }
    return classes;
}

/* The compiler moves a classifier's last operation into the header. This puts it back. */
static void restore_classify(pt_mil_reader *r, pt_bytes rest, const pt_coreml_signature *signature)
{
    pt_mil_function *function = pt_names_get(&r->program.functions, signature->name);
    pt_mil_operation *classify = PT_MIL_NEW(r, pt_mil_operation);
    pt_mil_variable *results = pt_mil_allocate(r, 2, sizeof *results);
    if (!function || !classify || !results)
        return;
    pt_mil_argument classes = {pt_name_of("classes"), .literal = take_classes(r, &rest)};
    pt_mil_argument probabilities = {pt_name_of("probabilities"), take_sized(r, &rest)};
    results[0] = (pt_mil_variable){signature->label, {PT_MIL_OTHER}};
    results[1] = (pt_mil_variable){signature->probabilities, {PT_MIL_OTHER}};
    classify->type = pt_name_of("classify");
    PT_MIL_PUSH(r, &classify->arguments, classes);
    PT_MIL_PUSH(r, &classify->arguments, probabilities);
    PT_MIL_PUSH(r, &classify->results, &results[0]);
    PT_MIL_PUSH(r, &classify->results, &results[1]);
    PT_MIL_PUSH(r, &function->body.operations, classify);
}

static void read_compiled(pt_mil_reader *r, const pt_coreml_folder *folder, pt_bytes header,
                          pt_coreml_model *out)
{
    uint64_t kind = pt_bytes_uint(header, 0, sizeof(uint32_t));
    for (size_t i = 0; i < PT_COUNT(other_kinds); i++)
        if (kind == other_kinds[i].number)
            reject_kind(r, other_kinds[i].name);
    pt_bytes text = {0};
    if (kind == KIND_PROGRAM)
        text = read_file(r, folder, "model.mil");
    if (!pt_bytes_match(text, 0, "program"))
        pt_mil_reject(r, PTERON_UNSUPPORTED,
                      "this compiled Core ML model is encrypted, or is not an ML Program");

    take(r, &header, HEADER_BEFORE_COMPILER);
    take_sized(r, &header);
    take(r, &header, HEADER_BEFORE_DESCRIPTION);
    pt_bytes description = take_sized(r, &header);
    if (!pt_mil_reading(r))
        return;
    pt_coreml_read_description(r, description, &out->signatures);
    pt_mil_read_text(r, text);
    if (pt_mil_reading(r) && header.size && take_number(r, &header) == KIND_NETWORK_CLASSIFIER)
        restore_classify(r, header, &out->signatures.at[0]);
    find_weights(r, folder, pt_name_of(""));
}

static pteron_status finish(const pt_mil_reader *r, pt_coreml_model *out, pteron_error *err)
{
    out->program = r->program;
    if (err && !pt_mil_reading(r))
        *err = r->error;
    return r->error.status;
}

pteron_status pt_coreml_open_folder(pt_arena *arena, const pt_coreml_folder *folder,
                                    pt_coreml_model *out, pteron_error *err)
{
    pt_mil_reader r = {arena};
    pt_bytes first;
    *out = (pt_coreml_model){0};
    if (find_file(&r, folder, "Manifest.json", &first))
        read_package(&r, folder, first, out);
    else if (find_file(&r, folder, "coremldata.bin", &first))
        read_compiled(&r, folder, first, out);
    else
        pt_mil_reject(&r, PTERON_BAD_MODEL,
                      "the folder is not a Core ML model: it has no Manifest.json, as a package "
                      "does, and no coremldata.bin, as a compiled model does");
    return finish(&r, out, err);
}

pteron_status pt_coreml_open_specification(pt_arena *arena, pt_bytes bytes, pt_coreml_model *out,
                                           pteron_error *err)
{
    pt_mil_reader r = {arena};
    *out = (pt_coreml_model){0};
    read_specification(&r, bytes, out);
    if (r.program.weight_files.count)
        pt_mil_reject(
            &r, PTERON_BAD_MODEL,
            "the weights of this .mlmodel are in '%.*s': open the package that holds both",
            PT_NAME(r.program.weight_files.at[0]->path));
    return finish(&r, out, err);
}
