#ifndef ETUDE_CLI_WATCHER_H
#define ETUDE_CLI_WATCHER_H

/** For a rank of `etude run -n`, before anything else. It returns in a child, while this process
 *  stays behind to label the child's output, unless it is rank 0, and to say if it is killed. */
void etude_leave_watcher(const char *rank);

#endif
