cli_deps = [ops_dep, daemon_dep]
cli_dep = declare_dependency(
  link_with: static_library('cli',
    'commands.c',
    'help.c',
    'init.c',
    'invocation.c',
    'json_lines.c',
    'print.c',
    'run.c',
    'send.c',
    'status.c',
    dependencies: cli_deps),
  dependencies: cli_deps)
