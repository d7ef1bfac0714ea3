api_deps = [
  dependency('libcrypto', include_type: 'system'),
  dependency('libmicrohttpd', version: '>= 0.9.75', include_type: 'system'),
  ops_dep,
  service_dep,
]
api_dep = declare_dependency(
  link_with: static_library('api',
    'bell.c',
    'call.c',
    'connections.c',
    'endpoints_health.c',
    'endpoints_messages.c',
    'fields.c',
    'lanes.c',
    'openapi.c',
    'router.c',
    'server.c',
    'service.c',
    dependencies: api_deps),
  dependencies: api_deps)
