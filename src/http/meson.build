# Debian 12 has llhttp only as source.
llhttp_include = include_directories('/usr/share/include/llhttp', is_system: true)
llhttp = declare_dependency(
  link_with: static_library('llhttp',
    '/usr/share/llhttp/api.c',
    '/usr/share/llhttp/http.c',
    '/usr/share/llhttp/llhttp.c',
    include_directories: llhttp_include, c_args: '-w'),
  include_directories: llhttp_include)

http_deps = [
  core_dep,
  llhttp,
  dependency('libcurl', version: '>= 7.88', include_type: 'system'),
  dependency('libnghttp2'),
  dependency('openssl', version: '>= 3.0'),
]
http_dep = declare_dependency(
  link_with: static_library('http',
    'call.c',
    'connection.c',
    'dial.c',
    'exchange.c',
    'headers.c',
    'http1.c',
    'http2.c',
    'loop.c',
    'pool.c',
    'target.c',
    'tcp.c',
    'tls.c',
    dependencies: http_deps),
  dependencies: http_deps)
