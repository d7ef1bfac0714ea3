half_sim_deps = [sim_deps, txn_dep]
half_sim_parts = static_library('half_sim',
  '../main.c',
  '../scenario.c',
  '../world.c',
  'applications.c',
  'databases.c',
  'instances.c',
  'run.c',
  dependencies: half_sim_deps)
half_sim = executable('sim', link_whole: half_sim_parts, dependencies: half_sim_deps)

test('sim-half', half_sim, args: sanitized ? '1-30' : '1-150', timeout: 300)
test('sim-half-repeats', half_sim, args: ['--twice', '1-3'], timeout: 300)

half_mutations = {
  'final-decision': ['core/half.c', 'if (half->state == HALF_CONFIRMED || half->state == HALF_CANCELLED)', 'if (false)', 'G9'],
  'tombstone': ['core/half.c', 'if (half->state == HALF_CANCELLED)',
    'half->state = half->state == HALF_CANCELLED ? HALF_ABSENT : half->state; if (false)', 'G9'],
  'decision-row': ['core/half.c', 'callers_cancel && half->has_decision_row', 'false', 'G9'],
  'atomic-release': ['store/half.c', 'db_transact(db, apply_all,', 'apply_all(db,', 'G9'],
  'shut-out': ['txn/half_check.c', 'decisions_settle(business, change->id, change->age_us, kept_us, &outcomes[i], &failure)',
    'outcomes[i] = kept_us > 0 ? HALF_CANCELLED : HALF_ABSENT', 'G9'],
  'named-verdict': ['txn/half_check.c', 'g_strcmp0(callee_answer_text(answer, "id"), change->id) != 0', 'false', 'G9'],
}
simulators += {'mutations': half_mutations, 'parts': half_sim_parts, 'deps': half_sim_deps}
