http_deps = [core_dep, dependency('libcurl', version: '>= 7.88', include_type: 'system'), dependency('openssl')]
http_dep = declare_dependency(
  link_with: static_library('http',
    'call.c',
    'curl_transport.c',
    'exchange.c',
    'headers.c',
    'loop.c',
    'multi.c',
    'target.c',
    'tls.c',
    dependencies: http_deps),
  dependencies: http_deps)
