rabbit_deps = [config_dep, http_dep, rabbitmq]
rabbit_dep = declare_dependency(
  link_with: static_library('rabbit', 'properties.c', 'session.c', 'wire.c', dependencies: rabbit_deps),
  dependencies: rabbit_deps)
