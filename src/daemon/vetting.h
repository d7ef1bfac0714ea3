/* Tries a reloaded config's new database URLs on another thread, so that a wrong one never replaces one that works. */
#pragma once

#include "config/config.h"

typedef struct Vetting Vetting;

/* Tries the URLs of next that current does not have. */
Vetting *vetting_start(const Config *current, Config *next, GError **error);

/* Readable once vetting_finish has nothing to wait for. */
int vetting_fd(const Vetting *vetting);

/* Makes it fail soon, unless it has passed already. Does not wait. */
void vetting_interrupt(Vetting *vetting);

/* Frees it, and returns a reference to the config if that passed. */
Config *vetting_finish(Vetting *vetting, GError **error);
