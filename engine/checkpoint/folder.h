/* What a folder of checkpoints needs from the system. Every message starts with the path. */
#ifndef ETUDE_CHECKPOINT_FOLDER_H
#define ETUDE_CHECKPOINT_FOLDER_H

#include "base/status.h"

enum { ETUDE_LOCK_IS_TAKEN = -1, ETUDE_LOCK_IS_UNAVAILABLE = -2 };

/** Makes the name of the file at `path` last through a power cut. */
etude_status etude_sync_folder_of(etude_error *error, const char *path);

/** Makes missing folders, and checks that a file can be made at `path`. Leaves no file. */
etude_status etude_check_writable(etude_error *error, const char *path);

/** Locks the file at `path`, making it if need be, until *descriptor is closed or the process
 *  dies. If another holds the lock, *descriptor is ETUDE_LOCK_IS_TAKEN. If the file system has no
 *  locks, as Lustre may not, it is ETUDE_LOCK_IS_UNAVAILABLE, and `error` says why. */
etude_status etude_lock_file(etude_error *error, const char *path, int *descriptor);

/** Makes `path` a symbolic link to `target`, with no moment at which it is missing. */
etude_status etude_replace_link(etude_error *error, const char *path, const char *target);

#endif
