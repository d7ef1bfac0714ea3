/* What a notice says. Each result is one line, to free with g_free. */
#pragma once

#include "store/notices.h"

const char *alert_kind_name(AlertKind kind);       /* "dead_letters" */
const char *alert_kind_camel_name(AlertKind kind); /* "OutboxDeadLetters" */

/* Its cause is the name of a `reconcile` entry. */
bool alert_kind_is_of_reconcile(AlertKind kind);

/* Each cause has an alert of its own. */
bool alert_kind_is_by_cause(AlertKind kind);

/* "database shop, route sms: 3 new dead letters: HTTP 422" */
char *notice_summary(const Notice *notice);

/* The command that helps; NULL if only the log does. */
char *notice_command(const Notice *notice);

/* Both, behind a word for whether it fires. */
char *notice_line(const Notice *notice);

void notice_log(const Notice *notice);
