core_deps = [glib, json_c, dependency('libxxhash')]
core_dep = declare_dependency(
  link_with: static_library('core',
    'base64.c',
    'error.c',
    'gaps.c',
    'json_syntax.c',
    'message.c',
    'message_id.c',
    'retry.c',
    'sharing.c',
    'suggest.c',
    'text.c',
    'throttle.c',
    'timestamp.c',
    'topic.c',
    include_directories: src_include, dependencies: core_deps),
  include_directories: src_include, dependencies: core_deps)
