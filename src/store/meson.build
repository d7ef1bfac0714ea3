store_dep = declare_dependency(
  link_with: static_library('store',
    'schema.c',
    'schema_text.c',
    sql_files_header,
    include_directories: include_directories('../..'),
    dependencies: db_dep),
  dependencies: db_dep)
