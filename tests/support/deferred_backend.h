/* A back end that takes every liberty that backend.h allows, to show that its caller keeps to it.
 *
 * The host cannot read its addresses, fresh memory holds NaNs, and nothing runs before a download
 * or a wait. It fuses all that it is offered, and keeps transient buffers in the workspace.
 * A breach of the contract makes that call, or the next that has a status, fail with
 * ETUDE_ERR_DEVICE, and all after it. What is never released or discarded leaks. */
#ifndef ETUDE_TESTS_DEFERRED_BACKEND_H
#define ETUDE_TESTS_DEFERRED_BACKEND_H

#include "backend.h"

etude_backend_open etude_deferred_open;

#endif
