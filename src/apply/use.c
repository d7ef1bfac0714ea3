#include "apply/use.h"

#include "apply/token.h"

#define IS_ANY(token, ...) is_any(token, (const char *const[]){__VA_ARGS__, NULL})

/* A placeholder, or a group: parentheses, a call or a CASE. */
typedef struct {
    Bytes before;   /* the token before it */
    Bytes function; /* empty unless it is a call */
    guint first;    /* where its own start in `values` */
} Operand;

struct Uses {
    DbDialect dialect;
    GArray *placeholders;
    guint seen;
    GArray *values; /* indexes of the placeholders that an open group, or the ended operand, may evaluate to */
    GArray *groups; /* the open ones */
    Operand ended;
    bool has_ended; /* with the previous token */
    Bytes previous, before_previous;
};

Uses *uses_new(DbDialect dialect, GArray *placeholders)
{
    Uses *uses = g_new(Uses, 1);
    *uses = (Uses){dialect, placeholders, placeholders->len, g_array_new(false, false, sizeof(guint)),
                   g_array_new(false, false, sizeof(Operand))};
    return uses;
}

void uses_free(Uses *uses)
{
    g_array_unref(uses->values);
    g_array_unref(uses->groups);
    g_free(uses);
}

static bool is_any(Bytes token, const char *const *texts)
{
    while (*texts != NULL && !token_is(token, *texts))
        texts++;
    return *texts != NULL;
}

static Use use_beside(Bytes token)
{
    if (IS_ANY(token, "+", "-", "*", "/", "%", "DIV", "MOD"))
        return USE_COMPUTED;
    return IS_ANY(token, "<", "<=", ">", ">=") ? USE_COMPARED : USE_OTHER;
}

static bool starts_a_value(Bytes token)
{
    return IS_ANY(token, "(", ",", "THEN", "ELSE", "SELECT");
}

static bool computes(Bytes function)
{
    return IS_ANY(function, "ABS", "ROUND", "TRUNC", "TRUNCATE", "FLOOR", "CEIL", "CEILING", "DIV", "MOD", "SUM",
                  "AVG");
}

bool uses_opened_calculation(const Uses *uses)
{
    return token_is(uses->previous, "(") && computes(uses->before_previous);
}

static void mark(const Uses *uses, const Operand *operand, Use use)
{
    for (guint i = operand->first; i < uses->values->len; i++) {
        Placeholder *each = &g_array_index(uses->placeholders, Placeholder, g_array_index(uses->values, guint, i));
        each->use = MAX(each->use, use);
    }
}

static void end_operand(Uses *uses, Operand operand)
{
    mark(uses, &operand, use_beside(operand.before));
    uses->ended = operand;
    uses->has_ended = true;
}

static void open_group(Uses *uses, Bytes token)
{
    Bytes previous = uses->previous;
    bool is_call =
        token_is(token, "(") && previous.length > 0 && token_is_word_byte(*previous.data) && !starts_a_value(previous);
    Operand group = {is_call ? uses->before_previous : previous, is_call ? previous : (Bytes){0}, uses->values->len};
    g_array_append_val(uses->groups, group);
}

static void close_group(Uses *uses)
{
    Operand group = g_array_index(uses->groups, Operand, uses->groups->len - 1);
    g_array_set_size(uses->groups, uses->groups->len - 1);
    Bytes name = group.function;
    if (computes(name) || IS_ANY(name, "GREATEST", "LEAST"))
        mark(uses, &group, USE_COMPUTED);
    else if (uses->dialect == DB_SQLITE && IS_ANY(name, "MIN", "MAX"))
        mark(uses, &group, USE_COMPARED);
    else if (name.length > 0 && !IS_ANY(name, "COALESCE", "IFNULL", "NVL", "NULLIF", "IF", "IIF", "MIN", "MAX"))
        g_array_set_size(uses->values, group.first);
    end_operand(uses, group);
}

void uses_take(Uses *uses, Bytes token)
{
    if (uses->has_ended) {
        mark(uses, &uses->ended, use_beside(token));
        if (!starts_a_value(uses->ended.before) || !IS_ANY(token, ")", ",", "WHEN", "ELSE", "END", "FROM"))
            g_array_set_size(uses->values, uses->ended.first);
        uses->has_ended = false;
    }
    if (uses->seen < uses->placeholders->len) {
        g_array_append_val(uses->values, uses->seen);
        uses->seen++;
        end_operand(uses, (Operand){uses->previous, .first = uses->values->len - 1});
    } else if (IS_ANY(token, "(", "CASE")) {
        open_group(uses, token);
    } else if (IS_ANY(token, ")", "END") && uses->groups->len > 0) {
        close_group(uses);
    }
    uses->before_previous = uses->previous;
    uses->previous = token;
}
