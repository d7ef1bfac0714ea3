#pragma once

#include "ops/doctor/exam.h"

/* The check of a database's `reconcile` entries. */
bool reconcile_judge(Exam *exam, GError **error);
