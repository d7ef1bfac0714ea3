features = configuration_data()
features.set10('HAVE_KAFKA', rdkafka.found())
features.set10('HAVE_RABBITMQ', rabbitmq.found())
configure_file(output: 'built_with.h', configuration: features)

config_deps = [core_dep, dependency('yaml-0.1', include_type: 'system')]
config_dep = declare_dependency(
  link_with: static_library('config',
    'config.c',
    'document.c',
    'http_values.c',
    'reader.c',
    'reference.c',
    'settings.c',
    'settings_alerts.c',
    'settings_api.c',
    'settings_doctor.c',
    'settings_half.c',
    'settings_feeds.c',
    'settings_kafka.c',
    'settings_transactions.c',
    'settings_rabbitmq.c',
    'settings_rocketmq.c',
    'settings_routes.c',
    'values.c',
    dependencies: config_deps),
  dependencies: config_deps)
