#include "base/file.h"

#include "base/windows/path.h"

#include <wchar.h>

static pteron_status fail_system(const char *path, pteron_error *err)
{
    wchar_t wide[160] = L"";
    char reason[3 * PT_COUNT(wide)] = "";
    DWORD flags =
        FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS | FORMAT_MESSAGE_MAX_WIDTH_MASK;
    FormatMessageW(flags, NULL, GetLastError(), 0, wide, PT_COUNT(wide), NULL);
    WideCharToMultiByte(CP_UTF8, 0, wide, -1, reason, sizeof reason, NULL, NULL);
    return pt_fail(err, PTERON_IO_ERROR, "cannot read '%s': %s", path, reason);
}

bool pt_path_is_folder(const char *path)
{
    pt_wide_path wide;
    DWORD attributes = pt_wide_path_of(&wide, "%s", path) ? GetFileAttributesW(wide.text)
                                                          : INVALID_FILE_ATTRIBUTES;
    return attributes != INVALID_FILE_ATTRIBUTES && attributes & FILE_ATTRIBUTE_DIRECTORY;
}

/* Opens a folder too. Others may replace the file meanwhile, as the pipeline cache's writers do. */
static HANDLE open_to_read(const pt_wide_path *path)
{
    return CreateFileW(path->text, GENERIC_READ, FILE_SHARE_READ | FILE_SHARE_DELETE, NULL,
                       OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS, NULL);
}

static pteron_status map_handle(HANDLE file, const char *path, pt_bytes *out, pteron_error *err)
{
    BY_HANDLE_FILE_INFORMATION info;
    if (GetFileType(file) != FILE_TYPE_DISK || !GetFileInformationByHandle(file, &info) ||
        info.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY)
        return pt_fail(err, PTERON_IO_ERROR, "cannot read '%s': it is not a regular file", path);
    uint64_t size = (uint64_t)info.nFileSizeHigh << 32 | info.nFileSizeLow;
    if (size > PTRDIFF_MAX)
        return pt_fail(err, PTERON_NO_MEMORY, "'%s' is larger than the address space", path);
    if (size == 0)
        return PTERON_OK;
    HANDLE mapping = CreateFileMappingW(file, NULL, PAGE_READONLY, 0, 0, NULL);
    if (!mapping)
        return fail_system(path, err);
    void *data = MapViewOfFile(mapping, FILE_MAP_READ, 0, 0, 0);
    pteron_status status = data ? PTERON_OK : fail_system(path, err);
    CloseHandle(mapping);
    *out = (pt_bytes){data, data ? (size_t)size : 0};
    return status;
}

pteron_status pt_file_map(const char *path, pt_bytes *out, pteron_error *err)
{
    pt_wide_path wide;
    *out = (pt_bytes){0};
    HANDLE file = pt_wide_path_of(&wide, "%s", path) ? open_to_read(&wide) : INVALID_HANDLE_VALUE;
    if (file == INVALID_HANDLE_VALUE)
        return fail_system(path, err);
    pteron_status status = map_handle(file, path, out, err);
    CloseHandle(file);
    return status;
}

/* Opens the path, and replaces it with where it leads. */
static HANDLE resolve(pt_wide_path *path)
{
    HANDLE file = open_to_read(path);
    if (file == INVALID_HANDLE_VALUE)
        return file;
    DWORD length = GetFinalPathNameByHandleW(file, path->text, PT_PATH_UNITS, 0);
    if (length > 0 && length < PT_PATH_UNITS)
        return file;
    CloseHandle(file);
    SetLastError(ERROR_BAD_PATHNAME);
    return INVALID_HANDLE_VALUE;
}

pteron_status pt_file_map_inside(const char *folder, const char *relative, pt_bytes *out,
                                 pteron_error *err)
{
    pt_wide_path root, target;
    *out = (pt_bytes){0};
    HANDLE file = pt_wide_path_of(&root, "%s", folder) ? resolve(&root) : INVALID_HANDLE_VALUE;
    if (file == INVALID_HANDLE_VALUE)
        return fail_system(folder, err);
    CloseHandle(file);
    file = pt_wide_path_of(&target, "%s/%s", folder, relative) ? resolve(&target)
                                                               : INVALID_HANDLE_VALUE;
    if (file == INVALID_HANDLE_VALUE)
        return fail_system(relative, err);
    size_t length = wcslen(root.text);
    pteron_status status =
        wcsncmp(target.text, root.text, length) == 0 && target.text[length] == L'\\'
            ? map_handle(file, relative, out, err)
            : pt_fail(err, PTERON_BAD_MODEL, "the path '%s' leads outside the package", relative);
    CloseHandle(file);
    return status;
}

/* Unlocking pages that are not locked fails, and takes them out of the working set. */
void pt_file_evict(pt_bytes part)
{
    if (part.size)
        VirtualUnlock((void *)part.data, part.size);
}

void pt_file_unmap(pt_bytes bytes)
{
    if (bytes.size)
        UnmapViewOfFile(bytes.data);
}
