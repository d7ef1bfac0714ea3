/*
 * Checks on half messages that stay undecided. Every instance does, and claims keep them from asking the same twice.
 * One thread claims and records; the asking is done on others, so a check that hangs delays no other.
 */
#pragma once

#include "config/config.h"

typedef struct HalfReconciler HalfReconciler;

/* No network I/O. The config must outlive it. */
HalfReconciler *half_reconciler_new(const Config *config, GError **error);
void half_reconciler_start(HalfReconciler *reconciler);

/* Breaks off the checks in progress, which count for nothing. */
void half_reconciler_free(HalfReconciler *reconciler);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(HalfReconciler, half_reconciler_free)
