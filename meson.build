project('outboxd', 'c',
  version: '0.1.0',
  meson_version: '>= 1.0',
  default_options: ['c_std=c17', 'warning_level=2', 'buildtype=debugoptimized'])

add_project_arguments(
  '-D_GNU_SOURCE',
  '-DOUTBOXD_VERSION="@0@"'.format(meson.project_version()),
  '-DG_LOG_DOMAIN="outboxd"',
  '-Wshadow', '-Wstrict-prototypes', '-Wmissing-prototypes', '-Wformat=2', '-Wno-missing-field-initializers',
  language: 'c')

glib = dependency('glib-2.0', version: '>= 2.74', include_type: 'system')
json_c = dependency('json-c', include_type: 'system')
rdkafka = dependency('rdkafka', version: '>= 2.0', required: get_option('kafka'), include_type: 'system')
rabbitmq = dependency('librabbitmq', version: '>= 0.11', required: get_option('rabbitmq'), include_type: 'system')
src_include = include_directories('src')

# Lowest layer first; each defines <layer>_dep for the layers above it.
subdir('src/core')
subdir('src/config')
subdir('src/db')
subdir('src/http')
subdir('src/service')
if rabbitmq.found()
  subdir('src/rabbit')
endif
subdir('sql')
subdir('src/store')
subdir('src/apply')
subdir('src/sink')
subdir('src/relay')
subdir('src/feed')
subdir('src/alert')
subdir('src/txn')
subdir('src/ops')
subdir('src/metrics')
subdir('web')
subdir('src/api')
subdir('src/daemon')
subdir('src/cli')

subdir('tests/threads')
outboxd = executable('outboxd', 'src/cli/main.c', dependencies: [cli_dep, threads_check_dep], install: true)

subdir('lib')
subdir('bench')
subdir('packaging')
subdir('tests/lib')
subdir('tests/unit')
subdir('tests/sim')
subdir('tests/fuzz')
subdir('examples/c')
