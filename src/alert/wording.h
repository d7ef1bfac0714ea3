/* What a notice says. Each result is one line, to free with g_free. */
#pragma once

#include "store/notices.h"

const char *alert_kind_name(AlertKind kind);       /* "dead_letters" */
const char *alert_kind_camel_name(AlertKind kind); /* "OutboxDeadLetters" */

/* "database shop, route sms: 3 new dead letters: HTTP 422" */
char *notice_summary(const Notice *notice);

/* The command that helps. */
char *notice_command(const Notice *notice);

/* Both, behind a word for whether it fires. */
char *notice_line(const Notice *notice);

void notice_log(const Notice *notice);
