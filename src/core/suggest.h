/* Hints for a name that was not recognised. */
#pragma once

/* Text that is safe to repeat in a message: the word if it looks like a name, as a URL or a key does not; else "...".
 */
const char *suggest_shown(const char *word);

/* The same for what was meant as a time. */
const char *suggest_shown_time(const char *text);

/* `did you mean "x"?` if one of the choices is near the word, else the choices. They end with NULL. Free with g_free.
 */
char *suggest_hint(const char *word, const char *const *choices);
