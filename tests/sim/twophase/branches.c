#include "branches.h"

static GPtrArray *attempts;
static int64_t row_count;

void branches_begin(int64_t rows)
{
    row_count = rows;
    attempts = g_ptr_array_new_with_free_func(g_free);
}

void branches_end(void)
{
    g_ptr_array_unref(attempts);
}

Attempt *attempt_new(int id)
{
    Attempt *attempt = g_new0(Attempt, 1);
    attempt->number = attempts->len;
    g_snprintf(attempt->id, sizeof attempt->id, "t%d", id);
    g_ptr_array_add(attempts, attempt);
    return attempt;
}

Attempt *attempt_numbered(int64_t number)
{
    return number < attempts->len ? attempts->pdata[number] : NULL;
}

int attempt_count(const Attempt *attempt, BranchState state)
{
    int count = 0;
    for (size_t branch = 0; branch < BRANCHES; branch++)
        count += attempt->branches[branch] == state;
    return count;
}

static void become(Attempt *attempt, size_t branch, BranchState state)
{
    static const char *const NAMES[] = {"absent", "locked", "prepared", "committed", "aborted"};
    attempt->branches[branch] = state;
    trace("%s/%ld: branch %zu is %s", attempt->id, attempt->number, branch, NAMES[state]);
    int committed = attempt_count(attempt, BRANCH_COMMITTED);
    REQUIRE(committed == 0 || committed + attempt_count(attempt, BRANCH_PREPARED) == BRANCHES,
            "G10: a branch of %s/%ld has committed, and another cannot", attempt->id, attempt->number);
}

bool branch_lock(Attempt *attempt, size_t branch)
{
    for (int64_t i = attempt->number % row_count; branch < DATABASE_BRANCHES && i < attempts->len; i += row_count) {
        BranchState state = ((Attempt *)attempts->pdata[i])->branches[branch];
        if (state == BRANCH_LOCKED || state == BRANCH_PREPARED)
            return false;
    }
    if (attempt->branches[branch] == BRANCH_ABSENT)
        become(attempt, branch, BRANCH_LOCKED);
    return true;
}

bool branch_prepare(Attempt *attempt, size_t branch)
{
    if (attempt->branches[branch] == BRANCH_LOCKED)
        become(attempt, branch, BRANCH_PREPARED);
    return attempt->branches[branch] == BRANCH_PREPARED;
}

void branch_undo(Attempt *attempt, size_t branch)
{
    become(attempt, branch, BRANCH_ABORTED);
}

/* To a database, a branch that is not prepared is unknown, whether it has ended or is yet to come. */
void branch_finish(Attempt *attempt, size_t branch, TxnState verdict)
{
    if (attempt->branches[branch] == BRANCH_PREPARED)
        become(attempt, branch, verdict == TXN_COMMITTED ? BRANCH_COMMITTED : BRANCH_ABORTED);
    else if (branch >= DATABASE_BRANCHES && attempt->branches[branch] != BRANCH_COMMITTED)
        become(attempt, branch, BRANCH_ABORTED);
}
