sink_deps = [apply_dep, config_dep, http_dep]
sink_dep = declare_dependency(
  link_with: static_library('sink',
    'event.c',
    'http/batch.c',
    'http/format.c',
    'http/http_sink.c',
    'http/judge.c',
    'http/signature.c',
    'senders.c',
    'sink.c',
    'sql/batch.c',
    'sql/sql_sink.c',
    'sql/targets.c',
    dependencies: sink_deps),
  dependencies: sink_deps)
