/* The whole API. */
#ifndef INFER_INFER_H
#define INFER_INFER_H

#include <infer/chat.h>
#include <infer/context.h>
#include <infer/core.h>
#include <infer/device.h>
#include <infer/engine.h>
#include <infer/graph.h>
#include <infer/model.h>
#include <infer/stats.h>

#endif
