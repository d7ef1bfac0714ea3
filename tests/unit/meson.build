docs_dep = declare_dependency(
  dependencies: cli_dep, compile_args: '-DDOCS_DIRECTORY="@0@"'.format(meson.project_source_root() / 'docs'))

# test_<name>.c, with the layer that it needs.
unit_tests = {
  'alert': alert_dep,
  'http': http_dep,
  'sink': sink_dep,
  'apply': apply_dep,
  'branch_name': core_dep,
  'config': config_dep,
  'db': db_dep,
  'db_schema': store_dep,
  'docs': docs_dep,
  'invocation': cli_dep,
  'log_limit': core_dep,
  'message': core_dep,
  'retry': core_dep,
  'text': core_dep,
  'topic': core_dep,
  'gaps': core_dep,
  'sharing': core_dep,
  'throttle': core_dep,
  'window': relay_dep,
}

# Run by hand, each draws a seed of its own.
seed = '--seed=R02S00000000000000000000000000000001'
foreach name, layer : unit_tests
  test(name, executable('test_' + name, 'test_' + name + '.c', dependencies: layer), args: seed,
    protocol: 'tap', timeout: 120)
endforeach
