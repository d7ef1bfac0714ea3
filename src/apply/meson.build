apply_dep = declare_dependency(
  link_with: static_library('apply',
    'error.c',
    'once.c',
    'payload.c',
    'program.c',
    'scan.c',
    'token.c',
    'use.c',
    'value.c',
    dependencies: store_dep),
  dependencies: store_dep)
