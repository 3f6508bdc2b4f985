#include "base/store.h"

#include "base/windows/path.h"

enum { LOCK_ATTEMPTS = 64, PAUSE_MILLISECONDS = 15 };

/* The lock is a file that is open with no sharing, and that goes when it is closed. */
bool pt_store_lock(const char *folder, pt_store *store)
{
    pt_wide_path path;
    if (pt_wide_path_of(&path, "%s", folder))
        CreateDirectoryW(path.text, NULL);
    if (!pt_wide_path_of(&path, "%s/.lock", folder))
        return false;
    for (int i = 0; i < LOCK_ATTEMPTS; i++) {
        HANDLE lock = CreateFileW(path.text, GENERIC_WRITE, 0, NULL, OPEN_ALWAYS,
                                  FILE_FLAG_DELETE_ON_CLOSE, NULL);
        *store = (pt_store){(intptr_t)lock, folder};
        if (lock != INVALID_HANDLE_VALUE)
            return true;
        if (GetLastError() != ERROR_SHARING_VIOLATION)
            break;
        Sleep(PAUSE_MILLISECONDS);
    }
    return false;
}

void pt_store_unlock(pt_store store)
{
    CloseHandle((HANDLE)store.lock);
}

bool pt_store_replace(pt_store store, const char *name, pt_bytes contents)
{
    pt_wide_path draft, final;
    if (contents.size > MAXDWORD || !pt_wide_path_of(&draft, "%s/.%s.draft", store.folder, name) ||
        !pt_wide_path_of(&final, "%s/%s", store.folder, name))
        return false;
    HANDLE file = CreateFileW(draft.text, GENERIC_WRITE, 0, NULL, CREATE_ALWAYS, 0, NULL);
    if (file == INVALID_HANDLE_VALUE)
        return false;
    DWORD written;
    bool is_written = WriteFile(file, contents.data, (DWORD)contents.size, &written, NULL) &&
                      written == contents.size && FlushFileBuffers(file);
    if (CloseHandle(file) && is_written &&
        MoveFileExW(draft.text, final.text, MOVEFILE_REPLACE_EXISTING))
        return true;
    DeleteFileW(draft.text);
    return false;
}
