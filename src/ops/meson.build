ops_deps = [store_dep, config_dep]
ops_dep = declare_dependency(
  link_with: static_library('ops',
    'databases.c',
    'init.c',
    'result.c',
    'send.c',
    'spool.c',
    'status.c',
    dependencies: ops_deps),
  dependencies: ops_deps)
