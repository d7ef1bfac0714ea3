service_deps = [config_dep, db_dep]
service_dep = declare_dependency(
  link_with: static_library('service',
    'committer.c',
    'latch.c',
    'services.c',
    'troubles.c',
    dependencies: service_deps),
  dependencies: service_deps)
