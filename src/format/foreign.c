#include "format/foreign.h"

#include "format/wire/protobuf.h"

#define WANTED "wanted a .pte, a .tflite or a Core ML model"

static const struct {
    size_t offset;
    const char *magic, *sentence;
} signatures[] = {
    {4, "ET12", "this build of Pteron leaves out ExecuTorch programs"},
    {4, "BP08", "this build of Pteron leaves out ExecuTorch programs"},
    {4, "TFL3", "this build of Pteron leaves out .tflite files"},
    {4, "FT01", "the file holds a program's weights (.ptd); load the .pte, with this as its data"},
    {0, "version https://git-lfs",
     "the file is a Git LFS pointer; fetch the model with git lfs pull"},
    {0, "<!DOCTYPE", "the file is a web page, " WANTED},
    {0, "<!doctype", "the file is a web page, " WANTED},
    {0, "<html", "the file is a web page, " WANTED},
    {0, "GGUF", "the file is a GGUF model, " WANTED},
    {0, "PK\3\4", "the file is a zip archive, as PyTorch checkpoints are, " WANTED},
    {0, "\x80\2\x8a\12", "the file is a PyTorch checkpoint, " WANTED},
    {0, "\x89PNG", "the file is a picture, " WANTED},
    {0, "\xff\xd8\xff", "the file is a picture, " WANTED},
    {0, "\x93NUMPY", "the file is a NumPy array, " WANTED},
};

bool pt_is_onnx(pt_bytes bytes)
{
    enum { GRAPH = 7, OPERATOR_SETS = 8 };
    bool damaged = false;
    pt_pb model = {bytes, &damaged};
    return pt_bytes_match(bytes, 0, "\x08") && pt_pb_has(model, GRAPH) &&
           pt_pb_has(model, OPERATOR_SETS);
}

pteron_status pt_refuse_foreign(const pt_model_file *file, pteron_error *err)
{
    if (file->folder)
        return pt_fail(err, PTERON_BAD_MODEL, "the folder is not a model, " WANTED);
    if (file->bytes.size == 0)
        return pt_fail(err, PTERON_BAD_MODEL, "the file is empty, " WANTED);
    if (file->bytes.size < 8)
        return pt_fail(err, PTERON_BAD_MODEL,
                       "the file is cut short or is not a model: it has only %zu bytes",
                       file->bytes.size);
    for (size_t i = 0; i < PT_COUNT(signatures); i++)
        if (pt_bytes_match(file->bytes, signatures[i].offset, signatures[i].magic))
            return pt_fail(err, PTERON_BAD_MODEL, "%s", signatures[i].sentence);
    if (pt_is_onnx(file->bytes))
        return pt_fail(err, PTERON_BAD_MODEL, "the file is an ONNX model, " WANTED);
    return pt_fail(err, PTERON_BAD_MODEL, "the file is not a model, " WANTED);
}
