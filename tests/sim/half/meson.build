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
  'final-decision': ['core/half.c', 'if (half->state == HALF_CONFIRMED || half->state == HALF_CANCELLED)', 'if (false)'],
  'tombstone': ['core/half.c', 'if (half->state == HALF_CANCELLED)',
    'half->state = half->state == HALF_CANCELLED ? HALF_ABSENT : half->state; if (false)'],
  'decision-row': ['core/half.c', 'callers_cancel && half->has_decision_row', 'false'],
  'atomic-release': ['store/half.c', 'db_transact(db, apply_all,', 'apply_all(db,'],
  'shut-out': ['txn/half_check.c', 'decisions_settle(business, change->id, change->age_us, kept_us, &outcomes[i], &failure)',
    'outcomes[i] = kept_us > 0 ? HALF_CANCELLED : HALF_ABSENT'],
  'named-verdict': ['txn/half_check.c', 'g_strcmp0(callee_answer_text(answer, "id"), change->id) != 0', 'false'],
}
foreach name, mutation : half_mutations
  copy = custom_target(input: '../../../src' / mutation[0], output: 'without-' + name + '.c',
    command: [find_program('python3'), files('../mutate.py'), '@INPUT@', '@OUTPUT@', mutation[1], mutation[2]])
  mutant = executable('sim-without-' + name, copy, link_whole: half_sim_parts, dependencies: half_sim_deps,
    build_by_default: false)
  catches += run_target('catch-' + name, command: [mutant, '--expect', 'G9', '1-2000'])
endforeach
