sim_deps = [relay_dep, dependency('sqlite3', include_type: 'system')]
sim_parts = static_library('sim',
  'audit.c',
  'commits.c',
  'database.c',
  'destination.c',
  'main.c',
  'model.c',
  'offers.c',
  'process.c',
  'producer.c',
  'run.c',
  'scenario.c',
  'worker.c',
  'world.c',
  dependencies: sim_deps)
sim = executable('sim', link_whole: sim_parts, dependencies: sim_deps)

sanitized = get_option('b_sanitize') != 'none'
test('sim', sim, args: sanitized ? '1-40' : '1-300', timeout: 300)
test('sim-repeats', sim, args: ['--twice', sanitized ? '1-3' : '1-20'], timeout: 300)
