/* Where the next page of a listing begins: "database/group/position", then the texts that the listing needs. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define PLACE_MAX_TEXTS 2

typedef struct {
    const char *database;
    int64_t group;
    int64_t position;
    const char *texts[PLACE_MAX_TEXTS]; /* ASCII; NULL where there is none. Only the last may hold a slash. */
    char *storage;                      /* of one that was parsed */
} Place;

/* Free with g_free. */
char *place_format(const Place *place);

/* A usage error, unless it has exactly that many texts. Clear the place either way. */
bool place_parse(Place *place, const char *text, int64_t max_group, size_t text_count, GError **error);

void place_clear(Place *place);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Place, place_clear)
