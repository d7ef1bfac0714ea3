daemon_deps = [
  alert_dep,
  api_dep,
  metrics_dep,
  feed_dep,
  relay_dep,
  service_dep,
]
daemon_dep = declare_dependency(
  link_with: static_library('daemon',
    'daemon.c',
    'logging.c',
    'mailbox.c',
    'pool.c',
    'vetting.c',
    dependencies: daemon_deps),
  dependencies: daemon_deps)
