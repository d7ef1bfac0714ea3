metrics_deps = [feed_dep, ops_dep, service_dep]
metrics_dep = declare_dependency(
  link_with: static_library('metrics',
    'collect_databases.c',
    'collect_process.c',
    'exposition.c',
    'flow.c',
    'meter.c',
    'metrics.c',
    'monitor.c',
    'sampler.c',
    'undecided.c',
    dependencies: metrics_deps),
  dependencies: metrics_deps)
