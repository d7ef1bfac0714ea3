sim_deps = [relay_dep, ops_dep, dependency('sqlite3', include_type: 'system')]
# operator.c has its own databases_each, so the real one is compiled under another name.
sim_databases = static_library('sim_databases', '../../src/ops/databases.c',
  c_args: '-Ddatabases_each=databases_each_on_threads', dependencies: sim_deps)
sim_parts = static_library('sim',
  'audit.c',
  'commits.c',
  'database.c',
  'destination.c',
  'main.c',
  'model.c',
  'offers.c',
  'operator.c',
  'process.c',
  'producer.c',
  'run.c',
  'scenario.c',
  'worker.c',
  'world.c',
  dependencies: sim_deps)
sim = executable('sim', link_whole: [sim_parts, sim_databases], dependencies: sim_deps)

sanitized = get_option('b_sanitize') != 'none'
test('sim', sim, args: sanitized ? '1-40' : '1-300', timeout: 300)
test('sim-repeats', sim, args: ['--twice', sanitized ? '1-3' : '1-20'], timeout: 300)

# Each takes one safeguard out of a copy of a source file: the file, the text, its replacement, and the rule that the
# simulator must then find broken. The linker takes the copy before it looks in the layer's library.
mutations = {
  'token-check': ['store/lease.c', 'return lease_equal(&row->lease, lease) ||', 'return true ||', 'fencing'],
  'checkpoint-fence': ['store/checkpoint.c', 'lease_fence(db, &checkpoint->lease,',
    'lease_lock(db, checkpoint->lease.route_id, checkpoint->lease.shard,', 'fencing'],
  'key-hold': ['relay/window.c', 'key_set_contains(window->held_keys, message->key_hash)', 'false', 'G4'],
  'atomic-checkpoint': ['store/checkpoint.c', 'db_transact(db, write_fenced,', 'write_fenced(db,', 'G1'],
  'acknowledgement': ['relay/flight.c', '.outcome == OUTCOME_ACKNOWLEDGED', '.outcome != OUTCOME_REJECTED', 'G2'],
  'alert': ['store/changes.c', 'return write_alerts(', 'return true || write_alerts(', 'G7'],
  'lease-end': ['relay/shard.c', '< shard->source->leases_end_us', '> 0', 'leases'],
  'spare-slots': ['relay/shard.c', 'route_can_spare_shard(shard->route)', 'true', 'limits'],
  'slow-key-spill': ['relay/shard.c', 'starved ? shard->cursor.seq :', 'starved ? 0 :', 'G6'],
  'open-gaps': ['relay/scan.c', '(void *)kept->data, kept->len)', '(void *)kept->data, 0)', 'G4'],
}
simulators = [{'mutations': mutations, 'parts': [sim_parts, sim_databases], 'deps': sim_deps}]
subdir('half')
subdir('twophase')

catches = []
foreach simulator : simulators
  foreach name, mutation : simulator['mutations']
    copy = custom_target(input: '../../src' / mutation[0], output: 'without-' + name + '.c',
      command: [find_program('python3'), files('mutate.py'), '@INPUT@', '@OUTPUT@', mutation[1], mutation[2]])
    mutant = executable('sim-without-' + name, copy, link_whole: simulator['parts'],
      link_with: simulator.get('borrowed', []), dependencies: simulator['deps'], build_by_default: false)
    catches += run_target('catch-' + name, command: [mutant, '--expect', mutation[3], '1-5000'])
  endforeach
endforeach
alias_target('sim-mutants', catches)
