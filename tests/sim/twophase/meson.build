# The two-phase coordinator has a run_seed of its own, and takes only the world and main from the relay's simulator.
twophase_parts = static_library('sim_twophase', 'branches.c', 'coordinators.c', 'storm.c', dependencies: sim_deps)
twophase_sim = executable('sim-twophase', link_whole: twophase_parts, link_with: sim_parts, dependencies: sim_deps)
test('sim-twophase', twophase_sim, args: sanitized ? '1-50' : '1-300', timeout: 300)
test('sim-twophase-repeats', twophase_sim, args: ['--twice', '1-10'], timeout: 300)

twophase_mutations = {
  'first-decision': ['store/transactions.c', 'THESE_ATTEMPTS " AND state = 0"', 'THESE_ATTEMPTS', 'G10'],
  'logged-verdict': ['core/twophase.c', 'cannot_commit ? TXN_ABORTED : logged', 'cannot_commit ? TXN_ABORTED : machine->wish', 'G10'],
  'patient-recovery': ['core/twophase.c', ' && !machine->recovering;', ';', 'G10'],
  'sure-ends': ['core/twophase.c', 'machine->ended == machine->asked', 'machine->replied == machine->asked', 'G10'],
  'orphan-sweep': ['core/twophase.c', 'attempt_is_logged ? logged : TXN_ABORTED', 'attempt_is_logged ? logged : TXN_UNDECIDED', 'recovery'],
  'lock-order': ['core/twophase.c', '.in_turn = before(in_turn)', '.in_turn = 0', 'deadlock'],
}
simulators += {'mutations': twophase_mutations, 'parts': twophase_parts, 'borrowed': sim_parts, 'deps': sim_deps}
